package inventory

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file knows the files that lie beside an inventory, or are mistaken for one. Ansible skips whatever it cannot
// read in a folder. Slipway skips only these, since a host that is missing from the spec would be removed.

// kubesprayFolders hold kubeadm's patches, and the kubeconfig and kubectl that kubespray fetches.
var kubesprayFolders = []string{"patches", "artifacts"}

func (inv *Inventory) skipFolder(folder string) {
	entries, _ := os.ReadDir(folder) // The names are only for the warning.
	for _, entry := range entries {
		inv.warn(Position{filepath.Join(folder, entry.Name()), 1},
			"skipped and not carried over, since kubespray keeps no inventory under %s", filepath.Base(folder))
	}
}

// An otherFileError says that a file is of a known kind that is no inventory.
type otherFileError struct {
	at           Position
	what, advice string
}

func (e *otherFileError) Error() string {
	return fmt.Sprintf("%s: this is %s, and `convert` and -i take Ansible inventories; %s", e.at, e.what, e.advice)
}

// checkNotOther tells a file by its apiVersion, which no inventory has as a plain value.
func checkNotOther(path, text string) error {
	var header struct {
		APIVersion string `yaml:"apiVersion"`
	}
	hasHeader := strings.Contains(text, "apiVersion") && yaml.Unmarshal([]byte(text), &header) == nil
	if !hasHeader || header.APIVersion == "" {
		return nil
	}
	other := &otherFileError{Position{path, 1}, "a Kubernetes object", "`slipway init` writes a spec to fill in"}
	switch group, _, _ := strings.Cut(header.APIVersion, "/"); group {
	case "k0sctl.k0sproject.io":
		other.what = "a k0sctl file"
	case "kubeone.k8c.io", "kubeone.io":
		other.what = "a KubeOne file"
	case "kubeadm.k8s.io":
		other.what = "a kubeadm file"
	case "kops.k8s.io":
		other.what = "a kops file"
	case "slipway":
		other.what, other.advice = "a spec of Slipway's own", "name it with -f"
	}
	return other
}
