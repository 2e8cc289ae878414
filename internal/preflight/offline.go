package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// maxOffline keeps one mistake that is repeated on thousands of hosts from flooding the terminal.
const maxOffline = 50

// Offline finds what the spec alone shows cannot work. Check finds the same from what the hosts report.
// It is apart from spec.Load, so that `status` and `down` still take such a spec.
func Offline(cfg *spec.Config) (warnings []string, err error) {
	hosts, err := hostsOf(cfg)
	if err != nil {
		return nil, err
	}
	problems := slices.Concat(
		sharedAddresses(cfg, hosts), takenAddresses(cfg, hosts), podRangeProblems(cfg), componentProblems(cfg, hosts))
	if more := len(problems) - maxOffline; more > 0 {
		problems = append(problems[:maxOffline], fmt.Sprintf("and %d more", more))
	}
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "\n"))
	}
	return crowdedNodes(cfg, hosts), nil
}

// hostsOf returns each host that has an entry, and one for the machines of each pool.
func hostsOf(cfg *spec.Config) (hosts []spec.HostConfig, err error) {
	add := func(name, pool string) {
		h, failure := cfg.Host(name, pool, "")
		hosts, err = append(hosts, h), cmp.Or(err, failure)
	}
	for _, name := range slices.Sorted(maps.Keys(cfg.Hosts)) {
		add(name, "")
	}
	for _, pool := range slices.Sorted(maps.Keys(cfg.Pools)) {
		if cfg.Pools[pool].Count > 0 {
			add("a machine of pool "+pool, pool)
		}
	}
	return hosts, err
}

// sharedAddresses finds the entries that are one machine, or that other hosts could not tell apart.
func sharedAddresses(cfg *spec.Config, hosts []spec.HostConfig) (problems []string) {
	type login struct {
		address, bastion string
		port             int
	}
	logins, internal := map[login]string{}, map[netip.Addr]string{}
	for _, h := range hosts {
		way := login{strings.ToLower(cmp.Or(h.Address, h.Name)), h.SSH.Bastion, h.SSH.Port}
		if other, taken := logins[way]; taken && cfg.IsOwn(h.Name) {
			why := fmt.Sprintf("%s and %s are both reached at %s, so they are one machine; keep one, or correct it",
				other, h.Name, way.address)
			problems = append(problems, describe(cfg, h, conflict{"address", why}))
		}
		if other, taken := internal[h.InternalAddress]; taken && h.InternalAddress.IsValid() {
			why := fmt.Sprintf("%s and %s both have %s; give each its own", other, h.Name, h.InternalAddress)
			problems = append(problems, describe(cfg, h, conflict{"internalAddress", why}))
		}
		logins[way], internal[h.InternalAddress] = h.Name, h.Name
	}
	return problems
}

// takenAddresses finds the keys that give out an address which a host has. Each names the first such host.
func takenAddresses(cfg *spec.Config, hosts []spec.HostConfig) (problems []string) {
	check := func(key string, contains func(netip.Addr) bool) {
		for _, h := range hosts {
			if address := addressOf(h); address.IsValid() && contains(address) {
				why := fmt.Sprintf("this includes %s, the address of %s; choose what no host uses", address, h.Name)
				problems = append(problems, describe(cfg, h, conflict{key, why}))
				return
			}
		}
	}
	check("kubernetes.podCIDR", cfg.Kubernetes.PodCIDR.Contains)
	check("kubernetes.serviceCIDR", cfg.Kubernetes.ServiceCIDR.Contains)
	check("kubernetes.podIPv6CIDR", cfg.Kubernetes.PodIPv6CIDR.Contains)
	check("kubernetes.serviceIPv6CIDR", cfg.Kubernetes.ServiceIPv6CIDR.Contains)
	check("api.virtualAddress", func(address netip.Addr) bool { return address == cfg.API.VirtualAddress })
	if lb := cfg.Services.LoadBalancer; lb != nil {
		for _, addresses := range lb.Addresses {
			check("services.loadBalancer.addresses", addresses.Contains)
		}
	}
	return problems
}

// addressOf returns the address that the spec gives a host among the others. It is zero if there is only a name.
func addressOf(h spec.HostConfig) netip.Addr {
	login, _ := netip.ParseAddr(cmp.Or(h.Address, h.Name))
	return cmp.Or(h.InternalAddress, login)
}

func podRangeProblems(cfg *spec.Config) []string {
	nodes := 0
	for name, size := range cfg.PoolSizes() {
		if isNode(spec.HostConfig{Roles: cfg.Pools[name].Roles}) {
			nodes += size
		}
	}
	k := cfg.Kubernetes
	room := 1 << (k.NodePrefix - k.PodCIDR.Bits())
	if nodes <= room {
		return nil
	}
	why := fmt.Sprintf("%s has room for %d nodes of /%d, and there are %d; widen it, or raise nodePrefix",
		k.PodCIDR, room, k.NodePrefix, nodes)
	return []string{describe(cfg, spec.HostConfig{}, conflict{"kubernetes.podCIDR", why})}
}

// crowdedNodes warns of the first node that admits more pods than it has addresses for. It works until it fills up.
func crowdedNodes(cfg *spec.Config, hosts []spec.HostConfig) []string {
	// The range's own address, the bridge and the broadcast address take three.
	addresses := 1<<(32-cfg.Kubernetes.NodePrefix) - 3
	for _, h := range hosts {
		pods := h.Settings.Kubelet.PodLimit()
		if isNode(h) && pods > addresses && cfg.Kubernetes.PodNetwork != spec.NoNetwork {
			return []string{fmt.Sprintf("%s admits %d pods, but its /%d has addresses for only %d; lower "+
				"settings.kubelet.maxPods, or give a new cluster a lower kubernetes.nodePrefix",
				h.Name, pods, cfg.Kubernetes.NodePrefix, addresses)}
		}
	}
	return nil
}
