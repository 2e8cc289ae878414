package spec

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"slipway/internal/layout"
)

// File is one file on a host, with exactly one of `text`, `path` and `secret`.
type File struct {
	// Its content.
	Text *string `yaml:"text,omitempty"`
	// A file on this machine with its content, of at most 1 MiB.
	Path Path `yaml:"path,omitempty"`
	// Where its content is kept, if no plan may show it.
	Secret *Secret `yaml:"secret,omitempty"`
	// Its mode in octal. Unset, it is `0600` for a secret and `0644` otherwise. Root owns it.
	Mode string `yaml:"mode,omitempty" check:"fileMode"`
	// The units that restart when it changes. It then goes only to hosts that run one of them.
	Restarts []Unit `yaml:"restarts,omitempty"`
}

// Unit names one of the services that Slipway runs on hosts.
type Unit string

func (Unit) values() []string {
	return []string{
		"containerd", "etcd", "flanneld", "kube-apiserver", "kube-controller-manager", "kube-proxy", "kube-router",
		"kube-scheduler", "kubelet",
	}
}

// filePath accepts a place on a host where a file of the user's can last, and harms nothing of Slipway's.
func filePath(text string) error {
	const what = "a file on a host; write an absolute path of letters, digits and ._+@:-"
	if err := matching(`^(/[\w.+@:-]+)+$`, what)(text); err != nil {
		return err
	}
	if path.Clean(text) != text {
		return fmt.Errorf("write %s as %s", quote(text), path.Clean(text))
	}
	for _, folder := range []string{
		"/dev", "/proc", "/run", "/sys", "/etc/slipway", layout.StateDir, layout.SoftwareDir, layout.EtcdData,
	} {
		if strings.HasPrefix(text+"/", folder+"/") {
			return fmt.Errorf("%s belongs to the system or to Slipway; choose another folder", folder)
		}
	}
	if path.Dir(text) == layout.UnitDir {
		return fmt.Errorf("nothing would start a unit of yours; install %s with a hook", path.Base(text))
	}
	return nil
}

// HostFilePaths returns the files on this machine whose content any level of the settings sends to hosts.
func (c *Cluster) HostFilePaths() []Path {
	paths := map[Path]bool{}
	for _, level := range c.settingsLevels() {
		for _, file := range level.Files {
			paths[file.Path] = true
		}
		for _, access := range level.Registries.Access {
			paths[access.CA] = true
		}
	}
	delete(paths, "")
	return slices.Sorted(maps.Keys(paths))
}
