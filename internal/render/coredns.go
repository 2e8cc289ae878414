package render

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

var coreDNSDeployment = record.Object{
	APIVersion: "apps/v1", Kind: "Deployment", Namespace: "kube-system", Name: "coredns",
}

// SharedDNSObjects returns those that kubeadm's CoreDNS and Slipway's have under one name.
func SharedDNSObjects() []record.Object {
	core := func(kind, name string) record.Object {
		return record.Object{APIVersion: "v1", Kind: kind, Namespace: coreDNSDeployment.Namespace, Name: name}
	}
	return []record.Object{coreDNSDeployment, core("ConfigMap", "coredns"), core("Service", "kube-dns")}
}

// A corefile is one key of CoreDNS's ConfigMap.
type corefile struct {
	Name string
	Port int
}

// coreDNSService is the cluster's DNS.
func coreDNSService() hostedService {
	return hostedService{
		name:   desired.DNS,
		wanted: func(c *spec.Cluster) bool { return c.Kubernetes.RunsCoreDNS() },
		images: []string{release.CoreDNS},
		add:    (*cluster).coreDNS,
	}
}

// keepsCoreDNSImage is false for a host that is reserved for the control plane while several nodes take workloads,
// since CoreDNS does not run there. A host that has the image keeps it.
func (h *host) keepsCoreDNSImage() bool {
	mayRun := !h.c.reserved(h.Host) || h.c.workloadNodes <= 1
	if mayRun || h.c.AsFirstRelease {
		return true
	}
	isImage := func(path string) bool { return strings.HasPrefix(path, layout.SoftwareDir+"/"+release.CoreDNS+"/") }
	return slices.ContainsFunc(slices.Collect(maps.Keys(h.Facts.Software)), isImage)
}

func (c *cluster) coreDNS(state *desired.State) error {
	image, err := c.image(release.CoreDNS)
	if err != nil {
		return err
	}
	forward := strings.Join(c.Spec.Services.DNS.Upstreams, " ")
	if forward == "" && len(c.someNodesNameServers()) > 0 {
		forward = "/etc/resolv.conf"
	}
	if forward == "" {
		state.Notes = append(state.Notes, "no node has a name server that pods can reach, so CoreDNS answers only "+
			"the cluster's own names; services.dns.upstreams can name one")
	}
	corefiles := c.corefiles(state)
	used := corefiles[len(corefiles)-1]
	custom := c.customCorefile(used.Port)
	// Until new pods have accepted the user's text, the old pods' ConfigMap must not be pruned.
	unproven := custom != nil && !facts.WorkloadOf(c.Live.Objects[coreDNSDeployment]).Current
	service := desired.Service{
		Name: desired.DNS, Updates: desired.RollFreely, AlwaysAwaited: len(corefiles) > 1 || unproven,
		Key: "services.dns",
	}
	if custom != nil {
		service.IfItExits = "any pods from before go on serving: correct services.dns, and run `slipway up` again"
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, desired.DNS, "coredns.yaml", struct {
		Image, Domain, Forward string
		NameServers            string
		Address                netip.Addr
		Replicas               int
		Corefiles              []corefile
		Used                   corefile
		Custom                 *customCorefile
		Anywhere, Cramped      bool
		Annotated              bool
	}{
		Image:       image,
		Domain:      c.Spec.Kubernetes.DNSDomain,
		Forward:     forward,
		NameServers: c.nameServersRevision(),
		Address:     c.DNSServiceIP(),
		Replicas:    c.dnsReplicas(),
		Corefiles:   corefiles,
		Used:        used,
		Custom:      custom,
		Anywhere:    c.workloadNodes == 0,
		Cramped:     c.workloadNodes == 1,
		Annotated:   !c.DNSOnOldPort || !c.AsFirstRelease,
	})
}

// A customCorefile is the user's part of CoreDNS's configuration, which the Corefile imports.
//
// Its ConfigMap is named after its content. So a change reaches only new pods, and if CoreDNS rejects it,
// the old pods keep theirs and serve on, even across a restart.
type customCorefile struct{ Name, Plugins, Servers string }

// customCorefile returns nil if the spec adds nothing.
func (c *cluster) customCorefile(port int) *customCorefile {
	dns := c.Spec.Services.DNS
	var servers strings.Builder
	for _, zone := range slices.Sorted(maps.Keys(dns.StubZones)) {
		fmt.Fprintf(&servers, "%s:%d {\n    errors\n    cache 30\n    forward . %s\n}\n",
			zone.Name(), port, strings.Join(dns.StubZones[zone], " "))
	}
	servers.WriteString(dns.Corefile)
	if servers.Len() == 0 && dns.Plugins == "" {
		return nil
	}
	// CoreDNS fails on an imported file that is empty.
	custom := &customCorefile{
		Plugins: managedHeader + dns.Plugins + "\n",
		Servers: managedHeader + servers.String() + "\n",
	}
	custom.Name = fmt.Sprintf("coredns-%.5x", sha256.Sum256([]byte(custom.Plugins+custom.Servers)))
	return custom
}

// corefiles returns the ConfigMap's keys, of which new pods read the last.
//
// There is one, except while a cluster moves from port 5353 to 53. A running pod reloads its Corefile, and would
// then leave the port that the Service still sends to. So the old pods keep theirs until none of them is left, and
// the new ones read a second key meanwhile.
func (c *cluster) corefiles(state *desired.State) []corefile {
	if !c.DNSOnOldPort {
		return []corefile{{"Corefile", ports.DNS}}
	}
	old := corefile{"Corefile", ports.OldClusterDNS}
	if c.AsFirstRelease {
		return []corefile{old}
	}
	if policies := c.Live.OldDNSPolicies; len(policies) > 0 {
		state.Notes = append(state.Notes, fmt.Sprintf("CoreDNS stays on port 5353, because these NetworkPolicies "+
			"allow that port and not 53: %s; add port 53 to each, and run `slipway up`", strings.Join(policies, ", ")))
		return []corefile{old}
	}
	state.Interim = true
	if !c.Live.Serving {
		return []corefile{old} // The policies are unknown until the API answers.
	}
	state.Notes = append(state.Notes, "CoreDNS moves from port 5353 to 53; "+
		"so that no lookup fails, the same run replaces its pods twice")
	return []corefile{old, {"Corefile-53", ports.DNS}}
}

// DNSHasLeftOldPort reports whether the API shows that no CoreDNS pod listens on port 5353 any more.
func DNSHasLeftOldPort(live facts.API) bool {
	if !live.Serving {
		return false
	}
	deployment := live.Objects[coreDNSDeployment]
	if deployment == nil {
		return true
	}
	return facts.WorkloadOf(deployment).Current && !slices.Contains(containerPorts(deployment), ports.OldClusterDNS)
}

func containerPorts(workload *unstructured.Unstructured) []int32 {
	var numbers []int32
	for _, container := range facts.PodSpecOf(workload).Containers {
		for _, port := range container.Ports {
			numbers = append(numbers, port.ContainerPort)
		}
	}
	return numbers
}
