//go:build e2e

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestFaults(t *testing.T) {
	const password = "hunter2-of-the/proxy"
	t.Setenv("PROXY_PASSWORD", password)
	c := newSite(t).cluster(t, "faults", localSpec(1, 1)+
		"osFamilies: {debian: {settings: {logLevel: 4, proxy: {https: 'http://127.0.0.1:9', user: me, password: {fromEnv: PROXY_PASSWORD}}}}}\n")
	c.up(t)
	h := c.host(t, "compute-1")

	c.step(t, "full disk", func(t *testing.T, c *cluster) {
		h.sh(t, `mkdir /mnt/small; mount -t tmpfs -o size=1m none /mnt/small; cp -a /etc/kubernetes/. /mnt/small; mount --bind /mnt/small /etc/kubernetes
			cat /dev/zero >/etc/kubernetes/filler || true; echo '# mine' >>/etc/kubernetes/flannel.json`).ok(t)
		c.slipway(t, "up", "--yes").fails(t, "compute-1", "the disk is full")
		h.sh(t, "systemctl is-active kubelet flanneld; rm /etc/kubernetes/filler").ok(t)
		c.up(t, "--yes")
		c.wantEmptyPlan(t)
		h.sh(t, "! ls /etc/kubernetes/*.slipway-*").ok(t)
	})
	c.step(t, "connection cut under a script", func(t *testing.T, c *cluster) {
		c.configure(t, "hosts: {compute-1: {settings: {kubelet: {maxPods: 50}}}}")
		held := h.gate(t, "mv", "*config.yaml*", beforeItRuns)
		run := c.start(t, "up", "--yes")
		held.await(t, run, 1)
		h.sh(t, "pkill -KILL sshd-session").ok(t)
		run.wait().fails(t, "compute-1", "connection lost", "run the command again")
		// The next run wants something else, and must not be overtaken by that script.
		c.configure(t, "hosts: {compute-1: {settings: {kubelet: {maxPods: 60}}}}")
		next := h.gate(t, "flock", "8", `echo >>"$gate/held"`)
		run = c.start(t, "up", "--yes")
		next.await(t, run, 1)
		held.open(t)
		run.wait().ok(t)
		h.sh(t, "grep 'maxPods: 60' /var/lib/kubelet/config.yaml").ok(t)
		c.wantEmptyPlan(t)
	})
	c.step(t, "a pinned runc", func(t *testing.T, c *cluster) {
		files := map[string]string{"9.0.0": "#!/bin/sh\nexit 1\n", "9.0.1": here(t, `cat "$(command -v runc)"`).stdout}
		mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, files[strings.TrimPrefix(filepath.Base(filepath.Dir(r.URL.Path)), "v")])
		}))
		defer mirror.Close()
		pin := func(version, content string) {
			c.configure(t, fmt.Sprintf("mirrors: {'https://github.com': %q}\ncomponents: {runc: {version: %s, sha256: '%x'}}", mirror.URL, version, sha256.Sum256([]byte(content))))
		}
		pin("9.0.1", "another")
		c.slipway(t, "up", "--yes").fails(t, "getting runc")
		pin("9.0.0", files["9.0.0"])
		c.slipway(t, "up", "--yes").fails(t, "containerd", "its last good files are back")
		c.slipway(t, "exec", "--all", "--", "/opt/slipway/bin/runc --version").ok(t)
		pin("9.0.1", files["9.0.1"])
		c.up(t, "--yes")
		wantText(t, h.sh(t, "readlink /opt/slipway/bin/runc").ok(t)+c.slipway(t, "status", "--deep").ok(t), "/runc/9.0.1-", "All is well")
		c.configure(t, "")
		c.up(t, "--yes")
		wantNoText(t, h.sh(t, "ls /opt/slipway/runc").ok(t), "9.0.")
	})
	c.step(t, "no secret shows", func(t *testing.T, c *cluster) { noSecretShows(t, c, password) })
}

func noSecretShows(t *testing.T, c *cluster, password string) {
	h, token := c.host(t, "master-1"), c.kubectl(t, "create", "token", "default").ok(t)
	stored := decode[struct {
		Keys struct {
			Seed       string
			Encryption []struct{ Secret string }
		}
	}](t, h.sh(t, "cat "+recordFile).ok(t)).Keys
	secrets := []string{password, encode(password), strings.ReplaceAll(password, "/", "%2F"), token, stored.Seed, stored.Encryption[0].Secret}
	for _, h := range c.hosts(t) {
		secrets = append(secrets, strings.Fields(h.sh(t, `grep -rh -A1 'BEGIN.*PRIVATE KEY' /etc/kubernetes /var/lib/kubelet/pki | grep -v -e ---- -e '^--$'
			sed -n 's/.*client-key-data"*: *"*\([^"]*\).*/\1/p' /etc/kubernetes/*.conf`).ok(t))...)
	}
	// A careless program logs some of them, and every file with a key differs from what it should be.
	h.sh(t, "systemd-run --wait --unit careless -p LogExtraFields=OBJECT_SYSTEMD_UNIT=kubelet.service sh -c "+quote("cat /etc/kubernetes/pki/sa.key /etc/kubernetes/encryption.yaml /etc/kubernetes/*proxy.env; echo "+token+"; sleep 1")).ok(t)
	h.sh(t, "for file in /etc/kubernetes/*.conf /etc/kubernetes/*.yaml /etc/kubernetes/*.env /etc/kubernetes/pki/*.key; do echo '#' >>$file; done").ok(t)

	var shown strings.Builder
	for _, args := range [][]string{{"support-bundle", "bundle.tgz"}, {"plan", "--out", "plan.json"}, {"plan", "-o", "json"}, {"up", "--yes"}, {"history"}, {"status"}, {"certs"}} {
		r := c.slipway(t, args...)
		shown.WriteString(r.ok(t) + r.stderr)
	}
	bundle := here(t, "cd "+c.dir+"; tar -tzf bundle.tgz; tar -xzOf bundle.tgz; cat plan.json").ok(t)
	wantText(t, bundle, "hosts/compute-1/journals/kubelet.service.log", "hosts/master-1/facts.json", "status.json", "https_proxy=\"http://me:(secret)@")
	for _, secret := range secrets {
		if strings.Contains(shown.String()+bundle, secret) {
			t.Errorf("a secret shows: %.12s…", secret)
		}
	}
	if len(secrets) < 25 {
		t.Errorf("only %d secrets were sought", len(secrets))
	}
}
