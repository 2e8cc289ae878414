//go:build e2e

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TestManyNodes gives a real API server 1,000 Nodes that have no hosts. It logs what plan and status then cost,
// and reads in the server's audit log that they ask for every list a page at a time.
func TestManyNodes(t *testing.T) {
	c := newSite(t).cluster(t, "many", localSpec(1, 0)+"api: {auditLog: true}\n")
	c.up(t)
	// Without this controller, the Nodes stay as they are written although no kubelet renews them.
	c.configure(t, "settings: {controllerManager: {flags: {controllers: '*,-node-lifecycle-controller'}}}")
	c.up(t, "--yes")
	sizes := []int{0, 250, 500, 1000}
	memory := map[string][]int64{}
	for i, size := range sizes {
		c.simulateNodes(t, sizes[max(0, i-1)], size)
		settle(t)
		for _, name := range []string{"plan", "status"} {
			took, peak := c.cost(t, name)
			memory[name] = append(memory[name], peak)
			t.Logf("%s with %d more Nodes: %.2f s, %d MB", name, size, took.Seconds(), peak>>20)
		}
	}
	for name, peaks := range memory {
		// Four times the Nodes would take 16 times the memory if it grew with their square.
		const slack = 32 << 20
		if quarter, whole := peaks[1]-peaks[0], peaks[3]-peaks[0]; whole > 6*quarter+slack {
			t.Errorf("%s takes %d MB for 250 Nodes, and %d MB for 1,000", name, quarter>>20, whole>>20)
		}
	}

	laterPages := 0
	const slipwaysLists = `sudo grep '"verb":"list".*"userAgent":"slipway"' /var/log/kubernetes/audit.log`
	for line := range strings.Lines(c.ssh(t, "master-1", slipwaysLists).ok(t)) {
		request, err := url.Parse(decode[struct{ RequestURI string }](t, line).RequestURI)
		check(t, err)
		if !request.Query().Has("limit") {
			t.Errorf("%s asks for a whole list at once", request)
		}
		if request.Path == "/api/v1/nodes" && request.Query().Has("continue") {
			laterPages++
		}
	}
	// With the real one there are 501 and 1,001 Nodes, which is one and two further pages of 500.
	if want := (1 + 2) * len(memory) * costRuns; laterPages != want {
		t.Errorf("%d further pages of Nodes were read, want %d", laterPages, want)
	}
}

const costRuns = 3

// cost returns the median time and the median peak of memory of a command, which must succeed.
func (c *cluster) cost(t *testing.T, args ...string) (time.Duration, int64) {
	var times []time.Duration
	var peaks []int64
	for range costRuns {
		began := time.Now()
		p := c.start(t, args...)
		p.wait().ok(t)
		times = append(times, time.Since(began))
		peaks = append(peaks, p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10)
	}
	slices.Sort(times)
	slices.Sort(peaks)
	return times[costRuns/2], peaks[costRuns/2]
}

// simulateNodes makes copies of the real Node, each with the 50 images that a busy kubelet reports.
func (c *cluster) simulateNodes(t *testing.T, from, to int) {
	client, server := c.apiClient(t, 0)
	model := decode[corev1.Node](t, c.kubectl(t, "get", "node", "master-1", "-o", "json").ok(t))
	model.Status.Images, model.Status.Addresses = nil, nil
	for i := range 50 {
		image := fmt.Sprintf("slipway.invalid/team/application-%d", i)
		names := []string{fmt.Sprintf("%s@sha256:%064d", image, i), image + ":v1.0.0"}
		model.Status.Images = append(model.Status.Images, corev1.ContainerImage{Names: names, SizeBytes: 1 << 26})
	}
	var group errgroup.Group
	group.SetLimit(8)
	for i := from; i < to; i++ {
		node := model
		node.ObjectMeta = metav1.ObjectMeta{Name: fmt.Sprint("simulated-", i), Labels: model.Labels}
		node.Spec = corev1.NodeSpec{Unschedulable: true}
		group.Go(func() error { return post(client, server+"/api/v1/nodes", node) })
	}
	check(t, group.Wait())
}

func post(client *http.Client, address string, object any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	response, err := client.Post(address, "application/json", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusCreated {
		return fmt.Errorf("%s answers %s", address, response.Status)
	}
	return nil
}
