//go:build e2e

package e2e

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

const (
	pki      = "/etc/kubernetes/pki/"
	etcdCurl = "curl -fsS -m 10 --cacert " + pki + "etcd/ca.crt "
)

func withCert(name string) string { return fmt.Sprintf("--cert %[1]s.crt --key %[1]s.key ", pki+name) }

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func secretsAreEncrypted(t *testing.T, c *cluster) {
	raw := func(key string) string {
		answer := decode[struct{ KVs []struct{ Value []byte } }](t, c.ssh(t, "master-2", etcdCurl+withCert("apiserver-etcd-client")+
			fmt.Sprintf(`https://127.0.0.1:2379/v3/kv/range -d '{"key": %q}'`, encode(key))).ok(t))
		if len(answer.KVs) != 1 {
			t.Fatalf("etcd has no %s", key)
		}
		return string(answer.KVs[0].Value)
	}
	value := rand.Text()
	c.kubectl(t, "create", "configmap", "plain", "--from-literal=key="+value).ok(t)
	c.kubectl(t, "create", "secret", "generic", "hidden", "--from-literal=key="+value).ok(t)

	// The ConfigMap shows that this way of looking finds what is there.
	wantText(t, raw("/registry/configmaps/default/plain"), value)
	if stored := raw("/registry/secrets/default/hidden"); !strings.HasPrefix(stored, "k8s:enc:") || strings.Contains(stored, value) || strings.Contains(stored, encode(value)) {
		t.Errorf("the Secret is readable in etcd: %q", stored)
	}
	for _, h := range c.hosts(t, "master") {
		wantText(t, c.kubectl(t, "--context", c.name+"-"+h.name, "get", "secret", "hidden", "-o", "jsonpath={.data.key}").ok(t), encode(value))
	}
}

func strangersAreRefused(t *testing.T, c *cluster) {
	master := c.host(t, "master-1")
	for _, m := range c.machines(t) {
		code := master.sh(t, "curl -sS -m 10 -o /dev/null -w '%{http_code}' --cacert "+pki+"ca.crt https://"+m.Address+":10250/pods").ok(t)
		if code != "401" {
			t.Errorf("the kubelet of %s answers an anonymous request with %s, want 401", m.Name, code)
		}
	}

	const version = "https://127.0.0.1:2379/version"
	master.sh(t, etcdCurl+withCert("apiserver-etcd-client")+version).ok(t)
	for who, flags := range map[string]string{"no certificate": "", "a certificate of the cluster's CA": withCert("apiserver-kubelet-client")} {
		if master.sh(t, etcdCurl+flags+version).code == 0 {
			t.Errorf("etcd answers a client with %s", who)
		}
	}

	asNode := func(args ...string) result {
		return c.kubectl(t, append([]string{"--as=system:node:compute-1", "--as-group=system:nodes", "--as-group=system:authenticated"}, args...)...)
	}
	asNode("get", "node", "compute-1").ok(t)
	asNode("get", "secrets", "--all-namespaces").fails(t, "forbidden")
	asNode("label", "node", "compute-1", "node-restriction.kubernetes.io/trusted=yes").fails(t, "not allowed to modify labels")
}

type keyPair struct{ Cert, Key string }

type keys struct{ CA, EtcdCA, FrontProxyCA keyPair }

func storedKeys(t *testing.T, h host) keys {
	t.Helper()
	k := decode[struct{ Keys keys }](t, h.sh(t, "cat "+recordFile).ok(t)).Keys
	for _, pair := range []keyPair{k.CA, k.EtcdCA, k.FrontProxyCA} {
		if !strings.Contains(pair.Key, "PRIVATE KEY") {
			t.Fatalf("the record on %s lacks a CA's key", h.name)
		}
	}
	return k
}

func keysStayPut(t *testing.T, c *cluster) {
	// Each CA's key is sought as a line of PEM, and as a kubeconfig would have it.
	k, search := storedKeys(t, c.host(t, "master-1")), "grep -rlF"
	for _, pair := range []keyPair{k.CA, k.EtcdCA, k.FrontProxyCA} {
		search += " -e " + quote(strings.Split(pair.Key, "\n")[1]) + " -e " + quote(encode(pair.Key))
	}
	if r := here(t, search+" "+quote(c.stateDir)+" "+quote(c.dir)); r.code != 1 {
		t.Errorf("a CA's key is on the operator's machine:\n%s%s", r.stdout, r.stderr)
	}

	const folders = " /etc /var/lib/slipway $(ls -d /var/lib/kubelet/pki 2>/dev/null)"
	for _, h := range c.hosts(t) {
		modes := h.sh(t, "grep -rlE 'PRIVATE KEY-----|client-key-data|secretbox'"+folders+" | xargs stat -c '%a %U %n'").ok(t)
		for line := range strings.Lines(modes) {
			if !strings.HasPrefix(line, "600 root ") {
				t.Errorf("%s: a key is not for root alone: %s", h.name, line)
			}
		}

		master := strings.HasPrefix(h.name, "master-")
		if r := h.sh(t, search+folders); r.code > 1 || (r.code == 0) != master {
			t.Errorf("%s: the files with a CA's key are %q %s", h.name, r.stdout, r.stderr)
		}
		for _, path := range []string{pki + "sa.key", pki + "apiserver-etcd-client.key", "/etc/kubernetes/encryption.yaml", "/etc/kubernetes/admin.conf"} {
			if has := h.has(t, path); has != master {
				t.Errorf("%s has %s: %t", h.name, path, has)
			}
		}
		if strings.HasPrefix(h.name, "compute-") && h.has(t, pki+"etcd") {
			t.Errorf("%s has etcd's certificates", h.name)
		}
	}
}

// wantOneCA checks that every copy of the record has these keys, and that every node trusts them.
func wantOneCA(t *testing.T, c *cluster, want keys) {
	t.Helper()
	for _, h := range c.hosts(t, "master") {
		if storedKeys(t, h) != want {
			t.Errorf("%s keeps other CAs", h.name)
		}
	}
	for _, h := range c.hosts(t, "master", "compute") {
		if h.sh(t, "cat "+pki+"ca.crt").ok(t) != strings.TrimSpace(want.CA.Cert) {
			t.Errorf("%s trusts another CA", h.name)
		}
	}
}
