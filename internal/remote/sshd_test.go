package remote

import (
	"bufio"
	"crypto"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
)

const (
	testPassword     = "it's $ecret"
	testPasswordHash = "$6$slipway$f5P5YB/3puTBsobViDyFFX2GD2Kzk4sjeQA1MVyd/yy1XOmfsMaYyGCBhgqHSsMduap9nW73htad9mlyokS1j0"
)

// sandbox gives sshd a private /etc, /run, /home and /var/log, so that the machine's own stay as they are.
const sandbox = `set -e
mount -t tmpfs -o mode=755 none /run
mkdir /run/sshd /run/upper /run/work
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work none /etc
cp -R "$1"/etc/. /etc/
chmod 440 /etc/sudoers
mount -t tmpfs -o mode=755 none /home
mount -t tmpfs none /var/log
mkdir /home/root /home/shared
eval "$2"
exec /usr/sbin/sshd -D -e -f "$1"/sshd_config
`

func need(t testing.TB, met bool, what string) {
	t.Helper()
	if met {
		return
	}
	if os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s", what)
	}
	fmt.Fprintf(os.Stderr, "SKIPPED %s: needs %s\n", t.Name(), what)
	t.SkipNow()
}

func needProgram(t testing.TB, name string) {
	t.Helper()
	_, err := exec.LookPath(name)
	need(t, err == nil, name)
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func write(path, content string) string {
	check(os.MkdirAll(filepath.Dir(path), 0o755))
	check(os.WriteFile(path, []byte(content), 0o644))
	return path
}

type testKey struct {
	ssh.Signer
	private crypto.PrivateKey
}

func keyFrom(private crypto.PrivateKey) testKey {
	return testKey{must(ssh.NewSignerFromKey(private)), private}
}

func newKey() testKey {
	_, private, err := ed25519.GenerateKey(nil)
	check(err)
	return keyFrom(private)
}

func (k testKey) public() string { return string(ssh.MarshalAuthorizedKey(k.PublicKey())) }

func (k testKey) save(path, passphrase string) string {
	block := must(ssh.MarshalPrivateKey(k.private, ""))
	if passphrase != "" {
		block = must(ssh.MarshalPrivateKeyWithPassphrase(k.private, "", []byte(passphrase)))
	}
	check(os.Chmod(write(path, string(pem.EncodeToMemory(block))), 0o600))
	return path
}

// A server is a real sshd on loopback.
type server struct {
	dir, address  string
	port          int
	hostKey, user testKey
	keyFile       string

	mu  sync.Mutex
	log strings.Builder
}

type serverOptions struct {
	// config is more of sshd_config, setup a script to run in the sandbox.
	config, setup string
	address       string
	port          int
	user          testKey
}

func freePort(address string) int {
	l := must(net.Listen("tcp", net.JoinHostPort(address, "0")))
	defer func() { check(l.Close()) }()
	return l.Addr().(*net.TCPAddr).Port
}

func startServer(t testing.TB, o serverOptions) *server {
	t.Helper()
	need(t, runtime.GOOS == "linux" && os.Geteuid() == 0, "root on Linux")
	needProgram(t, "/usr/sbin/sshd")
	needProgram(t, "sudo")
	s := &server{dir: t.TempDir(), address: o.address, port: o.port, hostKey: newKey(), user: o.user}
	if s.address == "" {
		s.address = "127.0.0.1"
	}
	if s.port == 0 {
		s.port = freePort(s.address)
	}
	if s.user.Signer == nil {
		s.user = newKey()
	}
	s.keyFile = s.user.save(s.dir+"/user_key", "")
	s.writeEtc()
	write(s.dir+"/sshd_config", fmt.Sprintf("%s\nListenAddress %s\nHostKey %s\nPidFile none\nUsePAM no\nStrictModes no\n"+
		"AuthorizedKeysFile /etc/test_keys\nPasswordAuthentication no\nLogLevel VERBOSE\n",
		o.config, s.hostPort(), s.hostKey.save(s.dir+"/host_key", "")))

	cmd := exec.Command("unshare", "--mount", "--propagation", "private", "sh", "-c", sandbox, "sh", s.dir, o.setup)
	logs := bufio.NewScanner(must(cmd.StderrPipe()))
	check(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGTERM)
		_ = cmd.Wait()
	})
	listening := make(chan bool, 2)
	go func() {
		for logs.Scan() {
			s.mu.Lock()
			s.log.WriteString(logs.Text() + "\n")
			s.mu.Unlock()
			if strings.HasPrefix(logs.Text(), "Server listening") {
				listening <- true
			}
		}
		listening <- false
	}()
	if !<-listening {
		need(t, s.logged("Operation not permitted") == 0, "the right to make a mount namespace")
		t.Fatalf("sshd did not start:\n%s", &s.log)
	}
	return s
}

func (s *server) writeEtc() {
	passwd := "root:x:0:0::/home/root:/bin/sh\ntoor:x:0:0::/home/root:/bin/sh\nsshd:x:900:900::/run/sshd:/bin/false\n"
	shadow := "root:*:19000::::::\ntoor:*:19000::::::\n"
	for i, user := range []string{"free:/bin/sh", "asked:/bin/sh", "tty:/bin/sh", "outsider:/bin/sh", "nologin:/usr/sbin/nologin",
		"bash:/bin/bash", "tcsh:/usr/bin/tcsh", "fish:/usr/bin/fish"} {
		name, shell, _ := strings.Cut(user, ":")
		passwd += fmt.Sprintf("%s:x:%d:900::/home/shared:%s\n", name, 61000+i, shell)
		shadow += name + ":" + testPasswordHash + ":19000::::::\n"
	}
	for name, content := range map[string]string{
		"passwd":    passwd,
		"shadow":    shadow,
		"group":     "root:x:0:\nusers:x:900:\n",
		"test_keys": s.user.public(),
		"sudoers": "Defaults !fqdn, !syslog, lecture_status_dir=/run/lectured, timestamp_timeout=0, umask=077\nDefaults:tty requiretty\n" +
			"free,tty,bash,tcsh,fish ALL=(ALL) NOPASSWD: ALL\nasked ALL=(ALL) ALL\n",
		// Each password that fails adds a line to /run/failures.
		"pam.d/sudo": "auth sufficient pam_unix.so nodelay\nauth optional pam_exec.so quiet log=/run/failures /bin/true\n" +
			"auth required pam_deny.so\naccount required pam_permit.so\nsession required pam_permit.so\n",
	} {
		write(s.dir+"/etc/"+name, content)
	}
}

func (s *server) hostPort() string { return net.JoinHostPort(s.address, fmt.Sprint(s.port)) }

// knownAs is the server as known_hosts spells it.
func (s *server) knownAs() string { return fmt.Sprintf("[%s]:%d", s.address, s.port) }

func (s *server) logged(phrase string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Count(s.log.String(), phrase)
}

func (s *server) target(user string) Target {
	return Target{Name: "web-1", Address: s.address, Port: s.port, User: user, KeyFile: s.keyFile}
}

// newDialer returns a Dialer with a home of its own, unless o names one.
func newDialer(t testing.TB, o Options) *Dialer {
	if o.Home == "" {
		o.Home = t.TempDir()
	}
	if o.KnownHosts == "" {
		o.KnownHosts = o.Home + "/state/known_hosts"
	}
	d := NewDialer(o)
	t.Cleanup(d.Close)
	return d
}

func wantOutput(t testing.TB, h *Host, script, want string) {
	t.Helper()
	if got, err := h.Run(t.Context(), script, nil); err != nil || string(got) != want {
		t.Errorf("%.80s: got %q, %v; want %q", script, got, err, want)
	}
}

// wantError checks that err is an E whose message holds every phrase.
func wantError[E error](t testing.TB, err error, phrases ...string) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got %T %v, want %T", err, err, typed)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("%q lacks %q", err, phrase)
		}
	}
	return typed
}

func tryRun(t testing.TB, h *Host) error {
	_, err := h.Run(t.Context(), "true", nil)
	return err
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func together(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// A wire is the network before a server. It can be frozen or cut.
type wire struct {
	port   int
	frozen atomic.Bool

	mu    sync.Mutex
	conns []net.Conn
}

func newWire(t testing.TB, s *server) *wire {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	w := &wire{port: l.Addr().(*net.TCPAddr).Port}
	t.Cleanup(func() {
		_ = l.Close()
		w.cut()
	})
	carry := func(dst, src net.Conn) {
		_, _ = io.Copy(writerFunc(func(p []byte) (int, error) {
			if w.frozen.Load() {
				<-t.Context().Done()
			}
			return dst.Write(p)
		}), src)
		_ = dst.Close()
	}
	go func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			far := must(net.Dial("tcp", s.hostPort()))
			w.mu.Lock()
			w.conns = append(w.conns, near, far)
			w.mu.Unlock()
			go carry(near, far)
			go carry(far, near)
		}
	}()
	return w
}

func (w *wire) cut() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.conns {
		_ = c.Close()
	}
}
