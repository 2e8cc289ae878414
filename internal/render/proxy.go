package render

import (
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// proxyEnv returns the variables that send a program through the host's proxy, or none.
// The list of exceptions leaves other workers out, so that adding one restarts nothing;
// the host's own subnet usually covers them.
func (in *Input) proxyEnv(h *topology.Host, direct ...string) map[string]string {
	proxy, k := h.Settings.Proxy, in.Spec.Kubernetes
	env := map[string]string{}
	if proxy.HTTP == "" && proxy.HTTPS == "" {
		return env
	}
	direct = append(direct, "localhost", "127.0.0.1", k.PodCIDR.String(), k.ServiceCIDR.String(), ".svc", "."+k.DNSDomain)
	if h.Link.Prefix.IsValid() {
		direct = append(direct, h.Link.Prefix.Masked().String())
	}
	for _, member := range slices.Concat([]*topology.Host{h}, in.With(spec.ControlPlane), in.With(spec.Etcd), in.With(spec.LB)) {
		direct = append(direct, member.Node, member.Internal.String())
	}
	for _, network := range in.Spec.Networks {
		direct = append(direct, network.CIDR.String())
	}
	direct = slices.Concat(direct, in.APINames, proxy.NoProxy)
	slices.Sort(direct)
	for name, value := range map[string]string{
		"http_proxy":  in.proxyURL(proxy, proxy.HTTP),
		"https_proxy": in.proxyURL(proxy, proxy.HTTPS),
		"no_proxy":    strings.Join(slices.Compact(direct), ","),
	} {
		if value != "" {
			env[name], env[strings.ToUpper(name)] = value, value
		}
	}
	return env
}

func (in *Input) proxyURL(proxy spec.Proxy, address string) string {
	u, err := url.Parse(address)
	if err != nil || address == "" || proxy.User == "" {
		return address
	}
	u.User = url.UserPassword(proxy.User, in.Secrets.Get(proxy.Password))
	return u.String()
}

// proxied gives a unit the proxy through a file, since any user may read a unit's own environment.
func (u *unit) proxied(direct ...string) {
	env := u.h.c.proxyEnv(u.h.Host, direct...)
	if len(env) == 0 {
		return
	}
	var text strings.Builder
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`")
	for _, name := range slices.Sorted(maps.Keys(env)) {
		fmt.Fprintf(&text, "%s=\"%s\"\n", name, escape.Replace(env[name]))
	}
	file := private(layout.KubernetesDir+"/"+u.Name+"-proxy.env", text.String())
	file.Secret = u.h.Settings.Proxy.Password != nil
	u.Service = append(u.Service, "EnvironmentFile="+u.reads(file))
}

// nodeRanges covers every node's address with as few, and so as stable, entries as the facts allow.
func (c *cluster) nodeRanges() []string {
	ranges := map[netip.Prefix]bool{}
	for _, h := range c.nodes {
		if h.Link.Prefix.IsValid() {
			ranges[h.Link.Prefix.Masked()] = true
		}
	}
	var list []string
	for r := range ranges {
		list = append(list, r.String())
	}
	for _, h := range c.nodes {
		if h.Facts == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(ranges)), func(r netip.Prefix) bool { return r.Contains(h.Internal) }) {
			list = append(list, netip.PrefixFrom(h.Internal, 32).String())
		}
	}
	return list
}
