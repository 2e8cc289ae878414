package local

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	_ "embed"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/crypto/ssh"
	"golang.org/x/sys/unix"

	"slipway/internal/provider"
)

const hostKeyFile = "host_key.pub"

//go:embed boot.sh
var bootScript string

func (c *cluster) host(m machine) container {
	return container{cluster: c, name: m.Name, dir: c.path(machinesDir, m.Name), address: m.Address, addresses: m.Addresses}
}

func (c *cluster) describe(m machine) provider.Machine {
	host := c.host(m)
	described := provider.Machine{
		Name: m.Name, Pool: m.Pool, State: provider.Stopped,
		Address: m.Address.String(), InternalAddress: m.Address, Addresses: m.Addresses,
		Login: provider.Login{User: "root", KeyFile: c.path(clientKey)},
	}
	// A half-made machine has no key yet.
	if key, err := os.ReadFile(host.path(hostKeyFile)); err == nil {
		described.Login.HostKeys = []string{strings.TrimSpace(string(key))}
	}
	if host.pid() != 0 {
		described.State = provider.Running
	}
	return described
}

func (c *cluster) startHost(ctx context.Context, m machine) error {
	host := c.host(m)
	var err error
	if !exists(host.dir) {
		err = publish(host.dir, func(dir string) error { return c.seed(dir, m) })
	}
	if err == nil {
		err = host.refreshResolver()
	}
	if err == nil {
		err = host.start(ctx, hostConfig(host))
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", m.Name, err)
	}
	return nil
}

// volumes are plain folders: overlays cannot stack, and these see the heavy writing.
func volumes() []string {
	return []string{"/var/lib/containerd", "/var/lib/kubelet", "/var/lib/etcd", "/opt/slipway"}
}

func hostConfig(host container) *specs.Spec {
	config := host.config(host.name, hostCapabilities(), "sh", "-c", bootScript)
	config.Mounts = append(config.Mounts, mount("mqueue", "/dev/mqueue", "nosuid", "noexec", "nodev"),
		mount("cgroup", cgroupRoot, "nosuid", "noexec", "nodev", "rw"))
	for _, at := range volumes() {
		config.Mounts = append(config.Mounts, bind(host.path("volumes", filepath.Base(at)), at))
	}
	// A privileged pod asks for every device, and cannot be given more than its host. /dev shows only the harmless ones.
	config.Linux.Resources = &specs.LinuxResources{
		Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}},
		Memory:  &specs.LinuxMemory{Limit: new(hostMemory())},
		Pids:    &specs.LinuxPids{Limit: maxHostTasks},
	}
	return config
}

// maxHostTasks bounds a host's processes and threads, so that a fork bomb there leaves the machine some.
const maxHostTasks = 8192

// hostMemory is half of the machine's, so that one host which runs wild cannot take the machine down.
// It is never less than a control plane needs.
func hostMemory() int64 {
	const least = 2 << 30
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // It fails only for a bad pointer.
	return max(least, int64(info.Totalram)*int64(info.Unit)/2)
}

// seed writes what makes a machine differ from the base image.
func (c *cluster) seed(dir string, m machine) error {
	clientPEM, err := os.ReadFile(c.path(clientKey))
	if err != nil {
		return err
	}
	client, err := ssh.ParsePrivateKey(clientPEM)
	if err != nil {
		return fmt.Errorf("read %s: %w", c.path(clientKey), err)
	}
	private, public, err := newKey()
	if err != nil {
		return err
	}
	id := make([]byte, 16)
	_, _ = rand.Read(id) // It never fails.
	// The host's own name is left to `up`, which knows the network that it belongs on.
	const hosts = "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"

	in := func(name string) string { return filepath.Join(dir, name) }
	errs := []error{makeDir(dir, 0o700)}
	for _, at := range volumes() {
		errs = append(errs, makeDir(in("volumes/"+filepath.Base(at)), 0o755))
	}
	return errors.Join(append(errs,
		makeDir(in("volumes/etcd"), 0o700),
		makeDir(in("upper/etc"), 0o755), makeDir(in("upper/etc/ssh"), 0o755), makeDir(in("upper/root/.ssh"), 0o700),
		writeFile(in("upper/etc/hostname"), []byte(m.Name+"\n"), 0o644),
		writeFile(in("upper/etc/hosts"), []byte(hosts), 0o644),
		writeFile(in("upper/etc/machine-id"), []byte(hex.EncodeToString(id)+"\n"), 0o444),
		writeFile(in("upper/etc/ssh/ssh_host_ed25519_key"), private, 0o600),
		writeFile(in("upper/etc/ssh/ssh_host_ed25519_key.pub"), public, 0o644),
		writeFile(in("upper/root/.ssh/authorized_keys"), ssh.MarshalAuthorizedKey(client.PublicKey()), 0o600),
		writeFile(in(hostKeyFile), public, 0o644),
	)...)
}

func (c *cluster) ensureClientKey() error {
	if exists(c.path(clientKey)) {
		return nil
	}
	private, _, err := newKey()
	if err != nil {
		return err
	}
	return writeFile(c.path(clientKey), private, 0o600)
}

func newKey() (private, public []byte, err error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, nil, err
	}
	signer, err := ssh.NewSignerFromKey(key)
	if err != nil {
		return nil, nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, nil, err
	}
	return pem.EncodeToMemory(block), ssh.MarshalAuthorizedKey(signer.PublicKey()), nil
}

// refreshResolver gives a stopped host the machine's present name servers, unless the host's file was edited.
func (ct container) refreshResolver() error {
	inside, given := ct.path("upper/etc/resolv.conf"), ct.path("resolv.conf")
	if exists(inside) {
		current, _ := os.ReadFile(inside)
		last, _ := os.ReadFile(given)
		if !bytes.Equal(current, last) {
			return nil
		}
	}
	ups, err := uplinks()
	if err != nil {
		return err
	}
	var servers string
	// Behind systemd-resolved's loopback stub, the real servers are in the second file.
	for _, path := range []string{"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"} {
		if len(ups) > 0 && servers == "" {
			text, _ := os.ReadFile(path)
			servers = reachableServers(string(text))
		}
	}
	return errors.Join(writeFile(given, []byte(servers), 0o644), writeFile(inside, []byte(servers), 0o644))
}

// reachableServers keeps the lines of a resolv.conf that name a server which a host can reach.
func reachableServers(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == "nameserver" {
			if address, _ := netip.ParseAddr(fields[1]); address.Is4() && !address.IsLoopback() {
				kept.WriteString("nameserver " + address.String() + "\n")
			}
		}
	}
	return kept.String()
}
