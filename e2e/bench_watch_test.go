//go:build e2e

package e2e

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A watcher stops the clock for every side alike. It asks the API from outside the hosts.
type watcher struct {
	track
	admin *http.Client
}

// watch waits until all three API servers are ready.
func (k track) watch(t *testing.T) watcher {
	trusting := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
	anyone := &http.Client{Timeout: 5 * time.Second, Transport: trusting}
	first := k.servers["master-1"]
	adminFile := fmt.Sprintf("/proc/%d/root/etc/kubernetes/admin.conf", first.state(t).PID)
	for _, name := range benchHosts(benchMasters) {
		eventually(t, 3*time.Minute, "the API of "+name, func() error {
			_, err := k.fetch(anyone, name, "/readyz")
			return err
		})
	}
	writeFile(t, k.kubeconfig(), strings.ReplaceAll(readFile(t, adminFile), "127.0.0.1:6444", first.address+":6443"))
	admin, _ := k.apiClient(t, 0)
	return watcher{k, admin}
}

func (k track) fetch(client *http.Client, host, path string) ([]byte, error) {
	response, err := client.Get("https://" + k.servers[host].address + ":6443" + path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}

func (w watcher) get(path string, into any) error {
	body, err := w.fetch(w.admin, "master-1", path)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// awaitNodes waits until so many are Ready with a version of the kubelet, and take pods.
func (w watcher) awaitNodes(t *testing.T, count int, version string) {
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	eventually(t, 12*time.Minute, "the Nodes", func() error {
		w.mustNotHaveFailed(t)
		var list corev1.NodeList
		ready, err := 0, w.get("/api/v1/nodes", &list)
		for _, node := range list.Items {
			hasVersion := node.Status.NodeInfo.KubeletVersion == "v"+version
			if hasVersion && !node.Spec.Unschedulable && slices.ContainsFunc(node.Status.Conditions, isReady) {
				ready++
			}
		}
		if ready < count {
			return errors.Join(err, fmt.Errorf("%d are Ready", ready))
		}
		return nil
	})
}

// awaitPods waits until so many pods with a label are in a phase.
func (w watcher) awaitPods(t *testing.T, count int, label string, phase corev1.PodPhase) {
	eventually(t, 5*time.Minute, "the pods with "+label, func() error {
		w.mustNotHaveFailed(t)
		var list corev1.PodList
		query := "?labelSelector=" + label + "&fieldSelector=status.phase=" + string(phase)
		err := w.get("/api/v1/namespaces/default/pods"+query, &list)
		if len(list.Items) < count {
			return errors.Join(err, fmt.Errorf("%d are %s", len(list.Items), phase))
		}
		return nil
	})
}

// awaitService waits until a pod has resolved and reached a Service on another host.
func (w watcher) awaitService(t *testing.T) {
	w.awaitNodes(t, benchSize, w.capture.version)
	eventually(t, time.Minute, "pods are admitted", func() error {
		return w.get("/api/v1/namespaces/default/serviceaccounts/default", new(corev1.ServiceAccount))
	})
	w.applyTestdata(t, "probe.yaml")
	w.awaitPods(t, 1, "app=client", corev1.PodSucceeded)
}

// mustNotHaveFailed spares the wait for a side whose last run has ended with an error.
func (k track) mustNotHaveFailed(t *testing.T) {
	last := (*k.runs)[len(*k.runs)-1]
	select {
	case <-last.done:
		last.wait().ok(t)
	default:
	}
}
