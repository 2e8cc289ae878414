package providertest

import (
	"os"
	"strings"
	"testing"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

// Spec lays layers over a cluster demo with the pools master and node.
func Spec(t *testing.T, layers ...string) *spec.Cluster {
	t.Helper()
	inputs := []spec.Input{{Name: "base", Data: []byte(`{apiVersion: slipway/v1, kind: Cluster, name: demo,
  pools: {master: {roles: [control-plane, etcd], count: 1}, node: {roles: [worker], count: 1}}}`)}}
	for _, layer := range layers {
		inputs = append(inputs, spec.Input{Name: "layer", Data: []byte(layer)})
	}
	cfg, err := spec.Load(inputs, nil)
	check(t, err)
	return &cfg.Cluster
}

// Options let in a user slipway, with one key.
func Options(t *testing.T, key string) provider.Options {
	return provider.Options{Home: t.TempDir(), Getenv: os.LookupEnv, Progress: progress.Discard{}, Access: func(string) (provider.Access, error) {
		return provider.Access{User: "slipway", Keys: []string{key}}, nil
	}}
}

// Want takes names of the form POOL-N.
func Want(names ...string) provider.Want {
	w := provider.Want{UID: "uid"}
	for _, name := range names {
		pool, _, _ := strings.Cut(name, "-")
		w.Machines = append(w.Machines, provider.Wanted{Name: name, Pool: pool})
	}
	return w
}

// Apply must succeed, and leave nothing to repair.
func Apply(t *testing.T, p provider.Provider, want provider.Want) provider.Fleet {
	t.Helper()
	fleet, err := p.Apply(t.Context(), want)
	check(t, err)
	same(t, "repairs", nil, fleet.Repairs)
	return fleet
}

// WantError demands an error with each of the parts.
func WantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got %v, want an error with %q", err, part)
		}
	}
}
