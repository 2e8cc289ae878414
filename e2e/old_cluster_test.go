//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"slipway/internal/provider/aws/awstest"
	"slipway/internal/provider/gce/gcetest"
)

func TestGCEThroughTheOldCommandLine(t *testing.T) {
	cloud := gcetest.Start(t)
	ini := filepath.Join(t.TempDir(), "gce.ini")
	writeFile(t, ini, fmt.Sprintf(`[gce]
# If you are not going to use a 'secrets.py' file, you can set the necessary
# authorization parameters here.
libcloud_secrets =
gce_service_account_email_address = %s
gce_service_account_pem_file_path = %s
gce_project_id = %s
zone = europe-west1-d
network = default
gce_machine_type = n1-standard-2
gce_machine_image = centos-7
`, gcetest.Account, cloud.PEMFile, gcetest.Project))
	t.Setenv("GCE_INI_PATH", ini)
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", os.DevNull)
	oldClusterLives(t, "gce", gceInstances(cloud), cloud.Resources, "tag_clusterid-demo", "gce_private_ip")
}

func TestAWSThroughTheOldCommandLine(t *testing.T) {
	account := awstest.Start(t)
	oldClusterLives(t, "aws", awsInstances(account), func() []string { return account.Resources(t) }, "tag_clusterid_demo", "ec2_private_ip_address")
}

func oldClusterLives(t *testing.T, provider string, instances func(*testing.T) []instance, resources func() []string, inInventory ...string) {
	r := newRack(t, "a", "b", "c", "d", "e")
	here(t, "cp "+siteKey()+" $HOME/.ssh/id_ed25519").ok(t)
	t.Setenv("SLIPWAY_SOURCE", "packages")
	t.Setenv("SLIPWAY_KUBERNETES_VERSION", prebuilt)
	c, follow, before := &cluster{site: newSite(t), name: "demo", dir: t.TempDir()}, r.followInstances(instances), resources()
	t.Cleanup(func() { c.explain(t) })
	old := func(c *cluster, action string, flags ...string) result {
		t.Helper()
		return c.while(t, follow, append([]string{"cluster", action, provider, "demo"}, flags...)...)
	}

	created := old(c, "create", "-o", "no_such_option=1")
	created.ok(t)
	wantText(t, created.stderr, "upstream Kubernetes", "no use for the option no_such_option")
	wantNoText(t, created.stderr, "pinned its key")
	writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig", "--cluster", "demo").ok(t))
	c.wantReady(t, 4)
	wantText(t, c.slipway(t, "config", "show").ok(t), provider+":", "no_such_option:")
	wantText(t, c.slipway(t, "inventory", "--list", "--cluster", "demo").ok(t), inInventory...)

	// Someone with no state folder finds the cluster by its tags.
	old(c.colleague(t), "add-nodes", "-n", "1", "-i", "0").ok(t)
	c.wantReady(t, 5)
	list := old(c, "list").ok(t)
	if names := regexp.MustCompile(`name: demo-(master|node-compute|node-infra)-[0-9a-f]{5}\n`).FindAllString(list, -1); len(names) != 5 {
		t.Errorf("the list is:\n%s", list)
	}
	wantText(t, old(c, "config").ok(t), "5 nodes Ready")
	wantText(t, c.slipway(t, "status", "--deep", "--cluster", "demo").ok(t), "reached one on every other", "All is well")
	old(c, "service", "restarted").ok(t)
	// The rule is only read: no test sends anything to a metadata address.
	guard := r.servers["a"].sh(t, "nft list table ip slipway-metadata || true").ok(t)
	if strings.Contains(guard, "ip daddr 169.254.169.254 tcp dport != 53 drop") != (provider == "gce") {
		t.Errorf("the rules before the metadata server are:\n%s", guard)
	}

	// A narrower firewall takes nothing away until it has been agreed to.
	narrower := []string{"up", "--cluster", "demo", "--set", "firewall.apiFrom=[192.0.2.0/24]"}
	c.while(t, follow, narrower...).fails(t, "--yes")
	c.kubectl(t, "get", "nodes", "--request-timeout=5s").ok(t)
	c.while(t, follow, append(narrower, "--yes")...).ok(t)
	c.kubectl(t, "get", "nodes", "--request-timeout=2s").fails(t)

	old(c, "terminate").fails(t, "Are you sure?", "aborted")
	old(c, "terminate", "-f").ok(t)
	if after := resources(); !slices.Equal(before, after) {
		t.Errorf("the cloud had %q, and has %q", before, after)
	}
}
