package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

// inEmptyFolder keeps a test away from this machine's clusters.
func inEmptyFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"HOME", "SLIPWAY_STATE_DIR", "SLIPWAY_CACHE_DIR", "SLIPWAY_LOCAL_DIR"} {
		t.Setenv(name, t.TempDir())
	}
}

// slipway runs a command line, and checks its exit code and that a failure speaks on stderr alone.
func slipway(t *testing.T, code int, line string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	stdin, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stdin.Close() }()
	got := Run(t.Context(), strings.Fields(line), Streams{In: stdin, Out: &stdout, Err: &stderr})
	if got != code || code == 1 && (stdout.Len() > 0 || !strings.HasPrefix(stderr.String(), "slipway: ")) {
		t.Fatalf("slipway %s: exit %d, want %d\nstdout: %s\nstderr: %s", line, got, code, &stdout, &stderr)
	}
	if code == 1 {
		return stderr.String()
	}
	return stdout.String()
}

func TestOfflineCommands(t *testing.T) {
	inEmptyFolder(t)
	for _, c := range []struct {
		line string
		code int
		want string
	}{
		{"config validate", 1, "slipway init"},
		{"init --provider nimbus", 1, "nimbus"},
		{"init Not_A_Name", 1, "Not_A_Name"},
		{"init shop", 0, "Wrote cluster.yaml"},
		{"config validate", 0, "cluster shop is valid"},
		{"init --provider ssh -f own.yaml", 0, "Wrote own.yaml"},
		{"config show -f own.yaml", 0, `version: "1.37"`},
		{"config validate --set kubernetes.version=1.38.0", 1, "does not know Kubernetes"},
		{"config validate --set services.dns.upstreams=[127.0.0.1]", 1, "CoreDNS's own pod"},
		{"config validate --set services.dns.upstreams=[10.96.0.10]", 1, "would ask itself"},
		{"config validate --set services.dns.upstreams=[dns.example.com]", 1, "write an IP address"},
		{"version --kubernetes", 0, "2027-10-28"},
		{"version --kubernetes -o json", 0, `"endOfSupport": "2026-10-27"`},
		{"config show --set pools.compute.count=7", 0, "count: 7"},
		{"config show --host compute-2", 0, "pool: compute"},
		{"config show --host nowhere-1", 1, "no host"},
		{"config origin pools.master.count", 0, "cluster.yaml:"},
		{"config validate --set pools.compute.cont=1", 1, "count"},
		{"config validate --set pools.master.count=2", 1, "1, 3 or 5"},
		{"config validate --set kubernetes.version=1.12", 1, "kubernetes.version"},
		{"config validate -f absent.yaml", 1, "absent.yaml"},
		{"config shwo", 1, "shwo"},
		{"upp", 1, "upp"},
		{"version -o xml", 1, "use text or json"},
		{"version --nope", 1, "slipway version --help"},
		{"completion bash", 0, "complete"},
	} {
		if got := slipway(t, c.code, c.line); !strings.Contains(got, c.want) {
			t.Errorf("slipway %s: no %q in:\n%s", c.line, c.want, got)
		}
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	inEmptyFolder(t)
	if err := os.WriteFile("cluster.yaml", []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	slipway(t, 1, "init")
	if data, _ := os.ReadFile("cluster.yaml"); string(data) != "mine" {
		t.Errorf("the file now holds %q", data)
	}
}

func TestReportsComeAsJSON(t *testing.T) {
	inEmptyFolder(t)
	slipway(t, 0, "init")
	for _, line := range []string{"version", "list", "config show", "config show --host master-1", "config validate", "config origin name", "config schema"} {
		var value any
		if out := slipway(t, 0, line+" -o json"); json.Unmarshal([]byte(out), &value) != nil || value == nil {
			t.Errorf("slipway %s: got %s", line, out)
		}
	}
}
