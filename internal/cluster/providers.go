package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"slipway/internal/legacy"
	"slipway/internal/provider"
	"slipway/internal/provider/aws"
	"slipway/internal/provider/gce"
	"slipway/internal/provider/libvirt"
	"slipway/internal/provider/local"
	"slipway/internal/provider/openstack"
	"slipway/internal/spec"
)

// cloudUser logs in to a cloud's machines, unless the spec names another.
const cloudUser = "slipway"

// openProvider returns nil for the user's own servers, which no one makes.
func (c *Cluster) openProvider() (provider.Provider, error) {
	cfg, cloud := &c.spec.Cluster, provider.Options{Home: c.Home, Getenv: c.Getenv, Access: c.access, Progress: c.Progress}
	switch p := cfg.Provider; {
	case p.Local != nil:
		return local.New(cfg, c.localOptions())
	case p.OpenStack != nil:
		return openstack.New(cfg, cloud), nil
	case p.GCE != nil:
		settings, err := legacy.GCE(*p.GCE, c.Getenv)
		return gce.New(cfg, settings, cloud), err
	case p.AWS != nil:
		return aws.New(cfg, cloud), nil
	case p.Libvirt != nil:
		return libvirt.New(cfg, cloud, c.dialer, c.CacheDir), nil
	}
	return nil, nil
}

func (c *Cluster) localOptions() local.Options {
	return local.Options{Dir: c.LocalDir, CacheDir: c.CacheDir, Progress: c.Progress}
}

// Neighbours names all clusters that this one's provider has at its site.
func (c *Cluster) Neighbours(ctx context.Context) ([]string, error) { return c.provider.Clusters(ctx) }

// access trusts the user's own keys and none of Slipway's, so a lost state folder locks no one out.
func (c *Cluster) access(pool string) (provider.Access, error) {
	config, err := c.spec.Host("", pool, "")
	if err != nil {
		return provider.Access{}, err
	}
	keys, err := c.dialer.PublicKeys(string(config.SSH.KeyFile), c.secrets.Get(config.SSH.Passphrase))
	if err == nil && len(keys) == 0 {
		err = errors.New("you have no SSH key for the new machines to trust: make one with ssh-keygen, or set ssh.keyFile")
	}
	return provider.Access{User: cmp.Or(config.SSH.User, cloudUser), Keys: keys, Listed: config.SSH.AuthorizedKeys}, err
}

// needsBalancer reports whether several API servers lack one address.
func (c *Cluster) needsBalancer() bool {
	return c.spec.Size(spec.ControlPlane) > 1 && c.spec.API.PublicName == "" && !c.spec.API.VirtualAddress.IsValid() && c.spec.Size(spec.LB) == 0
}

// chooseBalancer keeps the one that a cluster has, since kubeconfigs name it. A cloud without any gets an lb host.
func (c *Cluster) chooseBalancer(ctx context.Context, have provider.Fleet) (err error) {
	_, listed := c.spec.Pools[spec.BalancerPool]
	added := !listed && c.spec.API.PublicName == "" && slices.ContainsFunc(have.Machines, func(m provider.Machine) bool { return m.Pool == spec.BalancerPool })
	if c.balanced = !c.spec.OnCloud() || have.Balancer.Port != 0; c.balanced || !c.needsBalancer() && !added {
		return nil
	}
	if c.balanced, err = c.provider.HasBalancer(ctx); err != nil || c.balanced && !added {
		return err
	}
	if listed {
		return fmt.Errorf("this cloud has no load balancers, and %d control-plane hosts need one address: give a host the role lb, or set api.publicName", c.spec.Size(spec.ControlPlane))
	}
	c.balanced = false
	c.spec.AddBalancerPool()
	c.Progress.Note("one machine in a pool %[1]s balances the API in place of the cloud; to choose its settings, list pools.%[1]s with roles: [lb]", spec.BalancerPool)
	return nil
}
