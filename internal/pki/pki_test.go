package pki

import (
	"crypto/x509"
	"strings"
	"testing"
	"time"

	"slipway/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestALeafIsGoodForItsPurposeOnly(t *testing.T) {
	now := time.Now()
	ca := must(Load(must(NewKeys(record.KeyPair{}, ECDSAKey, now))))
	server := must(ca.Cluster.Issue(Request{User: "api", Names: []string{"API.example.com", "192.0.2.1", ""}}, now))
	client := must(ca.Cluster.Issue(Request{User: "me"}, now))
	for _, c := range []struct {
		what, name string
		pair       record.KeyPair
		root       *Authority
		usage      x509.ExtKeyUsage
		after      time.Duration
		good       bool
	}{
		{"its name", "api.example.com", server, ca.Cluster, x509.ExtKeyUsageServerAuth, 0, true},
		{"its address, on a slow clock", "192.0.2.1", server, ca.Cluster, x509.ExtKeyUsageServerAuth, -30 * time.Minute, true},
		{"another name", "example.com", server, ca.Cluster, x509.ExtKeyUsageServerAuth, 0, false},
		{"a server as a client", "", server, ca.Cluster, x509.ExtKeyUsageClientAuth, 0, false},
		{"a client", "", client, ca.Cluster, x509.ExtKeyUsageClientAuth, 0, true},
		{"a client as a server", "", client, ca.Cluster, x509.ExtKeyUsageServerAuth, 0, false},
		{"an API client at etcd", "", client, ca.Etcd, x509.ExtKeyUsageClientAuth, 0, false},
		{"past its lifetime", "", client, ca.Cluster, x509.ExtKeyUsageClientAuth, LeafLifetime + time.Hour, false},
	} {
		_, err := must(parsePair(c.pair)).Leaf.Verify(x509.VerifyOptions{DNSName: c.name, Roots: c.root.Pool(), KeyUsages: []x509.ExtKeyUsage{c.usage}, CurrentTime: now.Add(c.after)})
		if (err == nil) != c.good {
			t.Errorf("%s: got %v", c.what, err)
		}
	}
}

func TestEnsureKeepsWhatIsGoodAndSaysWhyNot(t *testing.T) {
	now := time.Now()
	ca := must(Load(must(NewKeys(record.KeyPair{}, ECDSAKey, now))))
	req := Request{User: "api", Names: []string{"a.example.com", "192.0.2.1"}}
	have, foreign := must(ca.Cluster.Issue(req, now)), must(ca.Etcd.Issue(req, now))
	for _, c := range []struct {
		have  record.KeyPair
		req   Request
		after time.Duration
		why   string
	}{
		{have, req, LeafLifetime / 2, ""},
		{have, Request{User: "api", Names: []string{"192.0.2.1", "A.example.com", "192.0.2.1"}}, 0, ""},
		{record.KeyPair{Cert: "a note\n" + have.Cert, Key: have.Key + "\n"}, req, 0, ""},
		{record.KeyPair{}, req, 0, "missing or damaged"},
		{record.KeyPair{Cert: have.Cert, Key: foreign.Key}, req, 0, "missing or damaged"},
		{foreign, req, 0, "another CA"},
		{have, Request{User: "api", Groups: []string{"admins"}, Names: req.Names}, 0, "someone else"},
		{have, Request{User: "api", Names: []string{"b.example.com"}}, 0, "its names become b.example.com"},
		{have, req, LeafLifetime * 4 / 5, "expires"},
		{have, req, LeafLifetime * 2, "expires"},
	} {
		pair, why, err := ca.Cluster.Ensure(c.have, c.req, now.Add(c.after))
		if err != nil || !strings.Contains(why, c.why) || (pair == have) != (c.why == "") {
			t.Errorf("want %q: got %q, %v, kept: %t", c.why, why, err, pair == have)
		}
		if _, why, _ := ca.Cluster.Ensure(pair, c.req, now.Add(c.after)); why != "" {
			t.Errorf("want %q: the result is replaced again, since %s", c.why, why)
		}
	}
}

func TestAKubeconfigGivesItsCredentialsBack(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	ca := must(Load(must(NewKeys(record.KeyPair{}, ECDSAKey, now)))).Cluster
	pair := must(ca.Issue(Request{User: "me", Groups: []string{AdminGroup}}, now))
	file := ca.Kubeconfig("me", pair, Context{Name: "demo", Host: "2001:db8::1", Port: 6443})
	if KubeconfigPair(file) != pair || !Certificates(file)[0].NotAfter.Equal(now.Add(LeafLifetime)) || !strings.Contains(string(file), "https://[2001:db8::1]:6443") {
		t.Errorf("got:\n%s", file)
	}
	if KubeconfigPair([]byte("{")) != (record.KeyPair{}) || !IsAdmin([]byte(pair.Cert)) || IsAdmin([]byte(ca.Cert)) {
		t.Error("damage or a stranger is taken for an administrator")
	}
}

func TestDamagedKeysAreNotQuoted(t *testing.T) {
	keys := must(NewKeys(record.KeyPair{}, RSAKey, time.Now()))
	line := strings.Split(keys.CA.Key, "\n")[1]
	keys.CA.Key = keys.CA.Key[:120]
	if _, err := Load(keys); err == nil || strings.Contains(err.Error(), line) {
		t.Errorf("got %v", err)
	}
}
