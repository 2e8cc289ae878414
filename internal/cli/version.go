package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/ui"
)

type version struct {
	Version      string `json:"version"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
	RecordFormat int    `json:"recordFormat"`
	// Kubernetes is there only on request.
	Kubernetes []kubernetesMinor `json:"kubernetes,omitempty"`
}

// released is set by the linker, for a package.
var released string

// currentVersion is that, or what the Go toolchain stamped: a tag, or the commit's pseudo-version.
func currentVersion() version {
	v := version{Version: "(devel)", Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH, RecordFormat: record.Format}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		v.Version = cmp.Or(released, info.Main.Version)
	}
	return v
}

// A kubernetesMinor is one row of `slipway version --kubernetes`.
type kubernetesMinor struct {
	Minor string `json:"minor"`
	// Upstream and Packages are the patches that a new cluster gets from each source.
	Upstream     string          `json:"upstream"`
	Packages     string          `json:"packages"`
	Prebuilt     bool            `json:"packagesPrebuilt"`
	EndOfSupport string          `json:"endOfSupport"`
	Support      release.Support `json:"support"`
}

func kubernetesMinors(now time.Time) []kubernetesMinor {
	var all []kubernetesMinor
	for _, m := range release.Minors() {
		patches := m.Components[release.Kubernetes]
		all = append(all, kubernetesMinor{
			Minor: m.Name, Upstream: patches.Upstream, Packages: patches.Packages, Prebuilt: m.Prebuilt(),
			EndOfSupport: m.EndOfSupport.Format(time.DateOnly), Support: m.SupportAt(now),
		})
	}
	return all
}

func kubernetesTable(minors []kubernetesMinor) string {
	rows := [][]string{{"KUBERNETES", "UPSTREAM", "PACKAGES", "END OF SUPPORT", "STATE"}}
	for _, m := range minors {
		packages := m.Packages + " (compiled)"
		if m.Prebuilt {
			packages = m.Packages + " (prebuilt)"
		}
		rows = append(rows, []string{m.Minor, m.Upstream, packages, m.EndOfSupport, string(m.Support)})
	}
	return ui.Table(rows)
}

func (a *app) version() *cobra.Command {
	var listKubernetes bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print Slipway's version, or the Kubernetes versions that it installs",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := currentVersion()
			if listKubernetes {
				v.Kubernetes = kubernetesMinors(time.Now())
				return a.print(v, printf("%s", kubernetesTable(v.Kubernetes)))
			}
			return a.print(v, printf("slipway %s (%s, %s)\n", v.Version, v.Go, v.Platform))
		},
	}
	cmd.Flags().BoolVar(&listKubernetes, "kubernetes", false, "list the Kubernetes versions and their support dates")
	return a.outputFlag(cmd)
}
