// Package remote reaches hosts over SSH: it connects, jumps through bastions,
// runs scripts as root, streams to them and opens tunnels.
package remote

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"slipway/internal/openssh"
	"slipway/internal/progress"
)

const (
	defaultTimeout = 10 * time.Second
	// maxHandshakes bounds key exchanges in progress across all hosts.
	maxHandshakes = 256
	// maxStartups bounds logins in progress at one sshd, whose default is to start dropping at 10.
	maxStartups = 4
	// maxProxyStartups bounds logins in progress through ProxyCommands, which may all lead to one sshd.
	maxProxyStartups = 8
)

// A Target says how to reach a host. What is unset comes from ~/.ssh/config,
// then from OpenSSH's defaults.
type Target struct {
	// Name is what errors call the host.
	Name    string
	Address string
	Port    int
	User    string
	KeyFile string

	Passphrase   string
	SudoPassword string

	// Bastion is in ProxyJump's syntax. A hop with no user or key of its own
	// gets those in ~/.ssh/config, or else the target's.
	Bastion string
	// HostKeys, in authorized_keys form, are keys that the provider vouches for.
	// If there are any, the host must present one, and known_hosts, ~/.ssh/config
	// and the agent are ignored. A bastion may present one too; if it does not,
	// it is checked like any other host.
	HostKeys []string
	// KeyAlias, if set, stands for the address in known_hosts, as BastionKeyAlias does for the last bastion's.
	KeyAlias, BastionKeyAlias string
	// Strict refuses an unknown host instead of pinning its key.
	Strict bool
	// OpenSSH leaves every login to the operator's ssh. Otherwise that is tried where the built-in client fails.
	OpenSSH bool
}

// Options are what all of a Dialer's hosts share.
type Options struct {
	// Home holds the user's .ssh folder.
	Home        string
	AgentSocket string
	// KnownHosts is Slipway's own file, where new hosts are pinned; without it they
	// are refused. The user's and the system's files are read and never written.
	KnownHosts string
	// AskPassphrase is nil without a terminal. It is called once a key, and only if needed.
	AskPassphrase func(file string) (string, error)
	// UseTerminal is nil without a terminal. It gives do sole use of it, so that ssh can prompt there.
	UseTerminal func(do func(screen io.Writer))
	// Timeout bounds connecting and logging in. The default is 10 s.
	Timeout  time.Duration
	Progress progress.Reporter
}

// A Dialer owns the connections to hosts and bastions. It is safe for concurrent use.
type Dialer struct {
	opts       Options
	keys       *keyring
	handshakes semaphore
	config     *openssh.Config
	idle       idleHosts
	// lastLogin is when one last succeeded; nil before the first.
	lastLogin atomic.Pointer[time.Time]
	// pulse is the unit in which a connection's silence is counted.
	pulse time.Duration

	// life ends at Close, and every connection with it.
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	hosts    map[string]*Host
	bastions map[string]*link
	startups map[string]semaphore
}

// NewDialer returns a Dialer. It reads no file and opens no connection until a host is used.
func NewDialer(opts Options) *Dialer {
	if opts.Timeout <= 0 {
		opts.Timeout = defaultTimeout
	}
	if opts.Progress == nil {
		opts.Progress = progress.Discard{}
	}
	life, end := context.WithCancel(context.Background())
	return &Dialer{
		opts:       opts,
		config:     openssh.NewConfig(opts.Home),
		keys:       newKeyring(opts.AgentSocket, opts.AskPassphrase),
		handshakes: make(semaphore, maxHandshakes),
		idle:       idleHosts{limit: maxIdle},
		pulse:      time.Second,
		life:       life,
		end:        end,
		hosts:      map[string]*Host{},
		bastions:   map[string]*link{},
		startups:   map[string]semaphore{},
	}
}

// Host returns the host for t, the same one for equal targets. It connects on
// first use, and again after a drop.
func (d *Dialer) Host(t Target) *Host {
	if t.Name == "" {
		t.Name = t.Address
	}
	return lookup(&d.mu, d.hosts, fmt.Sprintf("%#v", t), func() *Host {
		return &Host{
			dialer: d,
			target: t,
			route:  sync.OnceValues(func() (*route, error) { return d.resolve(t) }),
			sudo:   sudoGuard{turn: make(semaphore, 1)},
		}
	})
}

// Close ends every connection for good.
func (d *Dialer) Close() {
	d.end()
	d.keys.close()
}

// Quote returns s as one word of POSIX shell.
func Quote(s string) string {
	if !openssh.NeedsQuotes(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// lookup returns m[key], creating it under mu if it is missing.
func lookup[V any](mu *sync.Mutex, m map[string]V, key string, create func() V) V {
	mu.Lock()
	defer mu.Unlock()
	v, ok := m[key]
	if !ok {
		v = create()
		m[key] = v
	}
	return v
}

type semaphore chan struct{}

func (s semaphore) acquire(ctx context.Context) error {
	select {
	case s <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s semaphore) release() { <-s }
