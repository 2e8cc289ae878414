package decide

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/pki"
	"slipway/internal/provider"
	"slipway/internal/record"
)

// notes returns what the operator should know and need not act on. A preemptible host that does not answer,
// or a machine that the plan starts, is not left out, and so is taken off the decision's list.
func (r *round) notes(d *Decision) (notes []string) {
	if r.specNamesAnotherCA(d.Record) {
		notes = append(notes, "the spec's ca is not the cluster's; `slipway certs rotate-ca` moves to it")
	}
	for _, h := range d.Topology.Hosts {
		if h.Preemptible && d.Unreachable[h.Name] != nil {
			delete(d.Unreachable, h.Name)
			notes = append(notes, fmt.Sprintf(
				"%s is preemptible and does not answer; if it is gone for good, run `slipway node remove %[1]s`",
				h.Name))
		}
	}
	for _, m := range r.world.Machines {
		if m.State == provider.Stopped {
			delete(d.Unreachable, m.Name)
		}
		if len(m.Outdated) > 0 && !m.Leaving {
			notes = append(notes, fmt.Sprintf("%s is out of date (%s); `slipway node replace %[1]s` makes it anew",
				m.Name, strings.Join(m.Outdated, "; ")))
		}
	}
	if len(r.world.Missing) > 0 || r.removing != "" {
		return notes
	}
	for _, name := range slices.Sorted(maps.Keys(r.Spec.Hosts)) {
		if !r.Spec.IsOwn(name) && r.world.Find(name) == nil {
			notes = append(notes, fmt.Sprintf("hosts.%s has no effect: there is no such machine", name))
		}
	}
	return notes
}

func (r *round) specNamesAnotherCA(next *record.Record) bool {
	if r.Spec.CA == nil || next.Keys.Rotation != nil {
		return false
	}
	issuer, err := r.issuer()
	return err != nil || issuer.Cert != next.Keys.CA.Cert
}

// issuer returns the spec's own CA, or none.
func (r *round) issuer() (record.KeyPair, error) {
	if r.Spec.CA == nil {
		return record.KeyPair{}, nil
	}
	pair, err := pki.ParseIssuer(r.Secrets.Get(&r.Spec.CA.Certificate), r.Secrets.Get(&r.Spec.CA.Key), r.world.Now)
	if err != nil {
		return pair, fmt.Errorf("ca.certificate: %w", err)
	}
	return pair, nil
}
