package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A keyring reads each key file once, and holds the connection to the agent.
type keyring struct {
	ask func(file string) (string, error)

	// mu is held while asking, so that prompts do not overlap.
	mu    sync.Mutex
	files map[string]*keyFile

	agentSocket string
	agentMu     sync.Mutex
	agentConn   net.Conn
	agent       agent.Agent
}

// A keyFile is what is known of one private key.
type keyFile struct {
	path   string
	public ssh.PublicKey // nil for an encrypted PEM file without its .pub
	signer ssh.Signer
	// encrypted is the file's content for as long as a passphrase might open it.
	encrypted []byte
	tried     map[string]bool
	asked     bool
	// err says why there is no signer.
	err error
}

func newKeyring(agentSocket string, ask func(string) (string, error)) *keyring {
	return &keyring{agentSocket: agentSocket, ask: ask, files: map[string]*keyFile{}}
}

// readText reads a file as editors save it: with or without a byte order mark and CRLF.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), err
}

// readPublic returns the key or certificate in a file, or nil.
func readPublic(path string) ssh.PublicKey {
	data, _ := readText(path)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

func readKeyFile(path string) *keyFile {
	k := &keyFile{path: path, tried: map[string]bool{"": true}}
	data, err := readText(path)
	if err == nil {
		k.signer, err = ssh.ParsePrivateKey(data)
	}
	if missing, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
		k.encrypted, k.public = data, missing.PublicKey
		err = errors.New("it needs a passphrase: set ssh.passphrase, or add the key to ssh-agent")
	}
	if k.err = err; err == nil {
		k.public = k.signer.PublicKey()
	}
	// As in OpenSSH, a public key alone picks one of the agent's.
	for _, name := range []string{path + ".pub", path} {
		if k.public == nil {
			k.public = readPublic(name)
		}
	}
	return k
}

func (k *keyFile) decrypt(passphrase string) {
	if k.encrypted == nil || k.tried[passphrase] {
		return
	}
	k.tried[passphrase] = true
	signer, err := ssh.ParsePrivateKeyWithPassphrase(k.encrypted, []byte(passphrase))
	if err != nil {
		k.err = fmt.Errorf("the passphrase does not open it: %w", err)
		return
	}
	k.signer, k.public, k.encrypted, k.err = signer, signer.PublicKey(), nil, nil
}

// load returns a snapshot of a key file, opened with passphrase if that fits.
func (r *keyring) load(path, passphrase string) keyFile {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.files[path]
	if k == nil || errors.Is(k.err, fs.ErrNotExist) {
		k = readKeyFile(path)
		r.files[path] = k
	}
	k.decrypt(passphrase)
	return *k
}

// unlock asks for a key's passphrase, unless that has been done.
func (r *keyring) unlock(locked *keyFile) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.files[locked.path]
	if k.asked || k.encrypted == nil {
		return
	}
	k.asked = true
	passphrase, err := r.ask(k.path)
	if err != nil {
		k.err = fmt.Errorf("asking for its passphrase: %w", err)
		return
	}
	k.decrypt(passphrase)
}

func (r *keyring) agentSigners() ([]ssh.Signer, error) {
	const patience = 30 * time.Second // some agents ask their user first
	if r.agentSocket == "" {
		return nil, nil
	}
	r.agentMu.Lock()
	if r.agent == nil {
		conn, err := net.Dial("unix", r.agentSocket)
		if err != nil {
			r.agentMu.Unlock()
			return nil, err
		}
		r.agentConn, r.agent = conn, agent.NewClient(patientConn{conn, patience})
	}
	client := r.agent
	r.agentMu.Unlock()
	return client.Signers()
}

// A patientConn bounds each request to the agent, so that a hung one cannot hang the run.
type patientConn struct {
	conn  net.Conn
	limit time.Duration
}

func (c patientConn) Read(p []byte) (int, error) { return c.conn.Read(p) }

func (c patientConn) Write(p []byte) (int, error) {
	if err := c.conn.SetDeadline(time.Now().Add(c.limit)); err != nil {
		return 0, err
	}
	return c.conn.Write(p)
}

func (r *keyring) close() {
	r.agentMu.Lock()
	defer r.agentMu.Unlock()
	if r.agentConn != nil {
		_ = r.agentConn.Close()
	}
}
