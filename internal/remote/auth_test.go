package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

func startAgent(t *testing.T, keys ...testKey) string {
	ring := agent.NewKeyring()
	for _, k := range keys {
		check(ring.Add(agent.AddedKey{PrivateKey: k.private}))
	}
	l := must(net.Listen("unix", t.TempDir()+"/agent"))
	t.Cleanup(func() { _ = l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() { _ = agent.ServeAgent(ring, conn) }()
		}
	}()
	return l.Addr().String()
}

func certify(authority, key testKey, kind uint32, principal string) string {
	cert := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{principal}, ValidBefore: ssh.CertTimeInfinity}
	check(cert.SignCert(rand.Reader, authority))
	return string(ssh.MarshalAuthorizedKey(cert))
}

func asWindowsSavesIt(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestKeys(t *testing.T) {
	t.Parallel()
	dir, authority, certified := t.TempDir(), newKey(), newKey()
	s := startServer(t, serverOptions{
		config: "MaxAuthTries 3\nTrustedUserCAKeys " + write(dir+"/ca", authority.public()),
		user:   keyFrom(must(rsa.GenerateKey(rand.Reader, 2048))),
	})
	locked, otherLocked := s.user.save(dir+"/locked", "open"), newKey().save(dir+"/other", "open")
	legacy := s.user.save(dir+"/legacy", "")
	must(exec.Command("ssh-keygen", "-p", "-m", "PEM", "-N", "opens", "-f", legacy).Output())
	write(dir+"/certified-cert.pub", certify(authority, certified, ssh.UserCert, "root"))
	crowded := startAgent(t, newKey(), newKey(), newKey(), newKey(), s.user)

	for name, c := range map[string]struct {
		file, passphrase, agent, config, answer string
		asks                                    int32
		problem                                 string
	}{
		"saved on Windows":      {file: write(dir+"/crlf", asWindowsSavesIt(string(must(os.ReadFile(s.keyFile)))))},
		"passphrase given":      {file: locked, passphrase: "open", answer: "unused"},
		"passphrase asked":      {file: locked, answer: "open", asks: 1},
		"PEM passphrase asked":  {file: legacy, answer: "opens", asks: 1},
		"wrong answer":          {file: locked, answer: "shut", asks: 1, problem: "passphrase does not open it"},
		"no terminal":           {file: locked, problem: "needs a passphrase"},
		"locked key not needed": {file: otherLocked, config: "IdentityFile " + s.keyFile, answer: "unused"},
		"agent":                 {agent: startAgent(t, s.user)},
		"dead agent":            {file: s.keyFile, agent: dir + "/gone"},
		"agent has named key":   {file: locked, agent: crowded, answer: "unused"},
		"public key names it":   {file: write(dir+"/only.pub", s.user.public()), agent: crowded},
		"crowded agent":         {agent: crowded, problem: "name the right key"},
		"identities only":       {agent: startAgent(t, s.user), file: newKey().save(dir+"/wrong", ""), config: "IdentitiesOnly yes", problem: "authorized_keys"},
		"certificate":           {file: certified.save(dir+"/certified", "")},
		"certificate for agent": {agent: startAgent(t, certified), config: "CertificateFile " + dir + "/certified-cert.pub"},
		"no key":                {problem: "no key to log in with"},
	} {
		t.Run(name, func(t *testing.T) {
			var asks atomic.Int32
			o := Options{AgentSocket: c.agent}
			if c.answer != "" {
				o.AskPassphrase = func(string) (string, error) {
					asks.Add(1)
					return c.answer, nil
				}
			}
			d := newDialer(t, o)
			write(d.opts.Home+"/.ssh/config", c.config)
			errs := make([]error, 1+c.asks)
			together(len(errs), func(i int) {
				errs[i] = tryRun(t, d.Host(Target{Name: fmt.Sprint(i), Address: s.address, Port: s.port, User: "root", KeyFile: c.file, Passphrase: c.passphrase}))
			})
			for _, err := range errs {
				if c.problem != "" {
					_ = wantError[*UnreachableError](t, err, c.problem)
				} else if err != nil {
					t.Error(err)
				}
			}
			if asks.Load() != c.asks {
				t.Errorf("asked %d times", asks.Load())
			}
		})
	}
}

func TestHostKeys(t *testing.T) {
	t.Parallel()
	dir, authority, other := t.TempDir(), newKey(), newKey()
	ec, old := keyFrom(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))), keyFrom(must(rsa.GenerateKey(rand.Reader, 2048)))
	s := startServer(t, serverOptions{config: fmt.Sprintf("HostKey %s\nHostKey %s\nHostCertificate %s",
		ec.save(dir+"/ec", ""), old.save(dir+"/rsa", ""), write(dir+"/cert", certify(authority, ec, ssh.HostCert, "127.0.0.1")))})
	name, right := s.knownAs()+" ", s.hostKey.public()

	for title, c := range map[string]struct {
		known, config string
		vouched       []string
		strict, pins  bool
		problem       string
	}{
		"new":                 {pins: true},
		"new, strict":         {strict: true, problem: "is unknown"},
		"strict in config":    {config: "StrictHostKeyChecking yes", problem: "is unknown"},
		"saved on Windows":    {known: asWindowsSavesIt(name + right + "not a line\n"), strict: true},
		"hashed ECDSA":        {known: knownhosts.HashHostname(s.knownAs()) + " " + ec.public(), strict: true},
		"RSA with a comment":  {known: name + strings.TrimSpace(old.public()) + " a long comment here", strict: true},
		"without the port":    {known: "127.0.0.1 " + right, strict: true},
		"another port's key":  {known: "127.0.0.1 " + other.public(), pins: true},
		"alias":               {known: "Web " + right, config: "HostKeyAlias web", strict: true},
		"changed":             {known: "\n" + name + other.public(), config: "StrictHostKeyChecking no", problem: "known_hosts:2 has " + describe(other.PublicKey())},
		"revoked":             {known: name + right + "@revoked * " + right, problem: "is revoked"},
		"certificate":         {known: "@cert-authority 127.0.0.* " + authority.public(), strict: true},
		"revoked authority":   {known: "@cert-authority * " + authority.public() + "@revoked * " + authority.public(), problem: "is revoked"},
		"wrong principal":     {known: "@cert-authority * " + authority.public(), config: "HostKeyAlias db", problem: "principal"},
		"other authority":     {known: "@cert-authority * " + other.public(), problem: "another authority"},
		"authority and a key": {known: "@cert-authority * " + other.public() + name + right, strict: true},
		"excluded":            {known: "@cert-authority *,!*127.* " + authority.public(), strict: true, problem: "is unknown"},
		"vouched":             {known: name + other.public(), config: "ProxyCommand false", vouched: []string{ec.public()}},
		"not vouched":         {known: name + right, vouched: []string{other.public()}, problem: "provider vouches"},
	} {
		t.Run(title, func(t *testing.T) {
			d, target := newDialer(t, Options{}), s.target("root")
			write(d.opts.Home+"/.ssh/config", c.config)
			users := write(d.opts.Home+"/.ssh/known_hosts", c.known)
			target.Strict, target.HostKeys = c.strict, c.vouched
			if err := tryRun(t, d.Host(target)); c.problem != "" {
				_ = wantError[*HostKeyError](t, err, "web-1", "SHA256:", c.problem)
			} else if err != nil {
				t.Error(err)
			}
			// OpenSSH must be able to read our file.
			if pinned := exec.Command("ssh-keygen", "-F", s.knownAs(), "-f", d.opts.KnownHosts).Run() == nil; pinned != c.pins {
				t.Errorf("pinned: %t", pinned)
			}
			if string(must(os.ReadFile(users))) != c.known {
				t.Error("the user's file changed")
			}
		})
	}
}

func TestPinRace(t *testing.T) {
	file := t.TempDir() + "/known_hosts"
	var winners atomic.Int32
	together(20, func(i int) {
		if len(must(pin(t.Context(), file, fmt.Sprint("host-", i%4), newKey().PublicKey()))) == 0 {
			winners.Add(1)
		}
	})
	if text := string(must(os.ReadFile(file))); winners.Load() != 4 || strings.Count(text, "\n") != 5 {
		t.Errorf("%d winners:\n%s", winners.Load(), text)
	}
	_, err := pin(t.Context(), write(file, pinHeader+"2\n"), "host", newKey().PublicKey())
	_ = wantError[error](t, err, "newer Slipway")
}
