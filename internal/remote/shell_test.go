package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
)

func wantShellOutput(t *testing.T, h *Host, script, want string) {
	t.Helper()
	if got, err := h.RunInShell(t.Context(), script); err != nil || string(got) != want {
		t.Errorf("%.80s: got %.80q, %v; want %.80q", script, got, err, want)
	}
}

func TestScriptsShareAShellAndNothingElse(t *testing.T) {
	t.Parallel()
	shells := map[string]string{"sh": banners, "bash": `mount --bind /bin/bash "$(readlink -f /bin/sh)"`}
	for name, setup := range shells {
		t.Run(name, func(t *testing.T) {
			target := startServer(t, serverOptions{setup: setup}).target("asked")
			target.SudoPassword = testPassword
			h := newDialer(t, Options{}).Host(target)
			pid := must(h.RunInShell(t.Context(), "echo $$"))

			wantShellOutput(t, h, `set -e; cd /run; umask 077; kept='it'\''s'; exec 9</; printf %s "$kept"`, "it's")
			wantShellOutput(t, h, `echo "$(id -u) $(umask) ${kept-unset} ${said-unset}"; cat`, "0 0022 unset unset\n")
			wantShellOutput(t, h, "head -c 3000000 /dev/zero", strings.Repeat("\x00", 3_000_000))
			wantShellOutput(t, h, "case ü in ü) cat <<END\n)\nEND\nesac # it's a comment", ")\n")

			got, err := h.RunInShell(t.Context(), "set -e; echo partial; echo broke >&2; (exit 3); echo more")
			_ = wantError[*ExitError](t, err, "web-1: exit status 3: broke")
			if string(got) != "partial\n" {
				t.Errorf("stdout is %q", got)
			}
			_, err = h.RunInShell(t.Context(), "echo 'unfinished")
			_ = wantError[*ExitError](t, err, "exit status")
			wantShellOutput(t, h, "echo $$", string(pid))
		})
	}
}

func TestAShellTellsWhyItCannotStart(t *testing.T) {
	t.Parallel()
	h := newDialer(t, Options{}).Host(startServer(t, serverOptions{}).target("asked"))
	_, err := h.RunInShell(t.Context(), "true")
	_ = wantError[*SudoError](t, err, "sudo needs a password")
}

func TestALostShellIsReplacedAndRunsNoScriptTwice(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	w, target := newWire(t, s), s.target("root")
	target.Port = w.port
	d := newDialer(t, Options{})
	d.pulse = 100 * time.Millisecond
	h := d.Host(target)
	for _, lose := range []func(){func() {}, w.cut, h.Close} {
		lose()
		wantShellOutput(t, h, "echo again", "again\n")
	}

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := h.RunInShell(ctx, "sleep 1; echo late"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a script that outlasts its context returns %v", err)
	}
	wantShellOutput(t, h, "echo own", "own\n")

	if _, err := h.RunInShell(t.Context(), "echo ran >>/run/once; kill -9 $$"); err == nil {
		t.Error("a script whose shell died has succeeded")
	}
	wantShellOutput(t, h, "cat /run/once", "ran\n")

	w.frozen.Store(true)
	_, err := h.RunInShell(t.Context(), "true")
	_ = wantError[*UnreachableError](t, err, "stopped answering")
}

func TestIdleShellsGiveWayUnderMaxSessions(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2, 10} {
		s := startServer(t, serverOptions{config: fmt.Sprint("MaxSessions ", limit)})
		h := newDialer(t, Options{}).Host(s.target("root"))
		together(25, func(i int) { wantShellOutput(t, h, fmt.Sprint("echo ", i), fmt.Sprintln(i)) })
		wantOutput(t, h, "echo alone", "alone\n")
		if n := s.logged("Accepted publickey"); n != 1 {
			t.Errorf("MaxSessions %d: %d logins", limit, n)
		}
	}
	h := newDialer(t, Options{}).Host(startServer(t, serverOptions{config: "MaxSessions 1"}).target("root"))
	wantShellOutput(t, h, "echo idle", "idle\n")
	wantOutput(t, h, "echo alone", "alone\n")
}
