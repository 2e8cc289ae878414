package render_test

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/render"
	"slipway/internal/topology"
)

func rendered(t *testing.T, hosts []string, layers ...string) (*desired.State, record.Keys) {
	t.Helper()
	state, keys, err := renderInput(t, fixture.Input(fixture.Spec(t, hosts, layers...)))
	if err != nil {
		t.Fatal(err)
	}
	return state, keys
}

func renderInput(t *testing.T, in topology.Input) (*desired.State, record.Keys, error) {
	t.Helper()
	return renderLive(t, in, facts.API{})
}

// renderLive is renderInput for a cluster whose API already has some objects.
func renderLive(t *testing.T, in topology.Input, live facts.API) (*desired.State, record.Keys, error) {
	t.Helper()
	c, err := topology.Build(in)
	if err != nil {
		t.Fatal(err)
	}
	keys, err := pki.NewKeys(record.KeyPair{}, pki.ECDSAKey, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	software := fixture.Software(t, "1.34", render.Needs(c))
	state, err := render.Render(render.Input{Cluster: c, Keys: keys, Software: software, Live: live, Now: time.Now()})
	return state, keys, err
}

func everyRole() []string { return []string{"api-1", "compute-1", "infra-1", "store-1"} }

func TestKeysArePrivateAndOnlyWhereNeeded(t *testing.T) {
	state, keys := rendered(t, everyRole())
	encryption := base64.StdEncoding.EncodeToString(keys.Encryption[0].Secret)
	secrets := map[string]string{"CA": keys.CA.Key, "etcd CA": keys.EtcdCA.Key, "front-proxy CA": keys.FrontProxyCA.Key, "service account": keys.ServiceAccount, "encryption": encryption}
	want := map[string][]string{"api-1": {"CA", "admin", "encryption", "etcd client", "service account"}, "store-1": {"etcd client"}}
	for name, h := range state.Hosts {
		holds := map[string]bool{}
		for _, f := range h.Files {
			text, login := string(f.Content), pki.KubeconfigPair(f.Content)
			if (strings.Contains(text, "PRIVATE KEY") || strings.Contains(text, encryption) || login.Key != "") && (f.Mode != 0o600 || !f.Secret) {
				t.Errorf("%s: %s has mode %04o, and is secret: %t", name, f.Path, f.Mode, f.Secret)
			}
			for what, secret := range secrets {
				holds[what] = holds[what] || strings.Contains(text, secret)
			}
			holds["admin"] = holds["admin"] || pki.IsAdmin([]byte(login.Cert))
			holds["etcd client"] = holds["etcd client"] || strings.Contains(f.Path, "etcd") && path.Ext(f.Path) == ".key"
		}
		maps.DeleteFunc(holds, func(_ string, has bool) bool { return !has })
		if got := slices.Sorted(maps.Keys(holds)); !slices.Equal(got, want[name]) {
			t.Errorf("%s holds %q, want %q", name, got, want[name])
		}
	}
}

// A file that a unit names and does not list as an input would change without a restart.
func TestAUnitsInputsAreAllThatItNames(t *testing.T) {
	state, _ := rendered(t, everyRole())
	paths := regexp.MustCompile(`/[\w./-]+`)
	for name, h := range state.Hosts {
		content := map[string]string{}
		for _, f := range h.Files {
			content[f.Path] = string(f.Content)
		}
		for _, s := range h.Software {
			for _, f := range s.Files {
				content[path.Join(desired.SoftwareDir(s), f.Name)] = ""
			}
		}
		for _, u := range h.Units {
			for _, input := range u.Inputs {
				text, sent := content[input]
				if !sent {
					t.Errorf("%s: %s reads %s, which is not sent", name, u.Name, input)
				}
				for _, named := range paths.FindAllString(text, -1) {
					if content[named] != "" && !slices.Contains(u.Inputs, named) {
						t.Errorf("%s: %s names %s, which is no input of %s", name, input, named, u.Name)
					}
				}
			}
		}
	}
}

func TestTheControlPlaneIsReservedUnlessAskedOrAlone(t *testing.T) {
	for _, c := range []struct {
		hosts, layer string
		taints       int
	}{
		{"master-1 compute-1", "", 1},
		{"master-1", "", 0},
		{"master-1 compute-1", "pools: {master: {schedulable: true}}", 0},
	} {
		if state, _ := rendered(t, strings.Fields(c.hosts), c.layer); len(state.Hosts["master-1"].Node.Taints) != c.taints {
			t.Errorf("%+v: got %v", c, state.Hosts["master-1"].Node.Taints)
		}
	}
}

func TestSystemdReadsUsersFlagsAsText(t *testing.T) {
	if _, err := exec.LookPath("systemd-analyze"); err != nil {
		if os.Getenv("CI") == "true" && runtime.GOOS == "linux" {
			t.Fatal(err)
		}
		t.Skip("SKIPPED: there is no systemd-analyze to check the units with")
	}
	// Each value, and how systemd prints it. It keeps $$ until it runs the command.
	values := map[string]string{
		"a b": `"--x=a b"`, "%H 100%": `"--x=%H 100%"`, `say "hi"`: `"--x=say \"hi\""`, `ends\`: `"--x=ends\\"`,
		"a ; b": `"--x=a ; b"`, "${HOME}": `"--x=\$\${HOME}"`, "it's": `"--x=it's"`, "é #": `"--x=é #"`,
	}
	flags, want := map[string]string{}, []string{}
	for value, printed := range values {
		name := "x" + string(rune('a'+len(flags)))
		flags[name], want = value, append(want, strings.Replace(printed, "--x", "--"+name, 1))
	}
	quoted, _ := json.Marshal(flags)
	state, _ := rendered(t, []string{"master-1"}, "settings: {kubelet: {flags: "+string(quoted)+"}}")
	dir := t.TempDir()
	args := []string{"verify", "--man=no"}
	for _, f := range state.Hosts["master-1"].Files {
		if path.Dir(f.Path) == layout.UnitDir {
			args = append(args, path.Join(dir, path.Base(f.Path)))
			if err := os.WriteFile(args[len(args)-1], f.Content, 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	cmd := exec.CommandContext(t.Context(), "systemd-analyze", args...)
	cmd.Env = append(os.Environ(), "SYSTEMD_LOG_LEVEL=debug", "SYSTEMD_LOG_TARGET=console", "SYSTEMD_UNIT_PATH="+dir)
	out, _ := cmd.CombinedOutput() // it fails, since the programs are not installed
	if complaints := regexp.MustCompile(regexp.QuoteMeta(dir)+`/\S+:\d+: .*`).FindAll(out, -1); len(complaints) > 0 {
		t.Errorf("%s", complaints)
	}
	command := string(regexp.MustCompile(`Command Line: \S*/kubelet .*`).Find(out))
	for _, word := range want {
		if !strings.Contains(command, " "+word) {
			t.Errorf("no %s in: %s", word, command)
		}
	}
}
