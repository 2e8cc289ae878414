package providertest

import (
	"os"
	"slices"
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
	const policy = `{"Version": "2012-10-17",
		"Statement": [{"Effect": "Allow", "Action": "ec2:Get*", "Resource": "*"}]}`
	return provider.Options{
		Home: t.TempDir(), Getenv: os.LookupEnv, Progress: progress.Discard{},
		Identity: provider.Identity{Policy: policy, Grants: []string{"member"}},
		Access: func(string) (provider.Access, error) {
			return provider.Access{User: "slipway", Keys: []string{key}}, nil
		},
	}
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
	same(t, "repairs and additions", nil, append(fleet.Repairs, fleet.Additions...))
	return fleet
}

// Narrow applies a spec whose firewall admits less. isOpen must hold until Revoke, and not afterwards.
func Narrow(t *testing.T, p provider.Provider, want provider.Want, isOpen func() bool) provider.Fleet {
	t.Helper()
	if fleet := Apply(t, p, want); len(fleet.Revocations) == 0 || !isOpen() {
		t.Fatalf("Apply has shut something, and leaves these to revoke: %q", fleet.Revocations)
	}
	check(t, p.(provider.Revoker).Revoke(t.Context(), want.UID))
	fleet, err := p.List(t.Context())
	check(t, err)
	same(t, "what is left to do", nil, slices.Concat(fleet.Repairs, fleet.Additions, fleet.Revocations))
	same(t, "open after Revoke", false, isOpen())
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

// WantProblems demands that a Checker finds one problem for each of the parts, and no other.
func WantProblems(t *testing.T, p provider.Provider, want provider.Want, parts ...string) provider.Report {
	t.Helper()
	report := p.(provider.Checker).Check(t.Context(), want.Machines, want.Balancer.Port != 0)
	isFound := func(part string) bool {
		return strings.Contains(strings.Join(report.Problems, "\n"), part)
	}
	lacking := slices.DeleteFunc(slices.Clone(parts), isFound)
	if len(lacking) > 0 || len(report.Problems) != len(parts) {
		t.Errorf("want problems with %q, and got:\n%s\nwith the notes %q",
			parts, strings.Join(report.Problems, "\n"), report.Notes)
	}
	return report
}

// Balanced is a Want with a balancer in front of the machines of the pool master.
func Balanced(names ...string) provider.Want {
	w := Want(names...)
	w.Balancer = provider.Balancer{Port: 6443, CheckPath: "/readyz"}
	for _, m := range w.Machines {
		if m.Pool == "master" {
			w.Balancer.Members = append(w.Balancer.Members, m.Name)
		}
	}
	return w
}
