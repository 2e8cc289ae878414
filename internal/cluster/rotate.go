package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/kube"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

// issuer returns the spec's own CA, or none.
func (c *Cluster) issuer() (record.KeyPair, error) {
	if c.spec.CA == nil {
		return record.KeyPair{}, nil
	}
	pair, err := pki.ParseIssuer(c.secrets.Get(&c.spec.CA.Certificate), c.secrets.Get(&c.spec.CA.Key), time.Now())
	if err != nil {
		return pair, fmt.Errorf("ca.certificate: %w", err)
	}
	return pair, nil
}

// rekey is one more run of the plan, with other keys in the record.
func (r *run) rekey(ctx context.Context, d *decision, keys record.Keys) (*decision, error) {
	if err := everyHost(d); err != nil {
		return nil, err
	}
	r.keys = &keys
	return r.again(ctx, d.fleet)
}

// everyHost keeps a rotation from moving on while a host is still a phase behind.
func everyHost(d *decision) error {
	for _, m := range d.machines {
		if !m.Leaving && (m.Facts == nil || d.Held[m.Name] != "") {
			return fmt.Errorf("%s %s, and new keys must reach every host: bring it back or remove it, and run this again", m.Name, cmp.Or(d.Held[m.Name], "does not answer"))
		}
	}
	return nil
}

// rotateCA starts from a cluster that is wholly in the record's phase, since a plan has just been carried out.
func (r *run) rotateCA(ctx context.Context, d *decision) (_ *decision, err error) {
	for {
		keys, fresh, phase := d.record.Keys, record.Authorities{}, cmp.Or(d.record.Keys.Rotation, new(record.Rotation)).Phase
		if phase == record.Trust && keys.Rotation.Trusted.IsZero() {
			if d, err = r.noteTrusted(ctx, d); err != nil {
				return nil, err
			}
			continue
		}
		if phase != "" && phase == r.errand.StopAfter {
			r.Progress.Note("stopped after the phase %s; `slipway certs rotate-ca` goes on from here", phase)
			return d, nil
		}
		switch phase {
		case "":
			fresh, err = r.freshAuthorities(keys)
			r.Progress.Note("phase 1 of 3: trust the old and the new CAs")
		case record.Trust:
			err = r.rollPods(ctx, d, keys.Rotation.Trusted)
			r.Progress.Note("phase 2 of 3: reissue every certificate")
		case record.Reissue:
			r.Progress.Note("phase 3 of 3: drop the old CAs")
		case record.Drop:
			// API servers only ever add to this list of CAs, and write it anew once it is gone.
			if err := errors.Join(everyHost(d), d.kube.Delete(ctx, record.Object{APIVersion: "v1", Kind: "ConfigMap", Namespace: "kube-system", Name: "extension-apiserver-authentication"})); err != nil {
				return nil, err
			}
			return r.rekey(ctx, d, pki.Advance(keys, fresh))
		}
		if err == nil {
			d, err = r.rekey(ctx, d, pki.Advance(keys, fresh))
		}
		if err != nil {
			return nil, err
		}
	}
}

func (r *run) freshAuthorities(keys record.Keys) (record.Authorities, error) {
	issuer, err := r.issuer()
	if err == nil && issuer.Cert == keys.CA.Cert {
		err = errors.New("the spec's ca is the one that the cluster has: put its successor there, or drop the key for a CA of Slipway's")
	}
	if err != nil {
		return record.Authorities{}, err
	}
	return pki.NewAuthorities(issuer, time.Now())
}

func (r *run) noteTrusted(ctx context.Context, d *decision) (*decision, error) {
	keys := d.record.Keys
	if err := progress.Do(r.Progress, "cluster", "wait until every namespace has both CAs", func(progress.Task) error {
		return wait.Patiently(ctx, 5*time.Minute, func(ctx context.Context) error { return d.kube.Published(ctx, keys.Rotation.Other.CA.Cert) })
	}); err != nil {
		return nil, err
	}
	// Pods are stamped by the API servers' clocks, to the second.
	var ahead time.Duration
	for _, h := range d.topology.With(spec.ControlPlane) {
		if h.Facts != nil {
			ahead = max(ahead, h.Facts.Time.Sub(h.Facts.Clock.Seen))
		}
	}
	keys.Rotation = &record.Rotation{Phase: record.Trust, Other: keys.Rotation.Other, Trusted: time.Now().Add(ahead).UTC().Truncate(time.Second).Add(time.Second)}
	r.Progress.Note("a kubeconfig from `slipway kubeconfig` now works with both CAs; older ones stop working in the next phase")
	return r.rekey(ctx, d, keys)
}

// rollPods returns nil once no pod is left that may have read only the old CA.
func (r *run) rollPods(ctx context.Context, d *decision, trusted time.Time) error {
	for agreed := false; ; agreed = true {
		pods, err := d.kube.PodsWithCA(ctx, trusted)
		if err != nil || len(pods) == 0 {
			return err
		}
		rollable := slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !kube.Rollable(pod) })
		if len(rollable) == 0 {
			return fmt.Errorf("these pods are from before the new CA, and nothing would put them back: %s; let them end or delete them, and run this again", strings.Join(podNames(pods), ", "))
		}
		offer := &plan.Op{Action: rollOffer{}, Effect: plan.Disrupts}
		for _, name := range podNames(rollable) {
			offer.Changes = append(offer.Changes, plan.Change{Verb: plan.Restart, What: "pod " + name})
		}
		if !agreed {
			if err := r.Confirm(&Preview{Cluster: r.spec.Name, Plan: &plan.Plan{Ops: []*plan.Op{offer}}}); err != nil {
				return fmt.Errorf("%w; both CAs are trusted, and the rotation waits until those pods have been replaced", err)
			}
		}
		if err := progress.Do(r.Progress, "cluster", offer.Action.String(), func(task progress.Task) (err error) {
			for i := 0; i < len(rollable) && err == nil; i++ {
				err = d.kube.Roll(ctx, rollable[i], r.DrainTimeout, task)
			}
			return err
		}); err != nil {
			return fmt.Errorf("%w; mend that, and run this again", err)
		}
	}
}

type rollOffer struct{}

func (rollOffer) String() string { return "replace the pods that know only the old CA, one at a time" }

func podNames(pods []*corev1.Pod) (names []string) {
	for _, pod := range pods {
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return names
}

func (r *run) rotateEncryption(ctx context.Context, d *decision) (_ *decision, err error) {
	for last := false; !last && err == nil; {
		var keys record.Keys
		if keys, last = pki.AdvanceEncryption(d.record.Keys); last {
			if err := errors.Join(everyHost(d), progress.Do(r.Progress, "cluster", "write every Secret under the new key", func(task progress.Task) error {
				return d.kube.RewriteSecrets(ctx, task)
			})); err != nil {
				return nil, err
			}
		}
		d, err = r.rekey(ctx, d, keys)
	}
	return d, err
}
