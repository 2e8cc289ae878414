package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	kubeletapis "k8s.io/kubelet/pkg/apis"

	"slipway/internal/ports"
	"slipway/internal/spec"
)

// A conflict is a key of the spec that cannot work beside the others, or beside what Slipway itself sets.
type conflict struct{ key, why string }

const apiServerFlags = "settings.apiServer.flags."

// componentProblems returns each setting that would keep a component on one of the hosts from starting.
func componentProblems(cfg *spec.Config, hosts []spec.HostConfig) []string {
	var problems []string
	reported := map[conflict]bool{}
	for _, h := range hosts {
		for _, found := range slices.Concat(portConflicts(cfg, h), apiServerConflicts(cfg, h), kubeletConflicts(h)) {
			if !reported[found] {
				problems = append(problems, describe(cfg, h, found))
			}
			reported[found] = true
		}
	}
	return problems
}

// describe puts the file and line that set a host's key before the message.
func describe(cfg *spec.Config, h spec.HostConfig, found conflict) string {
	text := found.key + ": " + found.why
	origins, err := cfg.Origin(found.key, h.Name, h.Pool)
	if err != nil || origins[0].Line == 0 {
		return text
	}
	return fmt.Sprintf("%s:%d: %s", origins[0].File, origins[0].Line, text)
}

func portConflicts(cfg *spec.Config, h spec.HostConfig) (found []conflict) {
	rules := ports.For(&cfg.Cluster, h.Roles)
	if !slices.ContainsFunc(rules, func(r ports.Rule) bool { return r.Name == ports.APIServer }) {
		return nil
	}
	for _, r := range rules {
		// Nothing listens on a NodePort, and the router need not run on this host.
		listens := r.Protocol == ports.TCP && r.Name != ports.NodePorts && r.Name != ports.Router
		if listens && r.Name != ports.APIServer && r.First == cfg.API.Port {
			why := fmt.Sprintf("%d is the port of %s on the hosts of pool %s; choose another", r.First, r.Name, h.Pool)
			found = append(found, conflict{"api.port", why})
		}
	}
	return found
}

func apiServerConflicts(cfg *spec.Config, h spec.HostConfig) (found []conflict) {
	if !slices.Contains(h.Roles, spec.ControlPlane) {
		return nil
	}
	flags := h.Settings.APIServer.Flags
	_, ownAuthentication := flags["authentication-config"]
	modes, ownModes := flags["authorization-mode"]
	hasModes := !ownModes || len(modes) > 0
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		why := ""
		switch {
		case len(flags[name]) == 0:
		case name == "anonymous-auth" && !ownAuthentication:
			why = "the API server exits on this flag, because Slipway's authentication file says who may be " +
				"anonymous; that file opens only the health checks, so remove the flag"
		case strings.HasPrefix(name, "oidc-") && !ownAuthentication:
			why = "the API server takes oidc flags or an authentication file, not both, and Slipway writes " +
				"that file; remove the flag, and use api.oidc"
		case name == "authorization-config" && hasModes:
			why = "the API server takes this file or authorization-mode, not both; set authorization-mode: [] beside it"
		case name == "service-node-port-range":
			why = checkNodePorts(cfg, flags[name][len(flags[name])-1])
		}
		if why != "" {
			found = append(found, conflict{apiServerFlags + name, why})
		}
	}
	return found
}

// checkNodePorts says what is wrong with a range of NodePorts, if anything.
func checkNodePorts(cfg *spec.Config, text string) string {
	allowed, err := utilnet.ParsePortRange(text)
	if err != nil {
		return fmt.Sprintf("%q is not a range of ports; write it as 30000-32767", text)
	}
	registry := cfg.Services.Registry
	if registry == nil || text == "" {
		return ""
	}
	if port := cmp.Or(registry.Port, ports.Registry); !allowed.Contains(port) {
		return fmt.Sprintf("the registry's NodePort, %d, is outside %s; widen the range", port, text)
	}
	return ""
}

func kubeletConflicts(h spec.HostConfig) (found []conflict) {
	if !isNode(h) {
		return nil
	}
	for label := range strings.SplitSeq(strings.Join(h.Settings.Kubelet.Flags["node-labels"], ","), ",") {
		key, _, _ := strings.Cut(strings.TrimSpace(label), "=")
		prefix, _, hasPrefix := strings.Cut(key, "/")
		isReserved := strings.HasSuffix("."+prefix, ".kubernetes.io") || strings.HasSuffix("."+prefix, ".k8s.io")
		if hasPrefix && isReserved && !kubeletapis.IsKubeletLabel(key) {
			why := fmt.Sprintf("the kubelet exits on the label %s; put it under labels, which Slipway sets for it", key)
			found = append(found, conflict{"settings.kubelet.flags.node-labels", why})
		}
	}
	return found
}

func isNode(h spec.HostConfig) bool {
	return slices.ContainsFunc(ports.NodeRoles(), func(role spec.Role) bool { return slices.Contains(h.Roles, role) })
}

func (c *checker) checkComponents() {
	var hosts []spec.HostConfig
	for _, h := range c.Topology.Hosts {
		hosts = append(hosts, h.HostConfig)
	}
	c.problems = append(c.problems, componentProblems(c.Spec, hosts)...)
}
