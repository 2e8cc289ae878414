//go:build e2e

package e2e

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/oauth2/google"
	"google.golang.org/api/compute/v1"

	"slipway/internal/provider/aws/awstest"
)

var cloudProvider = flag.String("provider", "", "the cloud that TestCloud makes a cluster in")

// TestCloud costs money. It needs an account in which nothing else changes meanwhile.
func TestCloud(t *testing.T) {
	here(t, "../scripts/check-cloud-credentials "+quote(*cloudProvider)).ok(t)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	resources := func() string { return strings.Join(realResources(t), "\n") }
	before := resources()
	c := newSite(t).cluster(t, "slipway-test", "")
	c.limit = time.Hour
	writeFile(t, c.specFile(), fmt.Sprintf(`apiVersion: slipway/v1
kind: Cluster
name: slipway-test
provider: {%s: {}}
machine: {%s}
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 1}
services: {cloud: {}}
`, *cloudProvider, realMachine()))
	c.up(t)
	c.wantEmptyPlan(t)

	c.apply(t, readFile(t, "testdata/cloud-app.yaml"))
	c.kubectl(t, "rollout", "status", "deployment/web", "--timeout=4m").ok(t)
	c.inPod(t, "deployment/web", "echo precious >/data/index.html").ok(t)
	wantServed(t, c)

	// The disk must follow its pod.
	c.edit(t, "[worker], count: 1", "[worker], count: 2")
	c.up(t)
	c.wantReady(t, 3)
	c.kubectl(t, "delete", "pods", "-l", "app=web").ok(t)
	wantServed(t, c)

	// A disk outlives `down`, so the claim goes first. The load balancer is left for `down` to delete.
	volume := c.kubectl(t, "get", "pvc", "data", "-o", "jsonpath={.spec.volumeName}").ok(t)
	c.kubectl(t, "delete", "deployment/web", "pvc/data").ok(t)
	c.kubectl(t, "wait", "--for=delete", "pv/"+volume, "--timeout=4m").ok(t)
	c.slipway(t, "down", "--yes").ok(t)
	eventually(t, 5*time.Minute, "nothing is left", func() error {
		time.Sleep(5 * time.Second)
		if after := resources(); after != before {
			return fmt.Errorf("the account had:\n%s\nand has:\n%s", before, after)
		}
		return nil
	})
}

func realMachine() string {
	if *cloudProvider != "openstack" {
		return ""
	}
	return fmt.Sprintf("image: %q, type: %q",
		os.Getenv("SLIPWAY_TEST_OS_IMAGE"), cmp.Or(os.Getenv("SLIPWAY_TEST_OS_FLAVOR"), "m1.medium"))
}

func wantServed(t *testing.T, c *cluster) {
	t.Helper()
	const front = "jsonpath={.status.loadBalancer.ingress[0]['ip','hostname']}"
	eventually(t, 15*time.Minute, "the load balancer serves the disk's file", func() error {
		time.Sleep(5 * time.Second)
		address := strings.TrimSpace(c.kubectl(t, "get", "service", "web", "-o", front).ok(t))
		return here(t, "curl --silent --show-error --max-time 5 "+quote("http://"+address)+" | grep precious").err()
	})
}

func realResources(t *testing.T) []string {
	switch *cloudProvider {
	case "aws":
		return awstest.Real(t).Resources(t)
	case "gce":
		return gceResources(t)
	}
	return projectState(t).Resources()
}

// gceResources returns the names in each collection that Slipway or a controller adds to.
func gceResources(t *testing.T) (names []string) {
	client, err := google.DefaultClient(t.Context(), compute.CloudPlatformScope)
	check(t, err)
	project := "/v1/projects/" + os.Getenv("GCE_PROJECT") + "/"
	urls := []string{"https://iam.googleapis.com" + project + "serviceAccounts?pageSize=100"}
	for collection := range strings.FieldsSeq(`global/networks global/firewalls global/httpHealthChecks
		aggregated/instances aggregated/disks aggregated/addresses aggregated/forwardingRules aggregated/targetPools
		aggregated/backendServices aggregated/healthChecks aggregated/instanceGroups aggregated/routers`) {
		urls = append(urls, "https://compute.googleapis.com/compute"+project+collection)
	}
	for _, url := range urls {
		response, err := client.Get(url)
		check(t, err)
		body, err := io.ReadAll(response.Body)
		check(t, cmp.Or(err, response.Body.Close()))
		if response.StatusCode != http.StatusOK {
			t.Fatalf("%s: %s: %s", url, response.Status, body)
		}
		names = append(names, resourceName.FindAllString(string(body), -1)...)
	}
	slices.Sort(names)
	return names
}

var resourceName = regexp.MustCompile(`"(selfLink|email)": *"[^"]+"`)
