package site

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/cloudcontrol"
	"slipway/internal/legacy"
	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/provider/aws"
	"slipway/internal/provider/gce"
	"slipway/internal/provider/libvirt"
	"slipway/internal/provider/local"
	"slipway/internal/provider/openstack"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// cloudUser logs in to a cloud's machines, unless the spec names another.
const cloudUser = "slipway"

// openProvider returns nil for the user's own servers, which no one makes.
func (s *Site) openProvider() (provider.Provider, error) {
	cfg := &s.Spec.Cluster
	cloud := provider.Options{Home: s.Home, Getenv: s.Getenv, Access: s.access, Progress: s.Progress}
	if controllers := cloudcontrol.Of(cfg); controllers != nil {
		cloud.Identity = controllers.Identity
	}
	switch p := cfg.Provider; {
	case p.Local != nil:
		return local.New(cfg, s.localOptions())
	case p.OpenStack != nil:
		return openstack.New(cfg, cloud), nil
	case p.GCE != nil:
		settings, err := legacy.GCE(*p.GCE, s.Getenv)
		return gce.New(cfg, settings, cloud), err
	case p.AWS != nil:
		return aws.New(cfg, cloud), nil
	case p.Libvirt != nil:
		return libvirt.New(cfg, cloud, s.dialer, s.CacheDir), nil
	}
	return nil, nil
}

func (s *Site) localOptions() local.Options {
	return local.Options{Dir: s.LocalDir, CacheDir: s.CacheDir, Progress: s.Progress}
}

// Provider implements rollout.Site.
func (s *Site) Provider() provider.Provider { return s.provider }

// NewName implements observe.Site.
func (s *Site) NewName(pool string, taken func(string) bool) string {
	return s.provider.Name(pool, taken)
}

// Fleet implements observe.Site.
func (s *Site) Fleet(ctx context.Context) (world.Fleet, error) {
	if s.provider == nil {
		return world.Fleet{}, nil
	}
	have, err := s.provider.List(ctx)
	if err != nil {
		return world.Fleet{}, err
	}
	fleet := world.Fleet{Fleet: have, HasProvider: true}
	if fleet.Location, err = s.locate(ctx, have.UID != ""); err != nil {
		return world.Fleet{}, err
	}
	fleet.Balanced, err = s.chooseBalancer(ctx, have)
	return fleet, err
}

// CheckCloud implements observe.Site.
func (s *Site) CheckCloud(ctx context.Context, fresh []provider.Wanted, withBalancer bool) (report provider.Report) {
	if checker, ok := s.provider.(provider.Checker); ok {
		_ = progress.Do(s.Progress, "cluster", "check the cloud", func(progress.Task) error {
			report = checker.Check(ctx, fresh, withBalancer)
			return nil
		})
	}
	return report
}

// access trusts the user's own keys and none of Slipway's, so a lost state folder locks no one out.
func (s *Site) access(pool string) (provider.Access, error) {
	config, err := s.Spec.Host("", pool, "")
	if err != nil {
		return provider.Access{}, err
	}
	keys, err := s.dialer.PublicKeys(string(config.SSH.KeyFile), s.Secrets.Get(config.SSH.Passphrase))
	if err == nil && len(keys) == 0 {
		err = errors.New("you have no SSH key for the new machines to trust: " +
			"make one with ssh-keygen, or set ssh.keyFile")
	}
	return provider.Access{User: cmp.Or(config.SSH.User, cloudUser), Keys: keys, Listed: config.SSH.AuthorizedKeys}, err
}

// NeedsBalancer reports whether several API servers lack one address.
func (s *Site) NeedsBalancer() bool {
	hasOneAddress := s.Spec.API.PublicName != "" || s.Spec.API.VirtualAddress.IsValid() || s.Spec.Size(spec.LB) > 0
	return s.Spec.Size(spec.ControlPlane) > 1 && !hasOneAddress
}

// chooseBalancer reports whether the provider is to balance the API. A cluster keeps the balancer that it has,
// since kubeconfigs name it. On a cloud that has none, it completes the spec with a pool of one lb host.
func (s *Site) chooseBalancer(ctx context.Context, have provider.Fleet) (byProvider bool, err error) {
	if !s.Spec.OnCloud() || have.Balancer.Port != 0 {
		return true, nil
	}
	_, poolIsListed := s.Spec.Pools[spec.BalancerPool]
	isBalancer := func(m provider.Machine) bool { return m.Pool == spec.BalancerPool }
	addedEarlier := !poolIsListed && s.Spec.API.PublicName == "" && slices.ContainsFunc(have.Machines, isBalancer)
	if !addedEarlier {
		if !s.NeedsBalancer() {
			return false, nil
		}
		if byProvider, err = s.provider.HasBalancer(ctx); err != nil || byProvider {
			return byProvider, err
		}
	}
	if poolIsListed {
		return false, fmt.Errorf("this cloud has no load balancers, and %d control-plane hosts need one address: "+
			"give a host the role lb, or set api.publicName", s.Spec.Size(spec.ControlPlane))
	}
	s.Spec.AddBalancerPool()
	s.Progress.Note("one machine in a pool %[1]s balances the API in place of the cloud; "+
		"to choose its settings, list pools.%[1]s with roles: [lb]", spec.BalancerPool)
	return false, nil
}
