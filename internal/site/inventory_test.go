package site

import (
	"crypto/ed25519"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"slipway/internal/ansible/inventory"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/world"
)

func TestAProvidersMachineIsExportedWithItsVouchedKey(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cfg, err := spec.Load([]spec.Input{{Name: "spec", Data: []byte(`{apiVersion: slipway/v1, kind: Cluster, name: made, provider: {ssh: {}},
  pools: {p: {roles: [control-plane, etcd]}}, hosts: {etcd: {pool: p}}}`)}}, nil)
	check(err)
	c, err := Open(cfg, Options{StateDir: t.TempDir(), CacheDir: t.TempDir(), Progress: progress.Discard{}})
	check(err)
	defer c.Close()
	public, _, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	login := provider.Login{User: "root", KeyFile: "/key", HostKeys: []string{string(ssh.MarshalAuthorizedKey(key))}}
	made := provider.Machine{Name: "etcd", Pool: "p", Address: "192.0.2.1", Login: login}
	fleet := world.Fleet{HasProvider: true, Fleet: provider.Fleet{Machines: []provider.Machine{made}}}
	w, err := c.Observer().Assign(fleet, world.Scope{})
	check(err)
	file, err := c.writeInventory(t.TempDir(), w.Machines[:1], nil)
	check(err)

	inv, err := inventory.Read(file)
	check(err)
	host := inv.Host("etcd")
	args, _ := host.Values()["ansible_ssh_common_args"].(string)
	if !host.In("etcd_hosts") || !strings.Contains(args, c.State.VouchedHosts()) ||
		!strings.Contains(args, "StrictHostKeyChecking=yes") {
		t.Errorf("got %v", host.Values())
	}
	trusts, err := knownhosts.New(c.State.VouchedHosts())
	check(err)
	check(trusts("192.0.2.1:22", &net.TCPAddr{}, key))
}
