package preflight

import (
	"cmp"
	"net/netip"
	"slices"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// checkMembership refuses a host that is not empty and not this cluster's.
func (c *checker) checkMembership(inDoubt bool) {
	for _, m := range c.Machines {
		if m.Facts == nil || m.Leaving {
			continue
		}
		name, uid := m.Facts.Cluster()
		switch {
		case uid == "" && !m.Facts.RecordDamaged:
		case c.Record == nil && m.Facts.RecordDamaged:
			c.fail("%s: %s is damaged, and no other host has a copy: put a copy back, "+
				"or run `slipway down --set protect=false` and start again", m.Name, layout.Record)
		case c.Record == nil && name == c.Spec.Name && inDoubt:
		case c.Record == nil && name == c.Spec.Name:
			c.fail("%s: it belongs to cluster %s, but no control-plane host in the spec has that cluster's record: list the hosts that do, or run `slipway down` and start again", m.Name, name)
		case uid != "" && (c.Record == nil || uid != c.Record.UID):
			c.fail("%s: it belongs to another cluster (%s, UID %s): remove it from that one first", m.Name, name, uid)
		case m.Facts.Stamp != nil && m.Facts.Stamp.Host != m.Name:
			c.fail("%s: the cluster knows this machine as %s: list it under that name, with `address` if need be", m.Name, m.Facts.Stamp.Host)
		}
	}
}

// checkFixed refuses a change to what a cluster is built on.
func (c *checker) checkFixed() {
	if c.Record == nil {
		return
	}
	was, now := c.Record.Network, record.NetworkOf(c.Spec.Kubernetes)
	if c.Record.Adoption != nil && was.OwnCNI {
		now.OwnCNI = true // An adopted cluster may move to Slipway's pod network, and decide says when.
	}
	for _, key := range []struct {
		name     string
		was, now any
	}{
		{"kubernetes.podCIDR", was.PodCIDR, now.PodCIDR},
		{"kubernetes.nodePrefix", was.NodePrefix, now.NodePrefix},
		{"kubernetes.serviceCIDR", was.ServiceCIDR, now.ServiceCIDR},
		{"kubernetes.podIPv6CIDR", orUnset(was.PodIPv6CIDR), orUnset(now.PodIPv6CIDR)},
		{"kubernetes.serviceIPv6CIDR", orUnset(was.ServiceIPv6CIDR), orUnset(now.ServiceIPv6CIDR)},
		{"kubernetes.dnsDomain", was.DNSDomain, now.DNSDomain},
		{"whether kubernetes.podNetwork is none", was.OwnCNI, now.OwnCNI},
		{"api.port", c.Record.APIPort, c.Spec.API.Port},
	} {
		if key.was != key.now {
			c.fail("%s is %v in this cluster and cannot become %v: change it back, or make a new cluster", key.name, key.was, key.now)
		}
	}
	c.checkVersion()
}

// checkVersion goes by what the hosts are set to run, so that an upgrade which was rolled back can be given up.
func (c *checker) checkVersion() {
	asked := c.Spec.Kubernetes.Version
	if asked == "" || c.Record.Restore != nil {
		return
	}
	for _, m := range c.Machines {
		if m.Facts == nil || m.Leaving {
			continue
		}
		server := m.Facts.Version(release.KubeAPIServer)
		current := cmp.Or(m.Facts.Version(release.Kubelet), server)
		downgrade := facts.Minor(asked) < facts.Minor(server)
		skips := current != "" && facts.Minor(asked) > facts.Minor(current)+1
		if downgrade {
			current = server
		}
		if downgrade || skips {
			c.fail("kubernetes.version is %s on %s and cannot become %s: "+
				"Kubernetes moves only forward, one minor version at a time", current, m.Name, asked)
			return
		}
	}
}

func orUnset(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return "unset"
	}
	return prefix.String()
}

// checkLast refuses to remove the only host that has the cluster's data or keys.
func (c *checker) checkLast() {
	for _, role := range []spec.Role{spec.Etcd, spec.ControlPlane} {
		stays := slices.ContainsFunc(c.Machines, func(m topology.Machine) bool { return !m.Leaving && slices.Contains(c.Spec.Pools[m.Pool].Roles, role) })
		for _, h := range c.Topology.Leaving {
			if h.Is(role) && !stays {
				c.fail("%s: removing it would lose the quorum, since no other host has the role %s: grow to three first", h.Name, role)
			}
		}
	}
}
