//go:build e2e

package libvirt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"slipway/internal/isolate"
	"slipway/internal/provider"
	"slipway/internal/provider/libvirt/libvirttest"
	"slipway/internal/provider/providertest"
	"slipway/internal/wait"
)

func TestMain(m *testing.M) { os.Exit(isolate.Run(func() error { return nil }, m.Run)) }

func TestContract(t *testing.T) {
	site, root := libvirttest.Start(t)
	cache := t.TempDir()
	open := func(name string) provider.Provider {
		cfg := providertest.Spec(t, site, "name: "+name, `machine: {cpus: 1, memory: 512, disk: 10, volume: 1}
networks: {storage: {cidr: 198.19.0.0/24}}
pools: {node: {networks: [storage]}}`)
		return New(cfg, providertest.Options(t, "ssh-ed25519 AAAAfirst"), nil, cache)
	}
	providertest.Run(t, providertest.Site{New: open, Resources: func() []string { return resources(t, root) }, Reach: func(t *testing.T, m provider.Machine) {
		cluster := map[bool]string{true: "demo-2", false: "demo"}[strings.HasPrefix(m.Name, "demo-2")]
		if err := wait.Patiently(t.Context(), 10*time.Minute, func(ctx context.Context) error {
			if keys, _ := open(cluster).(provider.Publisher).HostKeys(ctx, m); len(keys) == 0 {
				return errors.New("it has published no host key")
			}
			conn, err := net.DialTimeout("tcp", m.Address+":22", time.Second)
			if err != nil {
				return err
			}
			return conn.Close()
		}); err != nil {
			t.Fatalf("%s: %v", m.Name, err)
		}
	}})
}

// TestContractThroughAFailureOfEachCall boots an empty disk, and goes through the socket of a modular daemon.
func TestContractThroughAFailureOfEachCall(t *testing.T) {
	_, root := libvirttest.Start(t)
	runDir, cache, image := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "empty.raw")
	if err := os.WriteFile(image, make([]byte, 1<<20), 0o644); err != nil {
		t.Fatal(err)
	}
	intercept := libvirttest.Relay(t, root, filepath.Join(runDir, "virtqemud-sock"))
	site := providertest.Site{Resources: func() []string { return resources(t, root) }}
	site.New = func(string) provider.Provider {
		cfg := providertest.Spec(t, "provider: {libvirt: {emulate: true}}",
			fmt.Sprintf("machine: {image: %q, cpus: 1, memory: 256, disk: 1}", image))
		l := New(cfg, providertest.Options(t, "ssh-ed25519 AAAAfirst"), nil, cache).(*libvirt)
		l.runDir = runDir
		return l
	}
	providertest.FailEachCall(t, site, intercept, providertest.Want("node-1"))
}

// resources are the definitions and volumes as libvirtd keeps them, and the links.
func resources(t *testing.T, root string) (all []string) {
	links, err := net.Interfaces()
	for _, link := range links {
		all = append(all, fmt.Sprint(link.Name, " ", link.Index))
	}
	err = errors.Join(err, filepath.WalkDir(root, func(path string, entry fs.DirEntry, _ error) error {
		if info, err := entry.Info(); err == nil && !info.IsDir() && (strings.Contains(path, "/images/") || strings.Contains(path, "/etc/") && strings.HasSuffix(path, ".xml")) {
			all = append(all, fmt.Sprint(path, " ", info.Sys().(*syscall.Stat_t).Ino))
		}
		return nil
	}))
	if err != nil {
		t.Fatal(err)
	}
	return all
}
