// Package cluster puts the stages in order: spec, machines, facts, topology, desired state, plan, rollout.
package cluster

import (
	"os"
	"path/filepath"
	"time"

	"slipway/internal/artifact"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/provider/local"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

// Options are what the operator's machine brings to a run.
type Options struct {
	// StateDir has a folder for each cluster; LocalDir holds the local provider's machines.
	StateDir, CacheDir, LocalDir string
	Home, AgentSocket            string
	Getenv                       func(string) (string, bool)
	// AskPassphrase is nil without a terminal.
	AskPassphrase func(file string) (string, error)
	// Confirm is asked before anything is deleted or restarted. An error stops the run.
	Confirm func(*Preview) error
	// Verify hashes every installed program, not only those whose size or time has changed.
	Verify bool
	// Refresh moves the components to this Slipway's pins.
	Refresh bool
	// Bundle is a file that all software comes from.
	Bundle string
	// Limit confines a run to these hosts and pools.
	Limit                     []string
	DrainTimeout, LockTimeout time.Duration
	// BackupKey is the file of the operator's own key for backups.
	BackupKey string
	// Command and Version are for the history.
	Command, Version string
	Progress         progress.Reporter
}

// A Cluster is one spec, ready to be compared with the world.
type Cluster struct {
	Options
	spec     *spec.Config
	secrets  spec.Secrets
	provider provider.Provider
	dialer   *remote.Dialer
	cache    *artifact.Cache
	state    stateFolder
	errand   Errand
	// keys, during a rotation, are those that the next plan is for.
	keys *record.Keys
	// balanced is set when the provider is to run a load balancer for the API.
	balanced bool
	// chosen is a new cluster's release, and fetched what this run has asked the cache for.
	chosen  *release.Release
	fetched artifact.Set
	bundle  *artifact.Bundle
}

// Open connects to nothing yet.
func Open(cfg *spec.Config, opts Options) (*Cluster, error) {
	secrets, err := cfg.ReadSecrets(opts.Getenv)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Options: opts, spec: cfg, secrets: secrets, fetched: artifact.Set{}, state: stateFolder(filepath.Join(opts.StateDir, cfg.Name))}
	c.cache = artifact.New(artifact.Options{Dir: opts.CacheDir, Mirrors: cfg.Mirrors, Progress: opts.Progress})
	c.dialer = remote.NewDialer(remote.Options{
		Home: opts.Home, AgentSocket: opts.AgentSocket, KnownHosts: c.state.knownHosts(),
		AskPassphrase: opts.AskPassphrase, Progress: opts.Progress, Timeout: c.allow(loginLimit),
	})
	c.provider, err = c.openProvider()
	return c, err
}

// Close ends all connections.
func (c *Cluster) Close() { c.dialer.Close() }

// Known returns the clusters that this machine has a state folder for, or runs.
func Known(opts Options) ([]Summary, error) {
	known, err := readSummaries(opts.StateDir)
	if err != nil {
		return nil, err
	}
	running, err := local.Clusters(opts.LocalDir)
	if err != nil && !os.IsPermission(err) {
		return nil, err
	}
	for _, name := range running {
		if _, ok := known[name]; !ok {
			known[name] = Summary{Name: name, Provider: "local"}
		}
	}
	return sortedSummaries(known), nil
}

// Name returns the cluster's name.
func (c *Cluster) Name() string { return c.spec.Name }
