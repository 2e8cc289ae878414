// Package site is the real world behind the engine's interfaces: SSH, a provider, etcd, the API, Helm and local files.
package site

import (
	"cmp"
	"io"
	"log/slog"
	"os"
	"os/user"
	"sync"
	"time"

	"slipway/internal/decide"
	"slipway/internal/engine"
	"slipway/internal/host"
	"slipway/internal/inputs"
	"slipway/internal/observe"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/statedir"
	"slipway/internal/world"
)

// loginLimit is how long one attempt to log in may take.
const loginLimit = 10 * time.Second

// Options are what the operator's machine brings to a command.
type Options struct {
	// StateDir has a folder for each cluster; LocalDir holds the local provider's machines.
	StateDir, CacheDir, LocalDir string
	Home, AgentSocket            string
	// BackupKey is the file of the operator's own key for backups.
	BackupKey string
	// Bundle is a file that all software comes from.
	Bundle string
	Getenv func(string) (string, bool)
	// AskPassphrase is nil without a terminal.
	AskPassphrase func(file string) (string, error)
	// UseTerminal is nil without one too. It lets ssh prompt there.
	UseTerminal func(do func(screen io.Writer))
	Progress    progress.Reporter
	// LiveLog, if set, gets each line of the log as it is written.
	LiveLog io.Writer
}

// A Site is one spec's machines, as the operator's machine reaches them.
type Site struct {
	Options
	Spec     *spec.Config
	Secrets  spec.Secrets
	State    statedir.Dir
	Software *inputs.Software

	provider provider.Provider
	// location is where the provider looks, once it has said.
	location string
	dialer   *remote.Dialer
	logFile  statedir.Log
	log      *slog.Logger
}

// Open connects to nothing yet.
func Open(cfg *spec.Config, opts Options) (*Site, error) {
	secrets, err := cfg.ReadSecrets(opts.Getenv)
	if err != nil {
		return nil, err
	}
	s := &Site{Options: opts, Spec: cfg, Secrets: secrets, State: statedir.Of(opts.StateDir, cfg.Name)}
	s.log = newLog(secrets, io.MultiWriter(cmp.Or(opts.LiveLog, io.Discard), &s.logFile))
	s.Progress = progress.Logged(opts.Progress, s.log)
	s.Software = inputs.NewSoftware(cfg, s.State, opts.Bundle, s.localOptions())
	s.dialer = remote.NewDialer(remote.Options{
		Home: opts.Home, AgentSocket: opts.AgentSocket, KnownHosts: s.State.KnownHosts(),
		AskPassphrase: opts.AskPassphrase, UseTerminal: opts.UseTerminal,
		Progress: s.Progress, Timeout: cfg.Stretch(loginLimit),
	})
	s.provider, err = s.openProvider()
	return s, err
}

// Close ends all connections. It returns the path of the run's log, or "" if the command was no run.
func (s *Site) Close() (log string) {
	s.dialer.Close()
	return s.logFile.Close()
}

// Observer returns one for a command that only reads.
func (s *Site) Observer() *observe.Observer {
	return &observe.Observer{Site: s, Spec: s.Spec, Secrets: s.Secrets, Progress: s.Progress}
}

// Engine returns one for an intent, to which it adds the spec and its secrets.
func (s *Site) Engine(intent decide.Intent, opts engine.Options) *engine.Engine {
	intent.Spec, intent.Secrets, intent.NewUID = s.Spec, s.Secrets, record.NewUID()
	intent.NewTokenKey = sync.OnceValues(pki.RSAKey)
	return &engine.Engine{Options: opts, Site: s, Software: s.Software, Intent: &intent, Progress: s.Progress}
}

// Claim implements engine.Site. From here on the command has a log.
func (s *Site) Claim() (record.Holder, func(), error) {
	holder, release, err := s.State.Claim(s.operator())
	if err != nil {
		return holder, nil, err
	}
	if err := s.logFile.Open(s.State); err != nil {
		s.Progress.Note("this run has no log: %v", err)
	}
	return holder, release, nil
}

// operator names whoever runs Slipway, for the lock, the history and the API's audit log.
func (s *Site) operator() string {
	name := "someone"
	if u, err := user.Current(); err == nil {
		name = u.Username
	}
	machine, _ := os.Hostname()
	given, _ := s.Getenv("SLIPWAY_OPERATOR")
	return cmp.Or(given, name+"@"+machine)
}

// Conn returns a machine's SSH connection, which opens on first use.
func (s *Site) Conn(m *world.Machine) *remote.Host { return s.dialer.Host(m.Target) }

// Host returns a machine as a host that can be asked and changed.
func (s *Site) Host(m *world.Machine) *host.SSH { return host.Over(m.Name, s.Conn(m), s.log) }

// Reader implements observe.Site.
func (s *Site) Reader(m *world.Machine) host.Reader { return s.Host(m) }

// Leaser implements engine.Site.
func (s *Site) Leaser(m *world.Machine) record.Leaser { return s.Host(m) }

// Writer implements rollout.Site.
func (s *Site) Writer(m *world.Machine, guard host.Guard) host.Writer {
	reported, _ := m.Facts.Get()
	return s.Host(m).Writer(reported, guard)
}

// OpenProgram implements rollout.Site.
func (s *Site) OpenProgram(p plan.Program) (io.ReadCloser, error) { return s.Software.Open(p) }
