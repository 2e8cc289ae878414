package render

import (
	"cmp"
	"regexp"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// tokenIssuers are the names in service-account tokens that the API servers accept. New tokens get the first.
type tokenIssuers struct {
	names []string
	// interim is set while the wanted name is only accepted, and signs in the next round.
	interim bool
}

// tokenIssuers keeps every name that an API server accepts now, since pods and Secrets hold tokens with it.
// A new name signs only once all servers accept it, or one that has yet to restart would refuse another's tokens.
func (c *cluster) tokenIssuers() tokenIssuers {
	inCluster := "https://kubernetes.default.svc." + c.Spec.Kubernetes.DNSDomain
	wanted := cmp.Or(c.Spec.API.ServiceAccountIssuer, inCluster)
	var signer string
	var accepted []string
	servers, lagging := 0, 0
	for _, h := range c.With(spec.ControlPlane) {
		names := issuersOn(h)
		if len(names) == 0 {
			continue
		}
		signer, accepted, servers = cmp.Or(signer, names[0]), append(accepted, names...), servers+1
		if !slices.Contains(names, wanted) {
			lagging++
		}
	}
	interim := lagging > 0 && servers > 1
	if !interim {
		signer = wanted
	}
	others := slices.Compact(slices.Sorted(slices.Values(append(accepted, wanted, inCluster))))
	others = slices.DeleteFunc(others, func(name string) bool { return name == signer })
	return tokenIssuers{append([]string{signer}, others...), interim}
}

var issuerFlag = regexp.MustCompile(`(?m)^  --service-account-issuer=([\w.:/~-]+)(?: \\)?$`)

// issuersOn returns the names in a host's API server unit. A host whose flag no run would change has no say.
func issuersOn(h *topology.Host) (names []string) {
	_, overridden := h.Settings.APIServer.Flags["service-account-issuer"]
	if h.Facts == nil || h.Paused || overridden {
		return nil
	}
	unitFile := h.Facts.Files[desired.UnitPath(release.KubeAPIServer)].Content
	for _, match := range issuerFlag.FindAllSubmatch(unitFile, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
