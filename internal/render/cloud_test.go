package render_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

func someCloud() provider.Cloud {
	return provider.Cloud{
		Region: "region-1", Project: "shop", NetworkProject: "shop", Network: "net", Subnet: "subnet", NodeTag: "nodes",
		DiskType: "pd-balanced", AuthURL: "https://keystone.example.com/v3", CA: "a certificate", Operator: "alice",
		Credential: "slipway-0123", HasBalancers: true, ExternalNetwork: "public",
	}
}

// onCloud renders the machines master-1 and compute-1 of a provider.
func onCloud(t *testing.T, name string, cloud provider.Cloud, live facts.API, layer string) *desired.State {
	t.Helper()
	base := fmt.Sprintf(`{apiVersion: slipway/v1, kind: Cluster, name: demo, provider: {%s: {}},
  machine: {image: debian},
  pools: {master: {roles: [control-plane, etcd], count: 1}, compute: {roles: [worker], count: 1}}}`, name)
	cfg, err := spec.Load([]spec.Input{{Name: "base", Data: []byte(base)}, {Name: "layer", Data: []byte(layer)}}, nil)
	if err != nil {
		t.Fatal(err)
	}
	in := topology.Input{Spec: cfg, Cloud: cloud}
	for i, host := range []string{"compute-1", "master-1"} {
		m := fixture.Machine(host, fixture.Address(i))
		m.UserProvided, m.ID, m.Zone, m.Type = nil, fmt.Sprint("id-", i), "zone-a", "large"
		in.Machines = append(in.Machines, m)
	}
	state, _, err := renderLive(t, in, live)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func find(state *desired.State, kind, name string) desired.Object {
	return state.Objects[slices.IndexFunc(state.Objects, func(o desired.Object) bool {
		return o.GetKind() == kind && o.GetName() == name
	})]
}

func cloudConfig(state *desired.State) string {
	encoded, _, _ := unstructured.NestedString(find(state, "Secret", "cloud-config").Object, "data", "cloud.conf")
	text, _ := base64.StdEncoding.DecodeString(encoded)
	return string(text)
}

const withControllers = "services: {cloud: {}}"

func TestEachCloudKnowsItsNodes(t *testing.T) {
	for name, id := range map[string]string{
		"aws": "aws:///zone-a/id-0", "gce": "gce://shop/zone-a/compute-1", "openstack": "openstack:///id-0",
	} {
		state := onCloud(t, name, someCloud(), facts.API{}, withControllers)
		worker, master := state.Hosts["compute-1"], state.Hosts["master-1"]
		labels := worker.Node.Labels
		if worker.Node.ProviderID != id || len(worker.Node.FirstTaints) != 1 ||
			labels["topology.kubernetes.io/zone"] != "zone-a" || labels["topology.kubernetes.io/region"] != "region-1" {
			t.Errorf("%s: the worker's Node is %+v", name, worker.Node)
		}
		const excluded = "node.kubernetes.io/exclude-from-external-load-balancers"
		_, workerIsExcluded := labels[excluded]
		if _, masterIsExcluded := master.Node.Labels[excluded]; workerIsExcluded || !masterIsExcluded {
			t.Errorf("%s: the labels are %v and %v", name, labels, master.Node.Labels)
		}
		for _, s := range worker.Software {
			if s.Component == name+"-controller" || s.Component == "csi-attacher" {
				t.Errorf("%s: the worker gets %s", name, s.Component)
			}
		}
		if driver := fmt.Sprint(find(state, "DaemonSet", "disk-driver").Object); strings.Contains(driver, "secret") {
			t.Errorf("%s: the driver on every node has a Secret: %s", name, driver)
		}
	}
}

func TestAClusterWithoutTheControllersGetsNothingOfThem(t *testing.T) {
	state := onCloud(t, "aws", someCloud(), facts.API{}, "")
	isTheirs := func(o desired.Object) bool { return o.GetNamespace() == "slipway-cloud" }
	if node := state.Hosts["compute-1"].Node; node.ProviderID != "" || slices.ContainsFunc(state.Objects, isTheirs) {
		t.Errorf("the Node is %+v", node)
	}
}

func TestThereIsOneDefaultStorageClass(t *testing.T) {
	for layer, want := range map[string]string{"{}": "cloud", "{disks: false}": "local"} {
		var defaults []string
		state := onCloud(t, "aws", someCloud(), facts.API{}, "services: {volumes: {}, cloud: "+layer+"}")
		for _, o := range state.Objects {
			if o.GetAnnotations()["storageclass.kubernetes.io/is-default-class"] == "true" {
				defaults = append(defaults, o.GetName())
			}
		}
		if !slices.Equal(defaults, []string{want}) {
			t.Errorf("with %s the defaults are %q", layer, defaults)
		}
	}
}

func TestTheCredentialStaysWithWhoeverMadeIt(t *testing.T) {
	cloud := someCloud()
	first := onCloud(t, "openstack", cloud, facts.API{}, withControllers)
	if config := cloudConfig(first); first.CloudSecret == "" || !strings.Contains(config, first.CloudSecret) {
		t.Errorf("no credential is issued for:\n%s", config)
	}
	secret := find(first, "Secret", "cloud-config")
	live := facts.API{Objects: map[record.Object]*unstructured.Unstructured{secret.Ref(): secret.Unstructured}}
	if again := onCloud(t, "openstack", cloud, live, withControllers); again.CloudSecret == "" {
		t.Error("a credential that has been deleted is not issued again")
	}
	cloud.Operator = "bob"
	second := onCloud(t, "openstack", cloud, live, withControllers)
	if config := cloudConfig(second); second.CloudSecret != "" || !strings.Contains(config, `user-id = "alice"`) {
		t.Errorf("a colleague's run makes it:\n%s", config)
	}
}

func TestPodsAreKeptFromGCEsMetadata(t *testing.T) {
	loose := someCloud()
	loose.Loose = true
	for _, c := range []struct {
		provider, layer string
		cloud           provider.Cloud
		guarded         bool
	}{
		{"gce", "", someCloud(), true}, {"gce", "", loose, false}, {"gce", withControllers, loose, true},
		{"aws", withControllers, someCloud(), false},
	} {
		units := onCloud(t, c.provider, c.cloud, facts.API{}, c.layer).Hosts["compute-1"].Units
		isGuard := func(u desired.Unit) bool { return u.Name == "slipway-metadata" }
		if slices.ContainsFunc(units, isGuard) != c.guarded {
			t.Errorf("%+v: the units are %v", c, units)
		}
	}
}
