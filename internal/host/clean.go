package host

import (
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/remote"
	"slipway/internal/render"
)

//go:embed clean.sh
var cleanScript string

func (w *writer) Clean(ctx context.Context, a plan.Clean) error {
	return w.runInOwnSession(ctx, "clean", cleaning(w.facts.LoginKey, a))
}

// keySum returns a key's SHA-256 fingerprint as sha256sum prints it. A key that is not known stays "unknown".
func keySum(fingerprint string) string {
	encoded, isFingerprint := strings.CutPrefix(fingerprint, "SHA256:")
	if !isFingerprint {
		return fingerprint
	}
	sum, _ := base64.RawStdEncoding.DecodeString(encoded) // The SSH client made it.
	return hex.EncodeToString(sum)
}

// cleaning returns the script that undoes Slipway on a host. The key that the run logs in with stays.
func cleaning(loginKey string, a plan.Clean) *script {
	network := render.PodNetworkLeftovers()
	s := kubeadmScript()
	s.set(map[string]string{
		"login_key_sum": keySum(loginKey), "unknown_key": remote.UnknownKey, "key_mark": provider.KeyMark,
		"delete_backups": strconv.FormatBool(a.DeleteBackups), "backups": layout.Backups,
		"containerd_dir": layout.ContainerdDir, "ctr": layout.Ctr,
		"network_links": strings.Join(network.Links, "|"), "network_folders": strings.Join(network.Folders, " "),
		"network_chains": strings.Join(network.Chains, "|"), "network_sets": strings.Join(network.Sets, "|"),
		"network_tables": strings.Join(network.Tables, "\n"), "network_routes": strconv.Itoa(network.RouteTable),
	})
	s.raw(cleanScript)
	return s
}
