//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// firstSurface lists the commands, flags and JSON keys of the first release. The flag -update writes it anew.
const firstSurface = "testdata/first-release.golden"

// TestGuardPromises has this Slipway take over all that the first release made, and checks that its surface is kept.
func TestGuardPromises(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	c := newSite(t).cluster(t, "promise", localSpec(1, 1))
	first := c.firstRelease(t)
	first.slipway(t, "bundle", "create", "old.bundle").ok(t)
	first.up(t, "--bundle", "old.bundle")
	first.kubectl(t, "create", "secret", "generic", "kept", "--from-literal=k=value").ok(t)
	first.slipway(t, "backup", "old.backup").ok(t)
	if *update {
		writeFile(t, firstSurface, strings.Join(first.surface(t), "\n")+"\n")
	}
	c.configure(t, "settings: {kubelet: {maxPods: 99}}")
	first.slipway(t, "plan", "--out", "old.plan").ok(t)

	c.step(t, "its saved plan", func(t *testing.T, c *cluster) {
		wantText(t, c.slipway(t, "list").ok(t), "promise")
		c.up(t, "--plan", "old.plan")
		c.host(t, "compute-1").sh(t, "grep -q 'maxPods: 99' /var/lib/kubelet/config.yaml").ok(t)
	})
	c.step(t, "a repair from its bundle", func(t *testing.T, c *cluster) {
		t.Setenv("SLIPWAY_CACHE_DIR", t.TempDir())
		c.host(t, "compute-1").sh(t, "systemctl stop kube-proxy; rm /opt/slipway/kube-proxy/*/kube-proxy").ok(t)
		wantText(t, c.slipway(t, "plan").ok(t), "compute-1: start kube-proxy")
		c.up(t, "--yes", "--bundle", "old.bundle")
		c.healthyNow(t)
		c.wantEmptyPlan(t)
	})
	c.step(t, "its backup", func(t *testing.T, c *cluster) {
		c.kubectl(t, "delete", "secret", "kept").ok(t)
		c.slipway(t, "restore", "old.backup", "--yes").ok(t)
		wantText(t, c.kubectl(t, "get", "secret", "kept", "-o", "yaml").ok(t), encode("value"))
		c.healthy(t)
		c.wantEmptyPlan(t)
	})
	c.step(t, "its flags and JSON keys", func(t *testing.T, c *cluster) {
		now := c.surface(t)
		for line := range strings.Lines(readFile(t, firstSurface)) {
			if !slices.Contains(now, strings.TrimSpace(line)) {
				t.Errorf("the first release had this, and this one does not: %s", line)
			}
		}
	})
	c.step(t, "down", downLeavesNothing)
}

// surface returns each command with each of its flags, and each key of the JSON that commands print, sorted.
func (c *cluster) surface(t *testing.T) []string {
	lines := c.flagsBelow(t, nil)
	for _, args := range []string{
		"up", "status", "plan --set pools.compute.count=2 --set settings.kubelet.maxPods=98",
		"list", "list -f cluster.yaml",
		"history", "certs", "unlock", "version", "exec --all true", "bundle list old.bundle",
		"backup " + filepath.Join(t.TempDir(), "backup"), "support-bundle " + filepath.Join(t.TempDir(), "support"),
		"config show --set kubernetes.version=1.34.3",
		"config validate", "config origin name", "down --set name=absent",
	} {
		words := strings.Fields(args)
		printed := decode[any](t, c.slipway(t, append(words, "-o", "json")...).ok(t))
		name, _, _ := strings.Cut(args, " /")
		lines = append(lines, jsonKeys("JSON of "+name+": ", printed)...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

var (
	helpCommands = regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	helpFlag     = regexp.MustCompile(`(?m)^ +((?:-\w, )?--[\w-]+)`)
)

func (c *cluster) flagsBelow(t *testing.T, command []string) []string {
	help := c.slipway(t, append(command, "--help")...).ok(t)
	name := strings.Join(append([]string{"slipway"}, command...), " ")
	lines := []string{name}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		lines = append(lines, name+" "+flag[1])
	}
	if listed := helpCommands.FindStringSubmatch(help); listed != nil {
		for line := range strings.Lines(listed[1]) {
			lines = append(lines, c.flagsBelow(t, slices.Concat(command, strings.Fields(line)[:1]))...)
		}
	}
	return lines
}

// jsonKeys returns the path and the type of each value.
func jsonKeys(path string, value any) (keys []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			keys = append(keys, jsonKeys(path+"."+key, inner)...)
		}
	case []any:
		for _, item := range value {
			keys = append(keys, jsonKeys(path+"[]", item)...)
		}
	}
	kind := strings.NewReplacer("map[string]interface {}", "object", "[]interface {}", "list", "float64", "number")
	return append(keys, path+" "+kind.Replace(fmt.Sprintf("%T", value)))
}
