package cli

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/pki"
	"slipway/internal/record"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// adminKubeconfig is a new cluster's, named demo.
func adminKubeconfig() []byte {
	ca := must(pki.Load(must(pki.NewKeys(record.KeyPair{}, pki.ECDSAKey, time.Now())))).Cluster
	pair := must(ca.Issue(pki.Request{User: "me", Groups: []string{pki.AdminGroup}}, time.Now()))
	return ca.Kubeconfig("demo-admin", pair, pki.Context{Name: "demo", Host: "192.0.2.1", Port: 6443})
}

func TestMergeFollowsAClusterThatIsMadeAgain(t *testing.T) {
	file, second := filepath.Join(t.TempDir(), ".kube", "config"), adminKubeconfig()
	if err := errors.Join(mergeKubeconfig(file, adminKubeconfig()), mergeKubeconfig(file, second)); err != nil {
		t.Fatal(err)
	}
	if got := must(os.ReadFile(file)); !bytes.Equal(got, must(clientcmd.Write(*must(clientcmd.Load(second))))) || must(os.Stat(file)).Mode().Perm() != 0o600 {
		t.Errorf("it is not the new cluster's, or others can read it:\n%s", got)
	}
}

func TestMergeLeavesTheUsersLoginAlone(t *testing.T) {
	ours := adminKubeconfig()
	ca := must(clientcmd.Load(ours)).Clusters["demo"].CertificateAuthorityData
	for _, c := range []struct {
		user    string
		ca      []byte
		refusal string
	}{
		{"sso", ca, ""},
		{"demo-admin", ca, "a user demo-admin that Slipway did not write"},
		{"sso", []byte("another"), "another cluster named demo"},
	} {
		file := filepath.Join(t.TempDir(), "config")
		if err := clientcmd.WriteToFile(api.Config{
			CurrentContext: "work",
			Clusters:       map[string]*api.Cluster{"demo": {Server: "https://vpn.example.com", CertificateAuthorityData: c.ca}},
			AuthInfos:      map[string]*api.AuthInfo{c.user: {Token: "mine"}},
			Contexts:       map[string]*api.Context{"demo": {Cluster: "demo", AuthInfo: c.user}, "work": {Cluster: "demo", AuthInfo: c.user}},
		}, file); err != nil {
			t.Fatal(err)
		}
		// The second merge meets the first one's entries.
		err := errors.Join(mergeKubeconfig(file, ours), mergeKubeconfig(file, ours))
		if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("got %v, want %q", err, c.refusal)
		}
		got := must(clientcmd.LoadFromFile(file))
		if got.CurrentContext != "work" || got.Contexts["demo"].AuthInfo != c.user || got.AuthInfos[c.user].Token != "mine" || got.Clusters["demo"].Server != "https://vpn.example.com" {
			t.Errorf("the user's entries changed:\n%s", must(os.ReadFile(file)))
		}
	}
}
