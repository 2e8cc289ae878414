//go:build e2e

package e2e

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

// TestOperationsLoadBalancer reaches a Service, an HTTPRoute and an Ingress from outside the cluster.
func TestOperationsLoadBalancer(t *testing.T) {
	c := newSite(t).cluster(t, "metal", localSpec(1, 2))
	c.configure(t, "services:\n  loadBalancer: {}\n"+
		"  router: {subdomain: apps.test, flags: {entryPoints.web.transport.respondingTimeouts.readTimeout: 1h}}")
	c.up(t)
	c.wantEmptyPlan(t)
	c.healthyNow(t)
	c.importImage(t, "master-1")
	c.apply(t, readFile(t, "testdata/operations/balanced.yaml"))
	c.kubectl(t, "wait", "--for=condition=Ready", "--timeout=2m", "pod/shop").ok(t)

	const firstAddress = "jsonpath={.status.loadBalancer.ingress[0].ip}"
	c.kubectl(t, "wait", "--for="+firstAddress, "service/shop", "ingress/shop").ok(t)
	service := c.kubectl(t, "get", "service", "shop", "-o", firstAddress).ok(t)
	router := c.kubectl(t, "-n", "slipway-router", "get", "service", "router", "-o", firstAddress).ok(t)
	wantText(t, c.kubectl(t, "get", "ingress", "shop", "-o", firstAddress).ok(t), router)
	wantText(t, c.kubectl(t, "-n", "slipway-router", "get", "gateway", "router").ok(t), router, "True")

	client := &http.Client{Timeout: time.Second, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	reach := func() error {
		return errors.Join(
			wantPage(client, "http://"+service, "", "shop"),
			wantPage(client, "http://"+router, "route.apps.test", "shop"),
			wantPage(client, "https://"+router, "route.apps.test", "shop"),
			wantPage(client, "http://"+router, "ingress.apps.test", "shop"))
	}
	eventually(t, time.Minute, "all answer", reach)

	for _, name := range []string{"shop", "router"} {
		announcer := c.announcer(t, name)
		thaw, frozen := c.host(t, announcer).freeze(t), time.Now()
		// A frozen host's kernel would go on forwarding, which a dead one's does not.
		reconnect := c.host(t, announcer).cutOff(t)
		eventually(t, 15*time.Second, "all answer without "+announcer, reach)
		t.Logf("all answered %.1f s after %s, which announced %s, froze", time.Since(frozen).Seconds(), announcer, name)
		reconnect()
		thaw()
		c.healthy(t)
		eventually(t, time.Minute, "all answer with "+announcer, reach)
	}

	c.configure(t, "")
	c.up(t, "--yes")
	wantNoText(t, c.kubectl(t, "get", "deployments,daemonsets", "-A").ok(t), "speaker", "router")
	c.kubectl(t, "get", "httproute", "shop").ok(t)
	c.wantEmptyPlan(t)
}

// announcer returns the Node whose speaker answers for a Service.
func (c *cluster) announcer(t *testing.T, service string) (node string) {
	t.Helper()
	eventually(t, time.Minute, "one node announces "+service, func() error {
		node = c.kubectl(t, "-n", "metallb-system", "get", "servicel2statuses",
			"-l", "metallb.io/service-name="+service, "-o", "jsonpath={.items[*].status.node}").ok(t)
		if len(strings.Fields(node)) != 1 {
			return fmt.Errorf("%q do", node)
		}
		return nil
	})
	return node
}
