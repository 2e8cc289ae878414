package openstack

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"slipway/internal/provider"
	"slipway/internal/provider/providertest"
)

func open(t *testing.T, layers ...string) *openStack {
	cfg := providertest.Spec(t, append([]string{"{provider: {openstack: {}}, machine: {image: debian-13}}"}, layers...)...)
	return New(cfg, providertest.Options(t, "ssh-ed25519 AAAAfirst")).(*openStack)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestATemplateGivesItsModelBack(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	for range 40 {
		o := open(t, fmt.Sprintf(`
provider: {openstack: {%s}}
machine: {image: %q, volume: %d}
networks: {a_b: {cidr: "fd00::/64"}}
serviceNetworks: {etcd: a_b}
pools: {master: {networks: [%s]}}`,
			pick("", "providerNetwork: 'no'", "flatSecurityGroup: true", "keyPair: '0x1: #'"), pick("debian", "007", "a: {get_file: x}\n- b", "ünï %port%"), random.IntN(2), pick("", "a_b")))
		w := providertest.Want([]string{"master-1", "node-1", "node-10"}[:random.IntN(4)]...)
		if len(w.Machines) > 0 && random.IntN(2) == 0 {
			w.Balancer = provider.Balancer{Port: 6443, CheckPath: "/readyz", Members: []string{"master-1"}}
		}
		m := o.newModel(w)
		m.FirstFormat, m.BalancerProvider = 1+random.IntN(2), pick("", "ovn")
		for _, wanted := range w.Machines {
			m.Machines[wanted.Name], _ = o.newMachine(m, wanted)
		}
		text, err := o.render(m, subnet{"subnet", netip.MustParsePrefix("198.18.0.0/24")}, nil)
		must(t, err)
		p, err := parse(text)
		must(t, err)
		back, err := p.model()
		must(t, err)
		if diff := cmp.Diff(m, back, cmpopts.EquateEmpty(), cmpopts.EquateComparable(netip.Prefix{})); diff != "" {
			t.Fatalf("%s\nin\n%s", diff, text)
		}
	}
}

func TestAStackOfOthersIsLeftAlone(t *testing.T) {
	for text, problem := range map[string]string{
		"resources: {}": "not one of Slipway's", "parameters: {slipway_format: {default: 3}}": "newer Slipway",
		"{parameters: {slipway_format: {default: 1}}, resources: {machine-a-1: {}}}": "lost its metadata",
	} {
		p, err := parse([]byte(text))
		must(t, err)
		_, err = p.model()
		providertest.WantError(t, err, problem)
	}
}

func TestOnlyWhatFacesOutwardHasAFloatingIPBehindABastion(t *testing.T) {
	o := open(t, "pools: {gate: {roles: [bastion], count: 1}, infra: {roles: [infra], count: 1}, lb: {roles: [lb], count: 1}, dns: {roles: [dns], count: 1}}")
	for pool := range o.spec.Pools {
		if has := o.fromPool(pool).Floating; has == slices.Contains([]string{"master", "node"}, pool) {
			t.Errorf("pool %s: floating IP: %t", pool, has)
		}
	}
}
