package remote

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"testing/iotest"
)

const banners = `chmod 777 /home/shared; cd /home/shared; mkdir -p .config/fish
echo 'printf "no newline"; echo warning >&2; umask 077; export LC_ALL=POSIX' >.bashrc
echo 'echo welcome; sh -c "printf warning >&2"' | tee .cshrc >.config/fish/config.fish`

func noise(n int) []byte {
	data := make([]byte, n)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

func TestRunAsEachUser(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{setup: banners})
	input := noise(3 << 20)
	padding := strings.Repeat("# ünïcode 'padding' \"of\" $a `large` script!\n", 2000)
	for _, c := range []struct{ user, password, shell string }{
		{"root", "", "sh"}, {"root", "unused", "sh"}, {"toor", "", "sh"}, {"free", "", "sh"}, {"free", "unused", "sh"},
		{"asked", testPassword, "sh"}, {"bash", "", "bash"}, {"tcsh", "", "tcsh"}, {"fish", "unused", "fish"},
	} {
		t.Run(c.user+" "+c.password, func(t *testing.T) {
			needProgram(t, c.shell)
			target := s.target(c.user)
			target.SudoPassword = c.password
			h := newDialer(t, Options{}).Host(target)
			wantOutput(t, h, `echo "$(id -u) $(umask) $LC_ALL $PATH $# ${s-unset}"; cat`, "0 0022 C "+fixedPath+" 0 unset\n")
			got, err := h.Run(t.Context(), padding+"cat", bytes.NewReader(input))
			if err != nil || !bytes.Equal(got, input) {
				t.Errorf("stdin came back as %d other bytes, %v", len(got), err)
			}
			got, err = h.Run(t.Context(), "echo partial; echo broke >&2; exit 3", bytes.NewReader(input))
			if e := wantError[*ExitError](t, err, "web-1: exit status 3: broke"); e.Stderr != "broke\n" || string(got) != "partial\n" {
				t.Errorf("stderr %q, stdout %q", e.Stderr, got)
			}
		})
	}
}

func TestRunUnderBash(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{setup: `mount --bind /bin/bash "$(readlink -f /bin/sh)"`})
	h := newDialer(t, Options{}).Host(s.target("free"))
	wantOutput(t, h, strings.Repeat("# ünïcode\n", 200_000)+`echo "${BASH_VERSION:+bash}"`, "bash\n")
}

func TestRun(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{setup: `echo 'head -c 3 >/dev/null' >/home/shared/.bashrc`})
	d := newDialer(t, Options{})
	h := d.Host(s.target("free"))
	exists := func(path string) func() bool {
		return func() bool { return must(h.Exec(t.Context(), Command{Line: "test -e " + path})) == 0 }
	}
	t.Run("a script of megabytes", func(t *testing.T) {
		wantOutput(t, h, "wc -c <<'END'\n"+strings.Repeat("x", 3_000_000)+"\nEND", "3000001\n")
	})
	t.Run("secrets stay out of arguments", func(t *testing.T) {
		wantOutput(t, h, "cat /proc/$$/cmdline /proc/$PPID/cmdline /proc/$$/environ | grep -c hunter2; true", "0\n")
	})
	t.Run("a damaged script runs nothing", func(t *testing.T) {
		_, err := d.Host(s.target("bash")).Run(t.Context(), "#  \ntouch /run/ran", strings.NewReader("\n\n\n"))
		if e := wantError[*ExitError](t, err, "did not arrive whole"); e.Code != 125 || exists("/run/ran")() {
			t.Errorf("status %d, or the script ran", e.Code)
		}
	})
	t.Run("stdin fails", func(t *testing.T) {
		broken := errors.New("cache is corrupt")
		_, err := h.Run(t.Context(), "cat", io.MultiReader(strings.NewReader("half"), iotest.ErrReader(broken)))
		if !errors.Is(err, broken) || healable(err) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("cancelling stops the script", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() {
			_, err := h.Run(ctx, "trap 'touch /run/stopped; kill $!' TERM; sleep 30 & touch /run/started; wait", nil)
			result <- err
		}()
		eventually(t, "it starts", exists("/run/started"))
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		eventually(t, "it stops", exists("/run/stopped"))
	})
	t.Run("a signal and a flood", func(t *testing.T) {
		_, err := d.Host(s.target("root")).Run(t.Context(), "seq 100000 >&2; kill -9 $$", nil)
		if e := wantError[*ExitError](t, err, "status 137", "99999\n  100000"); len(e.Stderr) > maxStderr || len(e.Error()) > 500 {
			t.Errorf("kept %d bytes, shows %d", len(e.Stderr), len(e.Error()))
		}
	})
	t.Run("a NUL", func(t *testing.T) {
		_, err := h.Run(t.Context(), "echo \x00", nil)
		_ = wantError[error](t, err, "NUL")
	})
}

func TestSudoProblems(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	d := newDialer(t, Options{})
	host := func(user, password string) *Host {
		target := s.target(user)
		target.SudoPassword = password
		return d.Host(target)
	}
	errs := make([]error, 5)
	together(len(errs), func(i int) { errs[i] = tryRun(t, host("asked", "wrong")) })
	for _, err := range errs {
		_ = wantError[*SudoError](t, err, "web-1", "refused the password")
	}
	wantOutput(t, host("root", ""), "while grep -qs '^Uid:.61001' $(grep -ls '^Name:.sudo' /proc/[0-9]*/status) /dev/null; do sleep 0.01; done; wc -l </run/failures", "1\n")

	_ = wantError[*SudoError](t, tryRun(t, host("asked", "")), "needs a password")
	_ = wantError[*SudoError](t, tryRun(t, host("tty", "")), "requiretty")
	_ = wantError[*SudoError](t, tryRun(t, host("outsider", testPassword)), "does not allow it")
	_ = wantError[error](t, tryRun(t, host("nologin", "")), "before the script started", "not available")
	wantOutput(t, host("root", ""), "mkdir /run/bin /run/bin-work && mount -t overlay -o lowerdir=/usr/bin,upperdir=/run/bin,workdir=/run/bin-work none /usr/bin && rm /usr/bin/sudo", "")
	_ = wantError[*SudoError](t, tryRun(t, host("free", "")), "sudo is not installed")
}

func TestOutputSplitsAnywhere(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		banner, body := noise(rng.IntN(40)), append(noise(rng.IntN(40)), "m-ready\nm-password"...)
		o := newOutput("m", 0)
		for rest := fmt.Appendf(nil, "%sm-passwordm-rea%sm-ready\n%s", banner, banner, body); len(rest) > 0; {
			n := 1 + rng.IntN(min(len(rest), 8))
			must(o.Write(rest[:n]))
			rest = rest[n:]
		}
		if !bytes.Equal(o.body, body) || len(o.prompts) != 1 {
			t.Fatalf("body %q, want %q; %d prompts", o.body, body, len(o.prompts))
		}
	}
}

func TestQuote(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("ab/ '\"\\$`\n\t*?~#;&|<>(){}[]!=%-é")
	script, want := `printf '%s\0'`, ""
	for range 2000 {
		word := make([]rune, rng.IntN(6))
		for i := range word {
			word[i] = alphabet[rng.IntN(len(alphabet))]
		}
		script, want = script+" "+Quote(string(word)), want+string(word)+"\x00"
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = t.TempDir()
	if got := must(cmd.Output()); string(got) != want {
		t.Error("the shell read other words than were quoted")
	}
}

func BenchmarkRun(b *testing.B) {
	s := startServer(b, serverOptions{})
	for _, user := range []string{"root", "free"} {
		h := newDialer(b, Options{}).Host(s.target(user))
		check(h.Await(b.Context()))
		b.Run("empty/"+user, func(b *testing.B) {
			for b.Loop() {
				check(tryRun(b, h))
			}
		})
	}
	h, data := newDialer(b, Options{}).Host(s.target("root")), noise(256<<20)
	sum := fmt.Sprintf("%x  -\n", sha256.Sum256(data))
	if got := must(h.Run(b.Context(), "sha256sum", bytes.NewReader(data))); string(got) != sum {
		b.Fatal("the stream was damaged")
	}
	b.Run("stream", func(b *testing.B) {
		b.SetBytes(int64(len(data)))
		for b.Loop() {
			must(h.Run(b.Context(), "cat >/dev/null", bytes.NewReader(data)))
		}
	})
}
