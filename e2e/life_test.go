//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestUpgrade(t *testing.T) {
	for _, killed := range []bool{false, true} {
		t.Run(fmt.Sprintf("killed=%t", killed), func(t *testing.T) { upgrade(t, killed) })
	}
}

func upgrade(t *testing.T, killed bool) {
	const beta = "\nsettings: {apiServer: {flags: {runtime-config: admissionregistration.k8s.io/v1beta1=true}}}"
	c := newSite(t).cluster(t, "upgrade", localSpec(3, 2))
	c.configure(t, `kubernetes: {version: "1.33"}`+beta)
	c.up(t)
	c.deployTraffic(t)
	c.configure(t, `kubernetes: {version: "1.34"}`+beta)
	if !killed {
		c.kubectl(t, "get", "--raw", "/apis/admissionregistration.k8s.io/v1beta1/validatingadmissionpolicies").ok(t)
		plan := c.slipway(t, "plan").ok(t)
		wantText(t, plan, "no longer serves admissionregistration.k8s.io/v1beta1 validatingadmissionpolicies")
		wantInOrder(t, plan, "compute-2: send files", "take a backup", "master-1: restart kube-apiserver", "master-3: restart kube-apiserver", "compute-1: drain", "compute-2: drain")
		etcd := c.host(t, "master-2")
		etcd.sh(t, "systemctl stop etcd").ok(t)
		c.slipway(t, "up", "--yes").fails(t, "master-2: etcd is not healthy")
		etcd.sh(t, "systemctl start etcd").ok(t)
		c.healthy(t)
	}
	c.kubectl(t, "cordon", "master-3").ok(t)

	c.unnoticed(t, func(*writer) {
		if killed {
			// Once between two API servers, and once with a worker drained.
			for _, at := range [][2]string{{"master-2", "restart*kube-apiserver*"}, {"compute-1", "restart*kubelet*"}} {
				held := c.host(t, at[0]).gate(t, "systemctl", at[1], beforeItRuns)
				run := c.start(t, "up", "--yes")
				held.await(t, run, 1)
				run.stop(t, os.Kill)
				held.abandon(t)
			}
		}
		t.Log(c.up(t, "--yes").stdout)
	})
	for _, h := range c.healthy(t).Hosts {
		if !strings.HasPrefix(h.Version, "v1.34.") {
			t.Errorf("%s runs %s", h.Name, h.Version)
		}
	}
	if cordoned := c.kubectl(t, "get", "nodes", "--field-selector=spec.unschedulable=true", "-o", "name").ok(t); cordoned != "node/master-3" {
		t.Errorf("cordoned: %q", cordoned)
	}
	wantText(t, c.host(t, "master-1").sh(t, "tar -xzOf /var/backups/slipway/before-1.34.*.backup record.json").ok(t), `"kubernetes": "1.33.`)
	c.wantEmptyPlan(t)
	c.slipway(t, "plan", "--set", `kubernetes.version="1.33"`).fails(t, "moves only forward")
}

func wantInOrder(t *testing.T, text string, parts ...string) {
	t.Helper()
	rest := text
	for _, part := range parts {
		var found bool
		if _, rest, found = strings.Cut(rest, part); !found {
			t.Fatalf("no %q in its place in:\n%s", part, text)
		}
	}
}

func TestRotateAndReboot(t *testing.T) {
	c := newSite(t).cluster(t, "life", localSpec(3, 2))
	c.up(t)
	c.deployTraffic(t)
	c.step(t, "CA", rotateCA)
	c.step(t, "service-account key", rotateServiceAccountKey)
	c.step(t, "reboot", func(t *testing.T, c *cluster) {
		before := c.snapshot(t)
		c.unnoticed(t, func(*writer) { t.Log(c.slipway(t, "reboot", "--yes").ok(t)) })
		after := c.snapshot(t)
		for _, h := range c.hosts(t) {
			if unit := h.name + ": containerd"; before[unit] == after[unit] {
				t.Errorf("%s has not rebooted", h.name)
			}
		}
		c.healthy(t)
		c.wantEmptyPlan(t)
	})
}

func rotateCA(t *testing.T, c *cluster) {
	old, oldKeys := c.withKubeconfig(t, readFile(t, c.kubeconfig())), storedKeys(t, c.host(t, "master-1"))
	c.kubectl(t, "run", "bare", "--image=slipway.invalid/busybox:test", "--image-pull-policy=Never", "--command", "--", "sleep", "9999").ok(t)
	c.unnoticed(t, func(outside *writer) {
		c.slipway(t, "certs", "rotate-ca", "--yes").fails(t, "default/bare", "nothing would put them back")
		if storedKeys(t, c.host(t, "master-1")) != oldKeys {
			t.Error("the new CAs sign, although a pod from before remains")
		}
		old.wantReady(t, 5)
		writeFile(t, c.kubeconfig(), c.slipway(t, "kubeconfig").ok(t))
		outside.connect(t, c)
		c.kubectl(t, "delete", "pod", "bare", "--now").ok(t)

		held := c.host(t, "master-2").gate(t, "systemctl", "restart*kube-apiserver*", beforeItRuns)
		run := c.start(t, "certs", "rotate-ca", "--yes")
		held.await(t, run, 1)
		run.stop(t, os.Kill)
		held.abandon(t)
		c.slipway(t, "certs", "rotate-ca", "--yes").ok(t)
	})
	now := storedKeys(t, c.host(t, "master-1"))
	if now.CA == oldKeys.CA || now.EtcdCA == oldKeys.EtcdCA || now.FrontProxyCA == oldKeys.FrontProxyCA {
		t.Error("a CA is still the old one")
	}
	wantOneCA(t, c, now)
	old.kubectl(t, "--insecure-skip-tls-verify", "get", "nodes").fails(t)
	wantNoText(t, c.kubectl(t, "-n", "kube-system", "get", "configmap", "extension-apiserver-authentication", "-o", "yaml").ok(t), strings.Split(oldKeys.CA.Cert, "\n")[4])
	c.kubectl(t, "logs", "deployment/client").ok(t)
	c.healthy(t)
	c.wantEmptyPlan(t)
}

// rotateServiceAccountKey has a pod that uses its token all the while, and an API that logs each token it refuses.
func rotateServiceAccountKey(t *testing.T, c *cluster) {
	c.apply(t, `{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: lasting, annotations: {kubernetes.io/service-account.name: default}}}`)
	c.kubectl(t, "wait", "secret/lasting", "--for=jsonpath={.data.token}").ok(t)
	whoAmI := func(token string) result {
		server := "--server=" + c.healthy(t).Endpoint
		bearer := c.withKubeconfig(t, "")
		return bearer.kubectl(t, server, "--insecure-skip-tls-verify", "--token", token, "auth", "whoami")
	}
	old, since := c.kubectl(t, "create", "token", "default").ok(t), time.Now().Unix()
	whoAmI(old).ok(t)
	c.unnoticed(t, func(*writer) { t.Log(c.slipway(t, "certs", "rotate", "service-account-key", "--yes").ok(t)) })
	for _, h := range c.hosts(t, "master") {
		journal := fmt.Sprintf("journalctl -u kube-apiserver --since @%d | grep 'invalid bearer token' || true", since)
		if refused := h.sh(t, journal).ok(t); refused != "" {
			t.Errorf("%s has refused tokens:\n%s", h.name, lastLines(refused))
		}
	}
	whoAmI(old).fails(t)
	const decoded = "go-template={{.data.token | base64decode}}"
	whoAmI(c.kubectl(t, "get", "secret", "lasting", "-o", decoded).ok(t)).ok(t)
	c.wantEmptyPlan(t)
}

// withKubeconfig is the same cluster, as kubectl sees it through another kubeconfig.
func (c *cluster) withKubeconfig(t *testing.T, content string) *cluster {
	other := *c
	other.dir = t.TempDir()
	writeFile(t, other.kubeconfig(), content)
	return &other
}

func TestCertificates(t *testing.T) {
	c := newSite(t).cluster(t, "certs", localSpec(1, 1))
	here(t, "cd "+c.dir+`; new='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 900'
		openssl req -x509 $new -subj /CN=root -keyout root.key -out root.crt
		openssl req -x509 $new -subj /CN=own -CA root.crt -CAkey root.key -keyout own.key -out own.crt
		openssl req -x509 $new -subj /CN=intruder/O=system:masters -CA root.crt -CAkey root.key -addext basicConstraints=CA:FALSE -keyout other.key -out other.crt
		cat own.crt root.crt >chain.crt`).ok(t)
	c.configure(t, "ca: {certificate: {fromFile: chain.crt}, key: {fromFile: own.key}}")
	c.up(t)

	c.step(t, "own CA", func(t *testing.T, c *cluster) {
		curl := "cd " + c.dir + "; curl -sS -o /dev/null -w '%{http_code}' --cacert chain.crt --cert other.crt --key other.key " + c.healthy(t).Endpoint + "/api"
		if code := here(t, curl).ok(t); code != "401" {
			t.Errorf("another certificate of the root's gets %s", code)
		}
	})
	c.step(t, "colleague", func(t *testing.T, c *cluster) {
		content := c.slipway(t, "kubeconfig", "--user", "carol", "--group", "dev", "--group", "qa", "--ttl", "4s").ok(t)
		carol := c.withKubeconfig(t, content)
		wantText(t, content+carol.kubectl(t, "auth", "whoami").ok(t), `# For "carol"`, "dev", "qa")
		carol.kubectl(t, "get", "secrets").fails(t, "forbidden")
		time.Sleep(5 * time.Second)
		carol.kubectl(t, "auth", "whoami").fails(t)
	})
	c.step(t, "another name", func(t *testing.T, c *cluster) {
		c.edit(t, "ca: {", "api: {extraNames: [api.example.test]}\nca: {")
		c.up(t, "--yes")
		c.kubectl(t, "--tls-server-name=api.example.test", "get", "nodes").ok(t)
	})
	c.step(t, "encryption key", func(t *testing.T, c *cluster) {
		c.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=k=value").ok(t)
		c.slipway(t, "certs", "rotate-encryption-key", "--yes").ok(t)
		config := c.host(t, "master-1").sh(t, "cat /etc/kubernetes/encryption.yaml").ok(t)
		wantText(t, config+c.kubectl(t, "get", "secret", "kept", "-o", "yaml").ok(t), "key2", encode("value"))
		wantNoText(t, config, "key1")
	})
	c.step(t, "all expired", revivesExpired)
}

// revivesExpired signs every leaf again, with an end that has passed, and starts the hosts with those.
func revivesExpired(t *testing.T, c *cluster) {
	k := storedKeys(t, c.host(t, "master-1"))
	for _, h := range c.hosts(t) {
		for file := range strings.FieldsSeq(h.sh(t, "find /etc/kubernetes /var/lib/kubelet/pki -type f").ok(t)) {
			if was := h.sh(t, "cat "+file).ok(t); expire(t, was, k) != was {
				h.sh(t, "printf '%s\\n' "+quote(expire(t, was, k))+" >"+file).ok(t)
			}
		}
		h.sh(t, "systemctl restart --no-block 'kube*' 'etcd*' 'flanneld*'").ok(t)
	}
	first := decode[[]struct{ Expires time.Time }](t, c.slipway(t, "certs", "-o", "json").ok(t))[0]
	if c.kubectl(t, "get", "nodes", "--request-timeout=3s").code == 0 || first.Expires.After(time.Now()) {
		t.Fatalf("the cluster works, and its first certificate ends on %s", first.Expires)
	}
	c.up(t, "--yes")
	c.healthy(t)
	wantText(t, c.slipway(t, "status", "--deep").ok(t), "All is well")
}
