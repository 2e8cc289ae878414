//go:build e2e

package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	hookToken = `t0ken 'with' $(quotes)`
	ownHooks  = `vars: {greeting: "it's $HOME"}
hooks:
  - {name: note, when: afterInstall, script: note.sh, roles: [worker], env: {TOKEN: {fromFile: token}}}
  - {name: count, when: afterInstall, hosts: [master.site.test], command: 'KUBECTL get nodes -o name >>nodes'}
`
	// noteScript is as Windows saves it. The daemon must not hold the run up.
	noteScript = "\ufeff#!/bin/bash\r\nsleep 3 &\r\necho \"token is $TOKEN\"\r\n[[ ! -e /srv/refuse ]] || exit 7\r\n" +
		"echo \"$SLIPWAY_NODE|$SLIPWAY_VAR_greeting|$TOKEN\" >>/srv/notes\r\n"
)

// hooks takes them as overlays of the inventory, with the shipped example that runs ansible-playbook.
func (s ownSite) hooks(t *testing.T, c *cluster) {
	example, err := filepath.Abs("../examples/hooks/site-roles/hooks.yaml")
	check(t, err)
	script, a, b := filepath.Join(c.dir, "note.sh"), s.servers["node-a"], s.servers["node-b"]
	writeFile(t, script, noteScript)
	writeFile(t, filepath.Join(c.dir, "token"), hookToken+"\n")
	writeFile(t, filepath.Join(c.dir, "hooks.yaml"), strings.Replace(ownHooks, "KUBECTL", `"$`+kubectlEnv+`"`, 1))
	t.Setenv(s.passwordVariable, "") // Ansible must get the inventory's password from Slipway.
	run := func(args ...string) result {
		t.Helper()
		r := s.run(t, c, append(args, "-f", "hooks.yaml", "-f", example)...)
		wantNoText(t, r.stdout+r.stderr, "t0ken")
		return r
	}
	wantDue := func(want ...string) {
		t.Helper()
		var due []string
		for _, line := range decode[plan](t, run("plan", "-o", "json").ok(t)).lines() {
			_, what, _ := strings.Cut(line, ": run hook ")
			due = append(due, strings.TrimSuffix(what, ".site.test"))
		}
		if slices.Sort(due); !slices.Equal(due, want) {
			t.Errorf("the plan has %q, want %q", due, want)
		}
	}
	wantDue("count for master", "note for node-a", "note for node-b", "site-roles for master", "site-roles for node-a", "site-roles for node-b")

	b.sh(t, "touch /srv/refuse").ok(t)
	run("up").fails(t, "node-b.site.test: run hook note: exit status 7", "token is (secret)")
	wantText(t, a.sh(t, "cat /etc/motd").ok(t), "This host is in cluster site")
	wantDue("note for node-b")
	b.sh(t, "rm /srv/refuse").ok(t)
	run("up").ok(t)
	wantDue()
	for _, h := range []server{a, b} {
		if notes, want := h.sh(t, "cat /srv/notes").ok(t), h.name+"|it's $HOME|"+hookToken; notes != want {
			t.Errorf("%s noted %q, want %q", h.name, notes, want)
		}
		h.sh(t, "! grep -r t0ken /var/lib/slipway /var/log").ok(t)
	}
	if nodes := readFile(t, filepath.Join(c.dir, "nodes")); nodes != "node/master\nnode/node-a\nnode/node-b\n" {
		t.Errorf("the command must list the nodes once, and gave %q", nodes)
	}

	// A changed hook that failed may have undone the last good run, so changing it back is not enough.
	writeFile(t, script, "exit 1\n")
	wantDue("note for node-a", "note for node-b")
	startSSH := b.stopSSH(t)
	run("up").fails(t, "node-a.site.test: run hook note", "node-b.site.test: unreachable")
	startSSH()
	writeFile(t, script, noteScript)
	wantDue("note for node-a")
}
