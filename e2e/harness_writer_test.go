//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A writer is one long-lived client outside the cluster, which makes numbered ConfigMaps.
type writer struct {
	stop   func()
	client atomic.Pointer[http.Client]
	// acknowledged are the names that the API said it had stored, and gap the longest time between two.
	acknowledged []string
	gap          time.Duration
}

const writerRest = 200 * time.Millisecond

// connect makes the writer go on with the cluster's present kubeconfig.
func (w *writer) connect(t *testing.T, c *cluster) (host string) {
	t.Helper()
	client, host := c.apiClient(t, 2*time.Second)
	w.client.Store(client)
	return host
}

func (c *cluster) startWriter(t *testing.T, prefix string) *writer {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	w, done := new(writer), make(chan struct{})
	host := w.connect(t, c)
	w.stop = sync.OnceFunc(func() { cancel(); <-done })
	t.Cleanup(w.stop)
	go func() {
		defer close(done)
		for n, last := 0, time.Now(); ctx.Err() == nil; n++ {
			name, client := fmt.Sprintf("%s-%d", prefix, n), w.client.Load()
			response, err := client.Post(host+"/api/v1/namespaces/default/configmaps", "application/json",
				strings.NewReader(fmt.Sprintf(`{"metadata": {"name": %q}}`, name)))
			w.gap = max(w.gap, time.Since(last))
			if err != nil {
				client.CloseIdleConnections()
			} else if _ = response.Body.Close(); response.StatusCode == http.StatusCreated {
				w.acknowledged, last = append(w.acknowledged, name), time.Now()
			}
			time.Sleep(writerRest)
		}
	}()
	return w
}

// wantNoLoss stops the writer, and looks for all that it was told had been stored.
func (w *writer) wantNoLoss(t *testing.T, c *cluster) {
	t.Helper()
	w.stop()
	wantConfigMaps(t, c, w.acknowledged)
	t.Logf("%d acknowledged writes; the longest wait for one was %s", len(w.acknowledged), w.gap.Round(10*time.Millisecond))
}

func wantConfigMaps(t *testing.T, c *cluster, names []string) {
	t.Helper()
	if len(names) < 10 {
		t.Fatalf("only %d writes were acknowledged", len(names))
	}
	stored := c.kubectl(t, "get", "configmaps", "-o", "name").ok(t) + "\n"
	for _, name := range names {
		if !strings.Contains(stored, "configmap/"+name+"\n") {
			t.Errorf("ConfigMap %s was acknowledged, and is lost", name)
		}
	}
}
