package cli

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"slipway/internal/record"
)

type version struct {
	Version      string `json:"version"`
	Go           string `json:"go"`
	Platform     string `json:"platform"`
	RecordFormat int    `json:"recordFormat"`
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

func (a *app) version() *cobra.Command {
	return a.outputFlag(&cobra.Command{
		Use:   "version",
		Short: "Print Slipway's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			v := currentVersion()
			return a.print(v, printf("slipway %s (%s, %s)\n", v.Version, v.Go, v.Platform))
		},
	})
}
