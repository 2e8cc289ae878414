//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

// TestOperationsTrouble causes each trouble that `status` explains.
func TestOperationsTrouble(t *testing.T) {
	c := newSite(t).cluster(t, "trouble", localSpec(3, 1)+
		"hostTools: true\nsettings: {etcd: {flags: {quota-backend-bytes: 33554432}}}\n")
	if !c.step(t, "up", func(t *testing.T, c *cluster) {
		c.up(t)
		c.healthyNow(t)
	}) {
		return
	}
	c.step(t, "etcd fills up", etcdFillsUp)
	c.step(t, "a clock is wrong", func(t *testing.T, c *cluster) {
		// The kernel is shared, so only what the host says of its clock can be wrong.
		h := c.host(t, "compute-1")
		const fastDate = `#!/bin/sh\nexec /usr/bin/date -d "+5 min" "$@"\n`
		h.sh(t, "printf '"+fastDate+"' | install /dev/stdin /usr/local/bin/date").ok(t)
		defer func() { h.sh(t, "rm /usr/local/bin/date").ok(t) }()
		c.wantProblem(t, "compute-1: its clock is ", "ahead of this machine's", "timedatectl set-ntp true")
	})
	c.step(t, "a unit keeps exiting", func(t *testing.T, c *cluster) {
		c.host(t, "compute-1").sh(t, `sed -i 's/--proxy-mode=/--no-such-flag=/' /etc/systemd/system/kube-proxy.service
			systemctl daemon-reload; systemctl restart kube-proxy`).ok(t)
		c.wantProblem(t, "kube-proxy keeps exiting", "unknown flag: --no-such-flag",
			"`slipway logs compute-1 kube-proxy`")
		wantText(t, c.up(t, "--yes").stderr, "make it under settings.kubeProxy.flags")
	})
	c.step(t, "a node is not Ready", func(t *testing.T, c *cluster) {
		c.host(t, "compute-1").sh(t, "rm /etc/cni/net.d/10-slipway.conflist").ok(t)
		c.wantProblem(t, "compute-1: not Ready", "cni plugin not initialized", "`slipway logs compute-1 kubelet`")
		c.up(t, "--yes")
	})
	c.step(t, "a certificate nears its end", func(t *testing.T, c *cluster) {
		h, file := c.host(t, "master-2"), pki+"scheduler.crt"
		short := endAt(t, time.Now().Add(72*time.Hour), h.sh(t, "cat "+file).ok(t), storedKeys(t, h))
		h.sh(t, "printf '%s\\n' "+quote(short)+" >"+file).ok(t)
		c.wantProblem(t, "master-2: "+file+" expires on", "`slipway up` renews it")
		c.up(t, "--yes")
		c.healthy(t)
	})
	c.step(t, "a disk is full", func(t *testing.T, c *cluster) {
		h := c.host(t, "compute-1")
		h.sh(t, `mount -t tmpfs -o size=140m none /var/lib/containerd`).ok(t)
		defer func() { h.sh(t, "umount -l /var/lib/containerd").ok(t) }()
		c.healthyNow(t)
		h.sh(t, "! cat /dev/zero >/var/lib/containerd/filler").ok(t)
		c.wantProblem(t, "compute-1: the disk at /var/lib/containerd is full", "du -xhd2 /var/lib/containerd")
	})
	c.step(t, "etcd's disk is slow", slowEtcdDisk)
}

// wantProblem waits until one of the problems in `status` has all the parts.
func (c *cluster) wantProblem(t *testing.T, parts ...string) {
	t.Helper()
	hasAll := func(problem string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(problem, part) })
	}
	eventually(t, time.Minute, fmt.Sprintf("status says %q", parts), func() error {
		r := c.slipway(t, "status", "-o", "json")
		if problems := decode[status](t, r.stdout).Problems; r.code != 1 || !slices.ContainsFunc(problems, hasAll) {
			return fmt.Errorf("it exits with %d, and says %q", r.code, problems)
		}
		return nil
	})
}

type etcdMember struct {
	Host   string
	Leader bool
	Size   int64
	Alarms []string
}

// etcdMembers returns them with the leader last.
func (c *cluster) etcdMembers(t *testing.T) (members []etcdMember) {
	t.Helper()
	all := decode[struct{ Members []etcdMember }](t, c.slipway(t, "etcd", "status", "-o", "json").stdout).Members
	leader := slices.IndexFunc(all, func(m etcdMember) bool { return m.Leader })
	if len(all) != 3 || leader < 0 {
		t.Fatalf("the members are %+v", all)
	}
	return slices.Concat(all[:leader], all[leader+1:], all[leader:leader+1])
}

func etcdFillsUp(t *testing.T, c *cluster) {
	write := func() result { return c.ssh(t, "master-1", "head -c 1000000 /dev/urandom | etcdctl put filler") }
	for c.etcdMembers(t)[0].Size < 26<<20 {
		write().ok(t)
	}
	c.wantProblem(t, "% of its quota of 32 MiB", "`slipway etcd defrag`")
	eventually(t, time.Minute, "etcd is full", func() error {
		if r := write(); !strings.Contains(r.stderr, "database space exceeded") {
			return fmt.Errorf("it answers %s%s", r.stdout, r.stderr)
		}
		return nil
	})
	c.kubectl(t, "create", "configmap", "after").fails(t, "database space exceeded")
	c.wantProblem(t, "NOSPACE", "takes no writes", "`slipway etcd defrag`")

	members := c.etcdMembers(t)
	c.slipway(t, "etcd", "defrag").fails(t, "--yes")
	r := c.slipway(t, "etcd", "defrag", "--yes")
	r.ok(t)
	wantInOrder(t, r.stderr, "compact etcd: done", members[0].Host+": defragment etcd: done",
		members[1].Host+": defragment etcd: done", members[2].Host+": defragment etcd: done", "NOSPACE alarm: done")
	c.kubectl(t, "create", "configmap", "after").ok(t)
	for _, m := range c.etcdMembers(t) {
		if m.Size > 10<<20 || len(m.Alarms) > 0 {
			t.Errorf("afterwards: %+v", m)
		}
	}
	if report := c.slipway(t, "etcd", "status", "-o", "json").ok(t); !strings.Contains(report, `"problems": []`) {
		t.Errorf("the report is %s", report)
	}
	c.healthy(t)
}

// slowEtcdDisk delays each of one follower's syncs.
func slowEtcdDisk(t *testing.T, c *cluster) {
	h := c.host(t, c.etcdMembers(t)[0].Host)
	// The host's own process IDs are not the machine's.
	pid := here(t, fmt.Sprintf("pgrep -x etcd --ns %d --nslist pid", h.state(t).PID)).ok(t)
	delay := command{args: []string{
		"strace", "-f", "-o", os.DevNull, "-p", pid,
		"-e", "trace=fdatasync", "-e", "inject=fdatasync:delay_exit=1100000",
	}}.start(t)
	c.wantProblem(t, h.name+": etcd's disk is slow", "a faster disk")
	delay.stop(t, os.Interrupt)
}
