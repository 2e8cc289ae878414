package site

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/google/renameio/v2"

	"slipway/internal/engine"
	"slipway/internal/pki"
	"slipway/internal/provider/local"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/statedir"
)

// A Result is how an `up` ended, and how to use the cluster.
type Result struct {
	statedir.Summary
	Changed bool `json:"changed"`
	Nodes   int  `json:"nodes"`
	// Waiting is set while the nodes wait for the user's own pod network.
	Waiting    bool   `json:"waitingForPodNetwork,omitempty"`
	Registry   string `json:"registry,omitempty"`
	Kubeconfig string `json:"kubeconfig"`
	Kubectl    string `json:"kubectl,omitempty"`
	// Sent is how many bytes of programs went from this machine to the hosts.
	Sent int64         `json:"bytesSent"`
	Took time.Duration `json:"-"`
}

// Finish leaves a kubeconfig and a summary in the state folder, and says how to use the cluster.
func (s *Site) Finish(ctx context.Context, o *engine.Outcome) (*Result, error) {
	result := &Result{
		Changed: o.Changed, Sent: o.Sent, Waiting: o.Last.Unnetworked,
		Registry: render.RegistryAddress(o.Last.Topology), Kubeconfig: s.State.Kubeconfig(),
	}
	for _, node := range o.Last.Topology.Nodes() {
		if node.Facts != nil {
			result.Nodes++
		}
	}
	kubeconfig, err := s.Kubeconfig(o.Record, pki.Request{})
	if err != nil {
		return nil, err
	}
	if result.Kubectl, err = s.Software.Tool(ctx, o.Last.Release, release.Kubectl); err != nil {
		s.Progress.Note("no kubectl for this machine: %v", err)
	}
	result.Summary, err = s.Remember(o.Record)
	return result, errors.Join(err, renameio.WriteFile(result.Kubeconfig, kubeconfig, 0o600))
}

// Remember saves a record's summary for the commands that ask no host.
func (s *Site) Remember(r *record.Record) (statedir.Summary, error) {
	summary := statedir.Summary{
		Name: r.Name, Provider: s.Spec.ProviderName(), UID: r.UID, Kubernetes: r.Kubernetes,
		Endpoint: endpoint(r).URL(), Hosts: len(r.Hosts),
	}
	return summary, s.State.Save(summary, r.Addresses())
}

// Known returns the clusters that this machine has a state folder for, or runs, sorted by name.
func Known(opts Options) ([]statedir.Summary, error) {
	known, err := statedir.Summaries(opts.StateDir)
	if err != nil {
		return nil, err
	}
	running, err := local.Clusters(opts.LocalDir)
	if err != nil && !os.IsPermission(err) {
		return nil, err
	}
	for _, name := range running {
		known[name] = cmp.Or(known[name], statedir.Summary{Name: name, Provider: "local"})
	}
	list := []statedir.Summary{}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		list = append(list, known[name])
	}
	return list, nil
}
