//go:build e2e

package e2e

import (
	"io"
	"log"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// TestAirGap has, as every test here, no route out. It also has no cache, Go or micromamba.
func TestAirGap(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	reference, err := name.ParseReference(strings.TrimPrefix(server.URL, "http://") + "/shop/web:1.0")
	check(t, err)
	check(t, remote.Write(reference, busyboxImage(t)))
	c := newSite(t).cluster(t, "gap", localSpec(1, 1)+"images: [registry.example.test/shop/web:1.0]\nmirrors: {registry.example.test: '"+server.URL+"'}\n")
	for _, version := range []string{"1.33", "1.34"} {
		c.configure(t, `kubernetes: {version: "`+version+`"}`)
		c.slipway(t, "bundle", "create", version).ok(t)
	}
	server.Close()
	wantText(t, c.slipway(t, "bundle", "list", "1.34").ok(t), "kubelet", "1.34.3", "conda-forge kubernetes-node", "registry.example.test/shop/web:1.0", "local-base-image")
	here(t, "cd "+c.dir+"; head -c 200000000 1.33 >cut; cp 1.33 changed; printf x | dd of=changed bs=1M seek=100 conv=notrunc").ok(t)
	c.slipway(t, "bundle", "list", "changed").fails(t, "does not match its digest")

	t.Setenv("SLIPWAY_CACHE_DIR", t.TempDir())
	for _, program := range []string{"go", "micromamba", "mmdebstrap"} {
		here(t, "ln -s /bin/false "+filepath.Join(c.binDir, program)).ok(t)
	}
	c.spec = strings.Replace(c.spec, "source: packages\n", "", 1)
	c.configure(t, `kubernetes: {version: "1.33"}`)
	c.slipway(t, "up", "--bundle", "cut").fails(t, "cut short")
	c.slipway(t, "up", "--bundle", "1.34").fails(t, "not what the spec asks for")
	c.up(t, "--bundle", "1.33")
	c.kubectl(t, "run", "own", "--image=registry.example.test/shop/web:1.0", "--restart=Never", "--attach", "--rm", "--", "true").ok(t)
	wantText(t, c.host(t, "compute-1").sh(t, "/opt/slipway/bin/ctr -n k8s.io images ls | grep shop/web").ok(t), "pinned=pinned")

	c.configure(t, `kubernetes: {version: "1.34"}`)
	c.slipway(t, "up", "--yes", "--bundle", "1.34", "--set", "backup={schedule: daily, recipients: [age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p]}").
		fails(t, "nothing was changed", "master-1: it lacks the packages age")
	c.up(t, "--yes", "--bundle", "1.34")
	if s := c.healthy(t); s.Hosts[0].Version != "v1.34.3" {
		t.Errorf("after the upgrade: %+v", s)
	}
	c.wantEmptyPlan(t)
}
