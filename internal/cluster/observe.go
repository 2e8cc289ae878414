package cluster

import (
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/internal/etcd"
	"slipway/internal/facts"
	"slipway/internal/kube"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/render"
	"slipway/internal/spec"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

// clients reach etcd and the API through the hosts' SSH connections, so neither need be open to the operator.
type clients struct {
	etcd *etcd.Client
	kube *kube.Client
}

func connect(t *topology.Cluster, hosts map[string]*remote.Host, r *record.Record) (*clients, error) {
	ca, err := pki.Load(r.Keys)
	if err != nil {
		return nil, err
	}
	with := func(role spec.Role) (conns []*remote.Host) {
		for _, h := range slices.Concat(t.With(role), t.Leaving) {
			if h.Is(role) && h.Facts != nil {
				conns = append(conns, hosts[h.Name])
			}
		}
		return conns
	}
	// These credentials live only in this process.
	identity := pki.Request{User: "slipway", Groups: []string{"system:masters"}, Lifetime: 48 * time.Hour}
	etcdTLS, err := ca.Etcd.ClientTLS(identity, time.Now())
	if err != nil {
		return nil, err
	}
	apiTLS, err := ca.Cluster.ClientTLS(identity, time.Now())
	if err != nil {
		return nil, err
	}
	c := &clients{etcd: etcd.New(etcdTLS, with(spec.Etcd))}
	c.kube, err = kube.New(apiTLS, t.Spec.API.Port, with(spec.ControlPlane))
	return c, err
}

// observe asks etcd and the API what they hold. One that does not answer is a fact, not an error.
func (c *clients) observe(ctx context.Context, stored *record.Record, charts map[string]spec.Chart) (live facts.Cluster, err error) {
	if stored == nil {
		return live, nil
	}
	var group errgroup.Group
	reading, giveUp := context.WithCancel(ctx)
	defer giveUp()
	group.Go(func() error {
		// An API server calls itself ready for a moment after etcd has lost its quorum, and then answers nothing.
		if live.Etcd, _ = c.etcd.Members(ctx); live.Etcd == nil {
			time.AfterFunc(5*time.Second, giveUp)
		}
		return nil
	})
	if live.Serving = c.kube.Ready(ctx) == nil; live.Serving {
		group.Go(func() (err error) {
			live.Nodes, err = c.kube.Nodes(reading)
			return err
		})
		group.Go(func() (err error) {
			live.Objects, err = c.kube.Objects(reading, stored.Objects)
			return err
		})
		if stored.DNSPort != ports.DNS {
			group.Go(func() error {
				policies, err := c.kube.NetworkPolicies(reading)
				live.OldDNSPolicies = facts.OldDNSPolicies(policies)
				return err
			})
		}
		live.Releases = map[record.Release]bool{}
		group.Go(func() (err error) {
			for name, chart := range charts {
				release := render.Release(name, chart)
				if live.Releases[release], err = c.kube.Deployed(reading, release); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err = group.Wait(); err != nil && reading.Err() != nil {
		return facts.Cluster{}, ctx.Err()
	}
	return live, err
}

// doubtLimit is how long etcd or the API may be silent, while their units run, before they count as down.
const doubtLimit = 20 * time.Second

// observePatiently does not take one missed answer for an outage: a plan restarts what is down all at once.
func (c *clients) observePatiently(ctx context.Context, t *topology.Cluster, stored *record.Record) (facts.Cluster, error) {
	running := func(role spec.Role, unit string) (n int) {
		for _, h := range t.With(role) {
			if h.Facts != nil && h.Facts.Units[unit].Active && h.Facts.Units[unit].Applied != "" {
				n++
			}
		}
		return n
	}
	for began := time.Now(); ; {
		live, err := c.observe(ctx, stored, t.Spec.Services.Charts)
		if err != nil || stored == nil || time.Since(began) > doubtLimit {
			return live, err
		}
		etcdInDoubt := live.Etcd == nil && running(spec.Etcd, "etcd") > len(stored.Etcd.Members)/2
		apiInDoubt := live.Etcd != nil && !live.Serving && running(spec.ControlPlane, "kube-apiserver") > 0
		if !etcdInDoubt && !apiInDoubt {
			return live, nil
		}
		if err := wait.Sleep(ctx, time.Second/4); err != nil {
			return live, err
		}
	}
}
