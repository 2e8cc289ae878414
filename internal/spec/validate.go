package spec

import (
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	maxHosts           = 10_000
	maxAnnotationBytes = 256 << 10 // Kubernetes' limit for one object
)

type validator struct {
	*Config
	found *problems
}

func validate(c *Config, found *problems) {
	v := validator{c, found}
	c.tree.walk(make(keyPath, 0, maxDepth), v.checkTags)
	v.checkFormat()
	v.checkRanges()
	v.checkKubeProxy()
	if v.checkProvider() && len(c.Pools) > 0 {
		v.checkHosts()
		v.checkPools()
		v.checkHooks()
		v.checkAPI()
		v.checkServices()
		v.checkDNS()
		v.checkLoadBalancer()
		v.checkSettings()
		v.checkNetworks()
		v.checkCloud()
		v.checkLife()
	}
}

// fail reports a problem at a key, or at the nearest one above it that was written.
// It keeps quiet when a problem that is already reported may be the cause.
func (v validator) fail(path keyPath, format string, args ...any) {
	n := v.tree
	for _, key := range path {
		if n.fields[key] == nil {
			if !n.misspelt && n.kind != invalidNode {
				v.found.add(n.place(), path, format, args...)
			}
			return
		}
		n = n.fields[key]
	}
	if !n.damaged {
		v.found.add(n.place(), path, format, args...)
	}
}

// place is where a message about the node points: at a value, or at the key of a map or list.
func (n *node) place() position {
	if n.kind == scalarNode || n.keyPos.file == "" {
		return n.pos
	}
	return n.keyPos
}

// checkTags applies what the field's tags and type say of one node.
func (v validator) checkTags(path keyPath, n *node) {
	s := n.shape
	report := func(pos position, err error) {
		if err != nil {
			v.found.add(pos, path, "%v", err)
		}
	}
	switch {
	case n.kind == scalarNode && s.bounded:
		if number := int64(n.value.(int)); number < s.min || number > s.max {
			v.found.add(n.pos, path, "%d is out of range; use %d to %d", number, s.min, s.max)
		}
	case n.kind == scalarNode && n.text != "":
		report(n.pos, s.checkText(n.text))
	case n.kind == mapNode && s.kind == mapShape:
		for _, key := range n.keys {
			if child := n.fields[key]; !child.removed() {
				report(child.keyPos, s.key.checkText(key))
				if child.kind == nullNode && path[len(path)-1] == "flags" {
					v.found.add(child.keyPos, append(path, key), `the flag has no value; write true, or "" for an empty one`)
				}
			}
		}
		if path[len(path)-1] == "annotations" {
			v.checkAnnotationSize(path, n)
		}
	case n.kind == mapNode, n.kind == nullNode && !s.optional && !s.required && !n.replace:
		for _, f := range s.fields {
			child := n.fields[f.name]
			if f.required && (!child.isSet() || len(child.text)+len(child.keys)+len(child.items) == 0) {
				v.fail(append(path, f.name), "this is required%s", requiredHint(f))
			}
		}
	}
}

func (s *shape) checkText(text string) error {
	if s.values != nil {
		return oneOf(text, s.values)
	}
	if s.rule != nil {
		return s.rule(text)
	}
	return nil
}

func requiredHint(f field) string {
	switch {
	case f.name == "apiVersion":
		return "; write apiVersion: " + APIVersion
	case f.name == "kind" && f.owner == clusterShape().typ:
		return "; write kind: Cluster"
	case f.name == "provider":
		return "; choose one of " + strings.Join(f.names(), ", ") + ", as in provider: {local: {}}"
	case f.name == "pools":
		return "; write at least one, as in pools: {master: {roles: [control-plane, etcd, worker], count: 1}}"
	case f.kind == listShape && f.elem.values != nil:
		return "; list some of " + strings.Join(f.elem.values, ", ")
	}
	return "; give it a value"
}

func (v validator) checkAnnotationSize(path keyPath, n *node) {
	size := 0
	for key, child := range n.fields {
		size += len(key) + len(child.text)
	}
	if size > maxAnnotationBytes {
		v.fail(path, "these are %d bytes; Kubernetes allows a Node %d", size, maxAnnotationBytes)
	}
}

func (v validator) checkFormat() {
	if err := checkAPIVersion(v.APIVersion); err != nil && v.APIVersion != "" {
		v.fail(keyPath{"apiVersion"}, "%v", err)
	}
	if v.Kind != "Cluster" && v.Kind != "" {
		v.fail(keyPath{"kind"}, "%s is not known; write Cluster", quote(v.Kind))
	}
}

func (v validator) checkProvider() bool {
	chosen := v.providers()
	if len(chosen) > 1 {
		v.fail(keyPath{"provider"}, "%s are set, and a cluster has exactly one; in an overlay, write provider: !replace", strings.Join(chosen, " and "))
	}
	if n := v.tree.get("provider"); len(chosen) == 0 && n != nil && len(n.keys) > 0 {
		v.fail(keyPath{"provider"}, "none is left; choose one of %s", strings.Join(n.shape.names(), ", "))
	}
	return len(chosen) == 1
}

func (v validator) checkRanges() {
	type namedRange struct {
		path   keyPath
		prefix netip.Prefix
	}
	k := v.Kubernetes
	pods, services := keyPath{"kubernetes", "podCIDR"}, keyPath{"kubernetes", "serviceCIDR"}
	ranges := []namedRange{{pods, k.PodCIDR}, {services, k.ServiceCIDR}}
	ranges = append(ranges, namedRange{keyPath{"provider", v.ProviderName(), "subnet"}, v.Provider.subnet()})
	ranges = append(ranges, namedRange{keyPath{"kubernetes", "podIPv6CIDR"}, k.PodIPv6CIDR}, namedRange{keyPath{"kubernetes", "serviceIPv6CIDR"}, k.ServiceIPv6CIDR})
	for _, name := range slices.Sorted(maps.Keys(v.Networks))[:min(len(v.Networks), maxNetworks+1)] {
		ranges = append(ranges, namedRange{keyPath{"networks", name, "cidr"}, v.Networks[name].CIDR})
	}
	for i, first := range ranges {
		for _, b := range ranges[i+1:] {
			a := first
			// Point at a line that the user wrote.
			if n := v.tree.get(b.path...); n == nil || n.pos.file == "default" {
				a, b = b, a
			}
			if a.prefix.Overlaps(b.prefix) {
				v.fail(b.path, "%s overlaps %s, %s; move one of them", b.prefix, a.path, a.prefix)
			}
		}
	}
	if k.PodCIDR.Addr().Is4() && k.NodePrefix >= 8 && k.PodCIDR.Bits() > k.NodePrefix {
		at := pods
		if v.tree.get(pods...).pos.file == "default" {
			at = keyPath{"kubernetes", "nodePrefix"}
		}
		v.fail(at, "podCIDR %s cannot hold even one node's /%d; widen it or raise nodePrefix", k.PodCIDR, k.NodePrefix)
	}
	// The DNS Service takes the tenth address.
	if k.ServiceCIDR.Addr().Is4() && k.ServiceCIDR.Bits() > 28 {
		v.fail(services, "%s is too small; use a /28 or wider", k.ServiceCIDR)
	}
}

func (v validator) checkHosts() {
	pools := slices.Sorted(maps.Keys(v.Pools))
	lowered, nodeNames := map[string]string{}, map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(v.Hosts)) {
		host, at := v.Hosts[name], keyPath{"hosts", name}
		_, poolExists := v.Pools[host.Pool]
		switch own, counted := v.countedPool(name); {
		case host.Pool != "" && !poolExists:
			v.fail(append(at, "pool"), "%v", oneOf(host.Pool, pools))
		case v.IsOwn(name) && host.Pool == "":
			v.fail(append(at, "pool"), "this is required; name one of the pools")
		case v.counted() && v.IsOwn(name) && counted:
			v.fail(at, "this is a name that pool %s gives its machines; choose another for a machine of your own, or remove address", own)
		case v.IsOwn(name) || v.tree.get("pools").damaged:
		case !counted:
			v.fail(at, "provider %s makes no such machine; %s", v.ProviderName(), v.hostHint(name))
		case host.Pool != "" && host.Pool != own:
			v.fail(append(at, "pool"), "%s is a machine of pool %s; remove this key", name, own)
		}
		if other, taken := lowered[strings.ToLower(name)]; taken {
			v.fail(at, "this differs from %s only in letter case; keep one", other)
		}
		if other, taken := nodeNames[host.NodeName]; taken && host.NodeName != "" {
			v.fail(append(at, "nodeName"), "host %s has this Node name too; give each its own", other)
		}
		lowered[strings.ToLower(name)], nodeNames[host.NodeName] = name, name
	}
}

func (v validator) checkPools() {
	sizes := v.PoolSizes()
	total, withRole, sound := 0, map[Role]int{}, v.counted() || !v.hostsInDoubt()
	for _, name := range slices.Sorted(maps.Keys(v.Pools)) {
		pool, at := v.Pools[name], keyPath{"pools", name}
		switch longest := v.Name + "-" + name + "-" + strconv.Itoa(pool.Count); {
		case !v.counted() && pool.Count != 0:
			v.fail(append(at, "count"), "provider ssh makes no machines; remove this, and list the servers under hosts")
		case !v.counted():
		case !v.tree.get("pools", name, "count").isSet():
			v.fail(append(at, "count"), "this is required; say how many machines to make, which may be 0")
			sound = false
		case len(longest) > 63 && len(v.Name) <= maxNameLength:
			v.fail(at, "a machine's full name, %s, would be over 63 characters; shorten the pool's name", quote(longest))
		}
		total += sizes[name]
		sound = sound && len(pool.Roles) > 0 && pool.Count >= 0 && pool.Count <= maxHosts
		for i, role := range pool.Roles {
			sound = sound && slices.Contains(role.values(), string(role))
			if slices.Index(pool.Roles, role) < i {
				v.fail(append(at, "roles"), "%s is listed twice; keep one", quote(string(role)))
				continue
			}
			withRole[role] += sizes[name]
		}
	}
	if !sound {
		return
	}
	if total > maxHosts {
		v.fail(keyPath{"pools"}, "there are %d hosts; the limit is %d", total, maxHosts)
	}
	if withRole[ControlPlane] == 0 {
		v.fail(v.roleKey(ControlPlane), "0 hosts have the role %s; a cluster needs at least one", ControlPlane)
	}
	if n := withRole[Etcd]; n != 1 && n != 3 && n != 5 {
		v.fail(v.roleKey(Etcd), "%d hosts have the role %s; a cluster needs 1, 3 or 5, so that a majority can decide",
			n, Etcd)
	}
}

// hostsInDoubt reports whether some host's pool is missing or wrong, which makes counting by role pointless.
func (v validator) hostsInDoubt() bool {
	for _, host := range v.Hosts {
		if _, ok := v.Pools[host.Pool]; !ok {
			return true
		}
	}
	return v.tree.misspelt
}

// roleKey is the key to change for another number of hosts with a role.
func (v validator) roleKey(role Role) keyPath {
	if pools := v.tree.get("pools"); v.counted() && !pools.damaged {
		for _, name := range slices.Backward(pools.keys) {
			if slices.Contains(v.Pools[name].Roles, role) {
				return keyPath{"pools", name, "count"}
			}
		}
	}
	return keyPath{"pools"}
}

func (v validator) checkAPI() {
	if address := v.API.VirtualAddress; address.IsValid() && (!address.Is4() || !address.IsGlobalUnicast()) {
		v.fail(keyPath{"api", "virtualAddress"}, "%s is not an IPv4 address that a host can hold", address)
	}
	for _, name := range slices.Sorted(maps.Keys(v.Pools)) {
		if roles := v.Pools[name].Roles; slices.Contains(roles, LB) && slices.Contains(roles, ControlPlane) {
			v.fail(keyPath{"pools", name, "roles"}, "lb and control-plane both need port %d; drop lb, and set api.virtualAddress for these hosts to share", v.API.Port)
		}
	}
}

func (v validator) checkKubeProxy() {
	if k := v.Kubernetes; !k.RunsKubeProxy() && k.PodNetwork != NoNetwork {
		v.fail(keyPath{"kubernetes", "kubeProxy"},
			"Slipway's pod network needs kube-proxy; set podNetwork: none as well, and bring both in a chart")
	}
}
