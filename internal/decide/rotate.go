package decide

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/world"
)

// A rotation is the ordinary plan once for each phase, with other keys in the record. The record holds
// the phase, and the next one begins only when the cluster is wholly in that, so any run can go on from any other.

// RotateCA replaces the CAs: trust both, reissue, drop the old. It ends early after the phase StopAfter.
type RotateCA struct{ StopAfter record.Phase }

// RotateServiceAccountKey replaces the key that signs tokens: accept both, sign with the new, drop the old.
type RotateServiceAccountKey struct{}

// RotateEncryptionKey replaces the key of the Secrets: the new one reads, then writes, and then the old one goes.
type RotateEncryptionKey struct{}

// Scope implements Goal.
func (RotateCA) Scope() world.Scope { return world.Scope{} }

// Scope implements Goal.
func (RotateServiceAccountKey) Scope() world.Scope { return world.Scope{} }

// Scope implements Goal.
func (RotateEncryptionKey) Scope() world.Scope { return world.Scope{} }

func (g RotateCA) decide(r *round) (*Decision, error) { return r.rotate(g, g.step) }

func (g RotateServiceAccountKey) decide(r *round) (*Decision, error) { return r.rotate(g, g.step) }

func (g RotateEncryptionKey) decide(r *round) (*Decision, error) { return r.rotate(g, g.step) }

// A rotationStep is what follows once the cluster is wholly in the recorded phase.
type rotationStep struct {
	// ops come first, one after the other.
	ops []*plan.Op
	// keys, if set, are those that every host is then brought to.
	keys *record.Keys
	note string
	last bool
}

// rotate plans what is left of the recorded phase, or else the next step.
func (r *round) rotate(goal Goal, next func(*round, *Decision) (rotationStep, error)) (*Decision, error) {
	req := request{again: goal, afterwards: goal}
	d, err := r.converge(req)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(d.Ops, func(op *plan.Op) bool { return op.OnMachines() && !op.Deferred }) {
		d.Next = goal
		return d, nil
	}
	if err := r.checkEveryHostTakesPart(); err != nil {
		return nil, err
	}
	if !d.Empty() || d.Next != nil {
		d.Next, d.Notes = goal, append(d.Notes, "the same run goes on with the rotation after this")
		return d, nil
	}
	step, err := next(r, d)
	if err != nil {
		return nil, err
	}
	if step.keys != nil {
		req.keys = step.keys
		if d, err = r.converge(req); err != nil {
			return nil, err
		}
	}
	for _, op := range slices.Backward(step.ops) {
		d.Prepend(op)
	}
	if step.note != "" {
		d.Notes = append(d.Notes, step.note)
	}
	if !step.last {
		d.Next = goal
	}
	return d, nil
}

// checkEveryHostTakesPart keeps a rotation from moving on while a host may be a phase behind.
func (r *round) checkEveryHostTakesPart() error {
	for _, m := range r.world.Machines {
		why := r.whySkipped(m.Name, m.Pool)
		if why == "" && !m.Answers() && !m.Leaving {
			why = "does not answer"
		}
		if why != "" {
			return fmt.Errorf("%s %s, and new keys must reach every host: "+
				"bring it back or remove it, and run this again",
				m.Name, why)
		}
	}
	return nil
}

func (g RotateCA) step(r *round, settled *Decision) (rotationStep, error) {
	keys := settled.Record.Keys
	rotation, next := keys.Rotation, new(pki.Advance(keys, record.Authorities{}))
	switch {
	case rotation == nil:
		fresh, err := r.freshAuthorities(keys)
		return rotationStep{keys: new(pki.Advance(keys, fresh)), note: "phase 1 of 3: trust the old and the new CAs; " +
			"the pods that know only the old ones are replaced next, and each later phase restarts the same units"}, err
	case rotation.Phase == record.Trust && rotation.Trusted.IsZero():
		return rotationStep{
			ops: []*plan.Op{
				{Action: plan.AwaitCA{Certificate: rotation.Other.CA.Cert}},
				updatesRecord(plan.MarkCAsTrusted{Clock: serverClock(settled.Topology)}),
			},
			note: "a kubeconfig from `slipway kubeconfig` now works with both CAs; " +
				"older ones stop working in the next phase",
		}, nil
	case rotation.Phase == g.StopAfter:
		note := fmt.Sprintf("stopped after the phase %s; `slipway certs rotate-ca` goes on from here", g.StopAfter)
		return rotationStep{note: note, last: true}, nil
	case rotation.Phase == record.Trust:
		if op, err := r.replaceOldPods(rotation.Trusted, facts.MountsCA, "CA"); op != nil || err != nil {
			return rotationStep{ops: []*plan.Op{op}}, err
		}
		return rotationStep{keys: next, note: "phase 2 of 3: reissue every certificate"}, nil
	case rotation.Phase == record.Reissue:
		return rotationStep{keys: next, note: "phase 3 of 3: drop the old CAs"}, nil
	}
	forget := &plan.Op{Action: plan.ForgetClientCAs{}, Effect: plan.Adds,
		Changes: []plan.Change{{Verb: plan.Update, What: "the API's published list of client CAs"}}}
	return rotationStep{ops: []*plan.Op{forget}, keys: next, last: true}, nil
}

func (r *round) freshAuthorities(keys record.Keys) (record.Authorities, error) {
	issuer, err := r.issuer()
	if err != nil {
		return record.Authorities{}, err
	}
	if issuer.Cert == keys.CA.Cert {
		return record.Authorities{}, errors.New("`ca` is already this cluster's CA: " +
			"set it to the new CA, or remove `ca` to have one generated")
	}
	return pki.NewAuthorities(issuer, r.world.Now)
}

func (RotateServiceAccountKey) step(r *round, settled *Decision) (rotationStep, error) {
	rotation := settled.Record.Keys.ServiceAccountRotation
	next, err := pki.AdvanceServiceAccount(settled.Record.Keys, r.NewTokenKey)
	switch {
	case rotation == nil:
		return rotationStep{keys: &next, note: "phase 1 of 3: accept tokens from the old and a new key; " +
			"the new one signs next, and then the pods and Secrets " +
			"that hold a token from the old one get new ones"}, err
	case rotation.Phase == record.Trust:
		return rotationStep{keys: &next, note: "phase 2 of 3: sign with the new key"}, nil
	case rotation.Phase == record.Reissue && rotation.Signing.IsZero():
		ops, err := r.reissueTokens()
		mark := updatesRecord(plan.MarkKeySigning{Clock: serverClock(settled.Topology)})
		return rotationStep{ops: append(ops, mark)}, err
	case rotation.Phase == record.Reissue:
		op, err := r.replaceOldPods(rotation.Signing, facts.MountsToken, "service-account key")
		if op != nil || err != nil {
			return rotationStep{ops: []*plan.Op{op}}, err
		}
		return rotationStep{keys: &next, note: "phase 3 of 3: refuse tokens from the old key"}, nil
	}
	return rotationStep{keys: &next, last: true}, nil
}

// reissueTokens plans new tokens for the Secrets that hold one, if there are any.
func (r *round) reissueTokens() ([]*plan.Op, error) {
	secrets, err := r.world.TokenSecrets.Get()
	if err != nil {
		return nil, fmt.Errorf("cannot tell which Secrets hold a token from the old key: %w", err)
	}
	if len(secrets) == 0 {
		return nil, nil
	}
	op := &plan.Op{Action: plan.ReissueTokens{Secrets: secrets}, Effect: plan.Disrupts}
	for _, ref := range secrets {
		op.Changes = append(op.Changes,
			plan.Change{Verb: plan.Update, What: ref.String(), Why: "copies of its old token stop working in phase 3"})
	}
	return []*plan.Op{op}, nil
}

func (RotateEncryptionKey) step(_ *round, settled *Decision) (rotationStep, error) {
	for _, h := range settled.Topology.With(spec.ControlPlane) {
		if _, isUsers := h.Settings.APIServer.Flags["encryption-provider-config"]; isUsers {
			return rotationStep{}, fmt.Errorf("%s encrypts Secrets by a file of yours, so a new key of "+
				"Slipway's would change nothing: replace the key in that file", h.Name)
		}
	}
	keys, last := pki.AdvanceEncryption(settled.Record.Keys)
	if !last {
		return rotationStep{keys: &keys, note: "the API servers restart three times: " +
			"to read with the new key, to write with it, and to drop the old one"}, nil
	}
	rewrite := &plan.Op{Action: plan.RewriteSecrets{}, Effect: plan.Adds,
		Changes: []plan.Change{{Verb: plan.Update, What: "every Secret, as etcd stores it"}}}
	return rotationStep{ops: []*plan.Op{rewrite}, keys: &keys, last: true}, nil
}

func updatesRecord(action plan.Action) *plan.Op {
	return &plan.Op{Action: action, Effect: plan.Adds, Changes: []plan.Change{{Verb: plan.Update, What: "the record"}}}
}

func serverClock(t *topology.Cluster) plan.ServerClock {
	var ahead time.Duration
	for _, h := range t.With(spec.ControlPlane) {
		ahead = max(ahead, h.Facts.Time.Sub(h.Facts.Clock.Seen))
	}
	return plan.ServerClock(ahead)
}

// replaceOldPods plans new pods for those from before a time that hold what is old. It returns nil if none is left.
func (r *round) replaceOldPods(before time.Time, holdsIt func(*corev1.Pod) bool, what string) (*plan.Op, error) {
	pods, err := r.world.Pods.Get()
	if err != nil {
		return nil, fmt.Errorf("cannot tell which pods are from before the new %s: %w", what, err)
	}
	var replaceable, others []*corev1.Pod
	for _, pod := range pods {
		runs := !facts.Ended(pod) && pod.Spec.NodeName != ""
		switch {
		case !runs || !pod.CreationTimestamp.Time.Before(before) || !holdsIt(pod):
		case facts.Replaceable(pod):
			replaceable = append(replaceable, pod)
		default:
			others = append(others, pod)
		}
	}
	if len(replaceable) == 0 && len(others) > 0 {
		return nil, fmt.Errorf("these pods are from before the new %s, and nothing would put them back: %s; "+
			"let them end or delete them, and run this again", what, strings.Join(facts.PodNames(others), ", "))
	}
	if len(replaceable) == 0 {
		return nil, nil
	}
	op := &plan.Op{Action: plan.ReplacePods{Pods: replaceable, Old: what}, Effect: plan.Disrupts}
	for _, name := range facts.PodNames(replaceable) {
		op.Changes = append(op.Changes, plan.Change{Verb: plan.Restart, What: "pod " + name})
	}
	return op, nil
}
