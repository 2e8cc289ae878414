package render

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

var coreDNSDeployment = record.Object{
	APIVersion: "apps/v1", Kind: "Deployment", Namespace: "kube-system", Name: "coredns",
}

// A corefile is one key of CoreDNS's ConfigMap.
type corefile struct {
	Name string
	Port int
}

// coreDNSService is the cluster's DNS. It may run on any node.
func coreDNSService() hostedService {
	return hostedService{
		name:   desired.DNS,
		wanted: func(*spec.Cluster) bool { return true },
		images: []string{release.CoreDNS},
		add:    (*cluster).coreDNS,
	}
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
	state.Services = append(state.Services,
		desired.Service{Name: desired.DNS, Updates: desired.RollFreely, AlwaysAwaited: len(corefiles) > 1})
	return c.addTemplate(state, desired.DNS, "coredns.yaml", struct {
		Image, Domain, Forward string
		NameServers            string
		Address                netip.Addr
		Replicas               int
		Corefiles              []corefile
		Used                   corefile
		Anywhere, Cramped      bool
		Annotated              bool
	}{
		Image:       image,
		Domain:      c.Spec.Kubernetes.DNSDomain,
		Forward:     forward,
		NameServers: c.nameServersRevision(),
		Address:     c.DNSServiceIP(),
		Replicas:    min(2, len(c.nodes)),
		Corefiles:   corefiles,
		Used:        corefiles[len(corefiles)-1],
		Anywhere:    c.workloadNodes == 0,
		Cramped:     c.workloadNodes == 1,
		Annotated:   !c.DNSOnOldPort || !c.AsFirstRelease,
	})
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
