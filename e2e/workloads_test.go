//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"
)

type pod struct{ name, node, address string }

func webPods(t *testing.T, c *cluster) []pod {
	t.Helper()
	var pods []pod
	for line := range strings.Lines(c.kubectl(t, "get", "pods", "-l", "app=web", "--no-headers",
		"-o", "custom-columns=:.metadata.name,:.spec.nodeName,:.status.podIP").ok(t)) {
		var p pod
		_, err := fmt.Sscan(line, &p.name, &p.node, &p.address)
		check(t, err)
		pods = append(pods, p)
	}
	return pods
}

func workloads(t *testing.T, c *cluster) {
	c.deployWeb(t, "compute-1", "compute-2")
	pods := webPods(t, c)
	if len(pods) != 2 || pods[0].node == pods[1].node {
		t.Fatalf("want a pod on each worker, have %v", pods)
	}
	for i, from := range pods {
		to := pods[1-i]
		// The Service picks a pod at random, so ask until the other host's answers.
		eventually(t, time.Minute, from.name+" reaches "+to.name+" by the Service's name", func() error {
			return c.inPod(t, from.name, "timeout 5 wget -qO- http://web.default.svc.cluster.local/name | grep -x "+to.name).err()
		})
		// 28 bytes are the IP and ICMP headers.
		c.inPod(t, from.name, "ping -c 1 -W 5 -s $(($(cat /sys/class/net/eth0/mtu) - 28)) "+to.address).ok(t)
		sent := c.inPod(t, to.name, "sha256sum </www/big").ok(t)
		if got := c.inPod(t, from.name, "timeout 30 wget -qO- http://"+to.address+":8080/big | sha256sum").ok(t); got != sent {
			t.Errorf("a large download from %s to %s did not arrive whole", to.node, from.node)
		}
		wantText(t, c.kubectl(t, "logs", from.name).ok(t), "serving as "+from.name)
	}

	forward := c.kubectlCommand("port-forward", "--address", "127.0.0.1", pods[0].name, ":8080").start(t)
	var address string
	eventually(t, 30*time.Second, "port-forward listens", func() error {
		forward.mustBeRunning(t)
		if address = regexp.MustCompile(`127\.0\.0\.1:\d+ `).FindString(forward.stdout.String()); address == "" {
			return errors.New("it has printed no address")
		}
		return nil
	})
	wantText(t, here(t, "timeout 20 busybox wget -qO- http://"+strings.TrimSpace(address)+"/name").ok(t), pods[0].name)
}
