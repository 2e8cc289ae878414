package local

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func failsWith(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want one with %q", err, text)
	}
}

func TestPickedSubnetOverlapsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var uses []use
		for range random.IntN(12) {
			address := netip.AddrFrom4([4]byte{198, 18, byte(random.IntN(16)), byte(random.IntN(256))})
			uses = append(uses, use{prefix: netip.PrefixFrom(address, 16+random.IntN(17))})
		}
		subnet := must(pickSubnet(netip.Prefix{}, uses))
		if slices.ContainsFunc(uses, func(u use) bool { return u.prefix.Overlaps(subnet) }) ||
			!netip.MustParsePrefix("198.18.0.0/15").Contains(subnet.Addr()) {
			t.Fatalf("picked %s beside %v", subnet, uses)
		}
	}
}

func TestSubnetRefusals(t *testing.T) {
	uses := []use{{netip.MustParsePrefix("198.18.0.0/15"), "a VPN"}}
	_, err := pickSubnet(netip.Prefix{}, uses)
	failsWith(t, err, "set provider.local.subnet")
	_, err = pickSubnet(netip.MustParsePrefix("198.19.4.0/24"), uses)
	failsWith(t, err, "a VPN")
	for _, subnet := range []string{"fd00::/24", "127.0.0.0/24", "224.0.0.0/24", "10.0.0.0/8", "10.0.0.0/30", "10.0.0.1/24"} {
		failsWith(t, checkSubnet(netip.MustParsePrefix(subnet)), subnet)
	}
}

func TestAddressesAreStableAndRunOut(t *testing.T) {
	c := newCluster("/dir", "uid", netip.MustParsePrefix("198.18.0.0/29"))
	admit := func(names ...string) error {
		var w provider.Want
		for _, name := range names {
			w.Machines = append(w.Machines, provider.Wanted{Name: name, Pool: "p"})
		}
		_, err := c.admit(w)
		return err
	}
	equal(t, admit("b", "c", "d"), nil)
	c.Machines = slices.Delete(c.Machines, 1, 2)
	equal(t, admit("a", "d", "e"), nil)
	equal(t, fmt.Sprint(c.Machines), "[{a p 198.18.0.4 map[]} {b p 198.18.0.3 map[]} {d p 198.18.0.5 map[]} {e p 198.18.0.6 map[]}]")
	failsWith(t, admit("f"), "no address left for f")
}

func TestNames(t *testing.T) {
	p := must(New(&spec.Cluster{Name: "demo"}, Options{}))
	equal(t, p.Name("web", func(name string) bool { return name == "web-1" || name == "web-3" }), "web-2")
	for _, name := range []string{"", "..", "a/b", "-a", balancerName, strings.Repeat("a", 64)} {
		_, err := New(&spec.Cluster{Name: name}, Options{})
		failsWith(t, err, "cannot name")
		failsWith(t, checkWant(provider.Want{UID: "u", Machines: []provider.Wanted{{Name: name}}}), "cannot name")
	}
	failsWith(t, checkBalancer(provider.Balancer{Port: 443, CheckPath: "/a\nbind :22"}), "plain path")
}

func TestStoredClusters(t *testing.T) {
	dir := t.TempDir()
	for name, record := range map[string]string{"newer": `{"format": 2, "machines": 7}`, "blank": `{}`, "cut": `{"for`} {
		equal(t, os.Mkdir(filepath.Join(dir, name), 0o700), nil)
		equal(t, os.WriteFile(filepath.Join(dir, name, recordFile), []byte(record), 0o600), nil)
	}
	equal(t, os.Mkdir(filepath.Join(dir, "other"), 0o700), nil)
	equal(t, must(Clusters(dir)), []string{"blank", "cut", "newer"})
	equal(t, must(Clusters(filepath.Join(dir, "absent"))), nil)
	for name, text := range map[string]string{"newer": "use a newer Slipway", "blank": "restore the file", "cut": "unexpected end"} {
		_, err := must(New(&spec.Cluster{Name: name}, Options{Dir: dir})).List(t.Context())
		failsWith(t, err, text)
	}
}

func TestForeignFolderIsKept(t *testing.T) {
	dir := t.TempDir()
	equal(t, os.WriteFile(filepath.Join(dir, "thesis"), nil, 0o600), nil)
	failsWith(t, removeVacant(dir), "thesis")
	equal(t, exists(filepath.Join(dir, "thesis")), true)
}

func TestMissingProgramsNameTheirPackages(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	failsWith(t, needPrograms(program{"runc", "runc"}, program{"nft", "nftables"}), "apt-get install runc nftables")
}

func TestReachableServers(t *testing.T) {
	text := "# nameserver 10.0.0.9\nnameserver 127.0.0.53\r\nnameserver\t10.0.0.1 # office\r\nnameserver fe80::1\nnameserver\nsearch lan"
	equal(t, reachableServers(text), "nameserver 10.0.0.1\n")
}
