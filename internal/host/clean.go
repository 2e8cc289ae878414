package host

import (
	"cmp"
	"context"
	_ "embed"
	"strconv"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/render"
)

//go:embed clean.sh
var cleanScript string

func (w *writer) Clean(ctx context.Context, a plan.Clean) error {
	return w.run(ctx, "clean", cleaning(keyToKeep(render.KeysInUse(w.facts)), a))
}

// keyToKeep returns the text by which the lines of these keys are known in authorized_keys.
// If the run may use any of several, that is the mark that all of Slipway's lines have.
func keyToKeep(inUse []string) string {
	if len(inUse) > 1 {
		return provider.KeyMark
	}
	return cmp.Or(inUse...)
}

// cleaning returns the script that undoes Slipway on a host. The key that the run logs in with stays.
func cleaning(keyInUse string, a plan.Clean) *script {
	network := render.PodNetworkLeftovers()
	s := newScript()
	s.set(map[string]string{
		"key_in_use": keyInUse, "delete_backups": strconv.FormatBool(a.DeleteBackups), "backups": layout.Backups,
		"etcd_data": layout.EtcdData, "kubelet_dir": layout.KubeletDir,
		"containerd_dir": layout.ContainerdDir, "ctr": layout.Ctr,
		"network_links": strings.Join(network.Links, " "), "network_folders": strings.Join(network.Folders, " "),
		"network_chains": strings.Join(network.Chains, "|"), "network_sets": strings.Join(network.Sets, "|"),
		"network_tables": strings.Join(network.Tables, "\n"), "network_routes": strconv.Itoa(network.RouteTable),
	})
	s.raw(cleanScript)
	return s
}
