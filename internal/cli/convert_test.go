package cli

import (
	"io"
	"os"
	"strings"
	"testing"
)

func saveFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

const ownHosts = "[masters]\nm.example.com\n[nodes]\nn[1:2].example.com\n[all:vars]\nansible_user=ops\nansible_become_pass=hunter2\ncolour=red\n"

func TestAnInventoryStandsInForASpec(t *testing.T) {
	inEmptyFolder(t)
	saveFile(t, "hosts", ownHosts)
	saveFile(t, "cluster.yaml", "not read unless it is named")
	saveFile(t, "over.yaml", "ssh: {user: admin}")
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"convert hosts --name shop", 0, "name: shop"},
		{"convert absent", 1, "absent"},
		{"config show -i hosts", 0, "user: ops"},
		{"config show -f over.yaml -i hosts", 0, "user: admin"},
		{"config show -i hosts -f over.yaml --set ssh.user=root", 0, "user: root"},
		{"list -i hosts", 0, "n2.example.com"},
		{"inventory -i hosts --host n1.example.com", 0, `"colour": "red"`},
		{"inventory -i hosts --host n9", 1, "no host"},
		{"inventory -i hosts -f over.yaml --list", 0, `"pool_worker"`},
		{"inventory -i hosts", 1, "list"},
	} {
		got := slipway(t, c.code, c.line)
		if raw := strings.HasPrefix(c.line, "inventory -i hosts --host"); !strings.Contains(got, c.want) || !raw && strings.Contains(got, "hunter2") {
			t.Errorf("slipway %s: want %q and no secret in:\n%s", c.line, c.want, got)
		}
	}
}

func TestConvertListsWhatItLeavesOut(t *testing.T) {
	inEmptyFolder(t)
	saveFile(t, "hosts", ownHosts+"[masters]\nsecond.example.com\n")
	var stdout, stderr strings.Builder
	code := Run(t.Context(), []string{"convert", "hosts"}, Streams{Out: &stdout, Err: &stderr})
	for _, want := range []string{"hosts:8: colour: not mapped", "export it as SLIPWAY_SUDO_PASSWORD", "2 hosts have the role"} {
		if !strings.Contains(stderr.String(), want) {
			t.Errorf("no %q in:\n%s", want, &stderr)
		}
	}
	if code != 1 || !strings.Contains(stdout.String(), "second.example.com") {
		t.Errorf("exit %d with:\n%s", code, &stdout)
	}
}

func TestAnInventorysSecretStaysInMemory(t *testing.T) {
	inEmptyFolder(t)
	saveFile(t, "hosts", ownHosts)
	a := &app{Streams: Streams{Err: io.Discard}, inventories: []string{"hosts"}}
	config := must(a.load())
	if got := must(config.ReadSecrets(a.getenv)).Get(config.SSH.SudoPassword); got != "hunter2" || os.Getenv("SLIPWAY_SUDO_PASSWORD") != "" {
		t.Errorf("the password is %q, or is in the environment", got)
	}
}
