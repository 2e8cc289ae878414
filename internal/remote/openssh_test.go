package remote

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

// proxyScript connects its stdin and stdout to a port on loopback, and notes each run in a file beside it.
const proxyScript = `echo "$*" >>"$0.runs"; exec 3<>"/dev/tcp/127.0.0.1/$2" 4<&0; cat <&4 >&3 & exec cat <&3`

// running reports whether any process has the text in its command line.
func running(text string) bool {
	for _, file := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if line, _ := os.ReadFile(file); bytes.Contains(line, []byte(text)) {
			return true
		}
	}
	return false
}

func TestProxyCommand(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	for _, throughOpenSSH := range []bool{false, true} {
		d := newDialer(t, Options{})
		script := write(d.opts.Home+"/proxy", proxyScript)
		write(d.opts.Home+"/.ssh/config", fmt.Sprintf("Host i-good\nProxyCommand bash %s %%h %%p\n"+
			"Host i-bad\nProxyCommand sh -c 'echo the token has expired >&2'\n", script))
		target := s.target("free")
		target.Address, target.OpenSSH = "i-good", throughOpenSSH
		wantOutput(t, d.Host(target), "id -u", "0\n")
		if runs := string(must(os.ReadFile(script + ".runs"))); runs != fmt.Sprintln("i-good", s.port) {
			t.Errorf("the script ran as %q", runs)
		}
		target.Address = "i-bad"
		_ = wantError[*UnreachableError](t, tryRun(t, d.Host(target)), "web-1", "the token has expired")
		d.Close()
		eventually(t, "the script and ssh have ended", func() bool { return !running(d.opts.Home) })
	}
}

func TestAProxyCommandsUnfinishedLineIsNotMixedWithSSHsLog(t *testing.T) {
	t.Parallel()
	s, d := startServer(t, serverOptions{}), newDialer(t, Options{})
	// It waits for ssh's greeting, which ssh logs, in the middle of its own line.
	script := write(d.opts.Home+"/proxy", `printf 'the token ' >&2; read -r greeting; echo 'has expired' >&2`)
	write(d.opts.Home+"/.ssh/config", "ProxyCommand sh "+script)
	target := s.target("free")
	target.OpenSSH = true
	_ = wantError[*UnreachableError](t, tryRun(t, d.Host(target)), "web-1", "the token has expired")
}

func TestOpenSSHCarriesTheSession(t *testing.T) {
	t.Parallel()
	s, gate := startServer(t, serverOptions{config: "MaxSessions 2"}), startServer(t, serverOptions{})
	d := newDialer(t, Options{Home: t.TempDir() + "/it's 100% home"})
	write(d.opts.Home+"/.ssh/config", fmt.Sprintf("Host gate\nHostName 127.0.0.1\nPort %d\nIdentityFile %s\n"+
		"Host *\nRemoteCommand tmux\nLocalForward 1 127.0.0.1:1\n", gate.port, gate.keyFile))
	target := s.target("asked")
	target.OpenSSH, target.SudoPassword, target.Bastion = true, testPassword, "gate"
	h, input := d.Host(target), noise(3<<20)
	together(6, func(int) {
		if got, err := h.Run(t.Context(), "cat", bytes.NewReader(input)); err != nil || !bytes.Equal(got, input) {
			t.Errorf("stdin came back as %d other bytes, %v", len(got), err)
		}
	})
	login, err := h.Login(t.Context())
	usedTheKey := login.Key == ssh.FingerprintSHA256(s.user.PublicKey())
	if login.User != "asked" || !usedTheKey || s.logged("Accepted publickey") != 1 {
		t.Errorf("logged in as %s with %s: %v", login.User, login.Key, err)
	}

	// What ssh has pinned, the built-in client trusts, and the other way round.
	target.OpenSSH, target.Strict = false, true
	wantOutput(t, d.Host(target), "echo pinned", "pinned\n")
	if pins := string(must(os.ReadFile(d.opts.KnownHosts))); !strings.HasPrefix(pins, pinHeader) {
		t.Errorf("the file has no header:\n%s", pins)
	}
	check(os.Remove(d.opts.KnownHosts))
	must(pin(t.Context(), d.opts.KnownHosts, s.knownAs(), newKey().PublicKey()))
	target.OpenSSH, target.Strict, target.Bastion = true, false, ""
	_ = wantError[*HostKeyError](t, tryRun(t, d.Host(target)), "web-1", "has changed")

	target.HostKeys = []string{s.hostKey.public()}
	wantOutput(t, d.Host(target), "echo vouched", "vouched\n")
	target.HostKeys = []string{newKey().public()}
	_ = wantError[*HostKeyError](t, tryRun(t, d.Host(target)), "web-1")
}

func TestOpenSSHTakesOverFromTheBuiltInClient(t *testing.T) {
	t.Parallel()
	key := newKey()
	for name, c := range map[string]struct{ sshd, config string }{
		"an agent of the config's own": {config: "IdentityAgent " + startAgent(t, key)},
		"an algorithm that Go lacks": {
			sshd:   "KexAlgorithms sntrup761x25519-sha512@openssh.com",
			config: "IdentityFile " + key.save(t.TempDir()+"/key", ""),
		},
	} {
		t.Run(name, func(t *testing.T) {
			target := startServer(t, serverOptions{config: c.sshd, user: key}).target("free")
			target.KeyFile = ""
			d := newDialer(t, Options{})
			write(d.opts.Home+"/.ssh/config", c.config)
			wantOutput(t, d.Host(target), "echo in", "in\n")
		})
	}
}

func TestOpenSSHPromptsOnlyOnATerminal(t *testing.T) {
	s := startServer(t, serverOptions{config: "PasswordAuthentication yes\nPubkeyAuthentication no"})
	answer := write(t.TempDir()+"/answer", "#!/bin/sh\necho "+Quote(testPassword))
	check(os.Chmod(answer, 0o700))
	t.Setenv("SSH_ASKPASS", answer)
	t.Setenv("SSH_ASKPASS_REQUIRE", "force")
	_ = wantError[*UnreachableError](t, tryRun(t, newDialer(t, Options{}).Host(s.target("free"))), "with a key")

	d := newDialer(t, Options{UseTerminal: func(do func(io.Writer)) { do(io.Discard) }})
	wantOutput(t, d.Host(s.target("free")), "echo in", "in\n")
}

func TestTheOperatorsOwnConnectionIsShared(t *testing.T) {
	t.Parallel()
	s, d := startServer(t, serverOptions{}), newDialer(t, Options{})
	socket := d.opts.Home + "/socket"
	config := write(d.opts.Home+"/.ssh/config", "ControlPath "+socket)
	master := exec.CommandContext(t.Context(), "ssh", "-F", config, "-MN", "-i", s.keyFile, "-p", fmt.Sprint(s.port),
		"-o", "UserKnownHostsFile=/dev/null", "-o", "StrictHostKeyChecking=no", "free@"+s.address)
	check(master.Start())
	t.Cleanup(func() { _ = master.Wait() })
	eventually(t, "ssh has logged in", func() bool { _, err := os.Stat(socket); return err == nil })

	target := s.target("free")
	target.KeyFile = ""
	wantOutput(t, d.Host(target), "echo in", "in\n")
	if login, _ := d.Host(target).Login(t.Context()); login.Key != UnknownKey || s.logged("Accepted publickey") != 1 {
		t.Errorf("logged in again, with %q", login.Key)
	}
}

func TestRelaysLeaveScriptsTheirSessions(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{config: "DisableForwarding yes\nMaxSessions 1"})
	h := newDialer(t, Options{}).Host(s.target("free"))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { check(listener.Close()) }()
	var near, far []net.Conn
	for range 3 {
		near = append(near, must(h.Dial(t.Context(), "tcp", listener.Addr().String())))
		far = append(far, must(listener.Accept()))
	}
	wantOutput(t, h, "echo in", "in\n")

	// Each end sees the other close.
	check(near[0].Close())
	check(far[1].Close())
	must(io.ReadAll(far[0]))
	must(io.ReadAll(near[1]))
}

func TestNoForwardingAndNoBash(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{config: "AllowTcpForwarding no", setup: "mount --bind /dev/null /bin/bash"})
	err := newDialer(t, Options{}).Host(s.target("free")).CheckDial(t.Context())
	_ = wantError[error](t, err, "web-1", "install bash", "AllowTcpForwarding")
}
