package render_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/render"
	"slipway/internal/topology"
)

// renderWith renders two nodes, after a change to the input.
func renderWith(t *testing.T, change func(*render.Input), layers ...string) *desired.State {
	t.Helper()
	c, err := topology.Build(fixture.Input(fixture.Spec(t, []string{"compute-1", "master-1"}, layers...)))
	if err != nil {
		t.Fatal(err)
	}
	keys, err := pki.NewKeys(record.KeyPair{}, pki.ECDSAKey, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	in := render.Input{Cluster: c, Keys: keys, Software: fixture.Software(t, "1.37", render.Needs(c)), Now: time.Now()}
	change(&in)
	state, err := render.Render(in)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func coreDNSObject(state *desired.State, kind string) desired.Object {
	return state.Objects[slices.IndexFunc(state.Objects, func(o desired.Object) bool {
		return o.GetKind() == kind && o.GetName() == "coredns"
	})]
}

func corefiles(state *desired.State) map[string]string {
	data, _, _ := unstructured.NestedStringMap(coreDNSObject(state, "ConfigMap").Object, "data")
	return data
}

// rolledOut returns what the API shows once the state's Deployment has replaced all of its pods, or only some.
func rolledOut(state *desired.State, whole bool) facts.API {
	deployment := coreDNSObject(state, "Deployment")
	live := deployment.DeepCopy()
	pods := int64(3)
	if whole {
		pods = 2
	}
	live.Object["status"] = map[string]any{"replicas": pods, "updatedReplicas": int64(2)}
	return facts.API{Serving: true, Objects: map[record.Object]*unstructured.Unstructured{deployment.Ref(): live}}
}

func TestCoreDNSLeavesItsOldPortWithoutChangingAPodsCorefile(t *testing.T) {
	onOldPort := func(live facts.API) *desired.State {
		return renderWith(t, func(in *render.Input) { in.DNSOnOldPort, in.Live = true, live })
	}
	held := onOldPort(facts.API{Serving: true, OldDNSPolicies: []string{"shop/dns"}})
	unseen, moving := onOldPort(facts.API{}), onOldPort(rolledOut(held, true))
	moved := renderWith(t, func(*render.Input) {})

	for _, c := range []struct {
		name     string
		state    *desired.State
		port     int32
		interim  bool
		keyCount int
	}{
		{"held", held, 5353, false, 1}, {"unseen", unseen, 5353, true, 1},
		{"moving", moving, 53, true, 2}, {"moved", moved, 53, false, 1},
	} {
		container := facts.PodSpecOf(coreDNSObject(c.state, "Deployment").Unstructured).Containers[0]
		files := corefiles(c.state)
		read := files[strings.TrimPrefix(container.Args[1], "/etc/coredns/")]
		if container.Ports[0].ContainerPort != c.port || !strings.HasPrefix(read, fmt.Sprintf(".:%d {", c.port)) {
			t.Errorf("%s: the pods have the ports %v, and read:\n%s", c.name, container.Ports, read)
		}
		if c.state.Interim != c.interim || len(files) != c.keyCount {
			t.Errorf("%s: interim is %t, with %d Corefiles", c.name, c.state.Interim, len(files))
		}
	}
	if corefiles(moving)["Corefile"] != corefiles(held)["Corefile"] {
		t.Error("the old pods' Corefile changes while they may still run")
	}
	if !strings.Contains(fmt.Sprint(held.Notes), "shop/dns") {
		t.Errorf("the notes do not name the policy: %q", held.Notes)
	}
	for _, tooEarly := range []facts.API{{}, rolledOut(held, true), rolledOut(moving, false)} {
		if render.DNSHasLeftOldPort(tooEarly) {
			t.Errorf("the move counts as done with %v", tooEarly.Objects)
		}
	}
	if !render.DNSHasLeftOldPort(rolledOut(moving, true)) {
		t.Error("the move does not count as done once every pod is new")
	}
}

func TestPodsGetOnlyNameServersThatTheyCanUse(t *testing.T) {
	const hostsOwn, upstreams = "the host's file", "services: {dns: {upstreams: [198.18.0.8, '198.18.0.9:54']}}"
	for _, c := range []struct{ worker, master, layer, podsGet, forward string }{
		{"198.18.0.1", "198.18.0.2", "", hostsOwn, "/etc/resolv.conf"},
		{"127.0.0.1 198.18.0.1", "198.18.0.2", "", "198.18.0.1", "/etc/resolv.conf"},
		{"10.96.0.10 ::1 0.0.0.0 fe80::1%eth0 169.254.169.253", "", "", "169.254.169.253", "/etc/resolv.conf"},
		{"127.0.0.1", "198.18.0.2", "", "198.18.0.2", "/etc/resolv.conf"},
		{"", "198.18.0.2", "", "198.18.0.2", "/etc/resolv.conf"},
		{"127.0.0.1", "127.0.0.1", "", "", ""},
		{"", "", "", hostsOwn, ""},
		{"127.0.0.1", "198.18.0.2", upstreams, "198.18.0.8", "198.18.0.8 198.18.0.9:54"},
	} {
		state := renderWith(t, func(in *render.Input) {
			for i, servers := range []string{c.worker, c.master} {
				in.Hosts[i].Facts.NameServers, in.Hosts[i].Facts.ResolverOptions = nil, []string{"search example.com"}
				for server := range strings.FieldsSeq(servers) {
					in.Hosts[i].Facts.NameServers = append(in.Hosts[i].Facts.NameServers, netip.MustParseAddr(server))
				}
			}
		}, c.layer)
		files := map[string]string{}
		for _, f := range state.Hosts["compute-1"].Files {
			files[f.Path] = string(f.Content)
		}
		podsGet := hostsOwn
		if strings.Contains(files["/var/lib/kubelet/config.yaml"], `resolvConf: "/etc/kubernetes/resolv.conf"`) {
			filtered := files["/etc/kubernetes/resolv.conf"]
			podsGet = valuesAfter("nameserver ", filtered)
			if valuesAfter("search ", filtered) != "example.com" {
				t.Errorf("%+v: the search domain is lost in:\n%s", c, filtered)
			}
		}
		forward := valuesAfter("forward . ", corefiles(state)["Corefile"])
		if podsGet != c.podsGet || forward != c.forward {
			t.Errorf("%+v: pods get %q, and CoreDNS forwards to %q", c, podsGet, forward)
		}
	}
}

// valuesAfter joins the rest of each line that starts with a prefix.
func valuesAfter(prefix, text string) string {
	var values []string
	for line := range strings.Lines(text) {
		if value, found := strings.CutPrefix(strings.TrimSpace(line), prefix); found {
			values = append(values, value)
		}
	}
	return strings.Join(values, " ")
}

func TestNodesOnCgroupV1AreNamed(t *testing.T) {
	notes := fmt.Sprint(renderWith(t, func(in *render.Input) { in.Hosts[0].Facts.CgroupV2 = false }).Notes)
	namesOnlyWorker := strings.Contains(notes, "compute-1") && !strings.Contains(notes, "master-1")
	if !strings.Contains(notes, "cgroup v1") || !namesOnlyWorker {
		t.Errorf("the notes are %s", notes)
	}
}

func TestCoreDNSsImageGoesWhereItMayRunAndStaysWhereItIs(t *testing.T) {
	for _, c := range []struct {
		workers     []string
		hasIt, want bool
	}{
		{nil, false, true},
		{[]string{"compute-1"}, false, true},
		{[]string{"compute-1", "compute-2"}, false, false},
		{[]string{"compute-1", "compute-2"}, true, true},
	} {
		in := fixture.Input(fixture.Spec(t, append(c.workers, "master-1")))
		if master := in.Machines[len(c.workers)]; c.hasIt {
			master.Facts.Software["/opt/slipway/coredns/1.13.2-0123/image.tar"] = facts.SoftwareFile{}
		}
		state, _, err := renderInput(t, in)
		if err != nil {
			t.Fatal(err)
		}
		for name, h := range state.Hosts {
			got := slices.ContainsFunc(h.Software, func(s record.Software) bool { return s.Component == "coredns" })
			if want := c.want || name != "master-1"; got != want {
				t.Errorf("%+v: %s gets the image: %t", c, name, got)
			}
		}
	}
}
