package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

// Names become paths, cgroups and host names.
var validName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

type local struct {
	name   string
	subnet netip.Prefix
	spec   *spec.Cluster
	opts   Options
}

// New returns the provider of one cluster. It touches nothing.
func New(cfg *spec.Cluster, opts Options) (provider.Provider, error) {
	subnet := cmp.Or(cfg.Provider.Local, new(spec.LocalProvider)).Subnet
	if err := errors.Join(checkName("cluster", cfg.Name), checkSubnet(subnet)); err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(cmp.Or(opts.Dir, DefaultDir))
	if err != nil {
		return nil, err
	}
	opts.Dir = dir
	return &local{name: cfg.Name, subnet: subnet, spec: cfg, opts: opts}, nil
}

func checkName(kind, name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("%q cannot name a local %s: use up to 63 lower-case letters, digits and inner hyphens", name, kind)
	}
	return nil
}

func checkWant(want provider.Want) error {
	if want.UID == "" {
		return errors.New("a cluster needs a UID")
	}
	for _, m := range want.Machines {
		if err := checkName("machine", m.Name); err != nil {
			return err
		}
	}
	return checkBalancer(want.Balancer)
}

func (l *local) dir() string { return filepath.Join(l.opts.Dir, l.name) }

func (l *local) Name(pool string, taken func(string) bool) string {
	return provider.Numbered(pool, taken)
}

func (l *local) Clusters(context.Context) ([]string, error) { return Clusters(l.opts.Dir) }

func (l *local) HasBalancer(context.Context) (bool, error) { return true, nil }

func (l *local) List(ctx context.Context) (provider.Fleet, error) {
	c, err := loadCluster(l.dir())
	if c == nil {
		return provider.Fleet{}, err
	}
	if err := l.checkSameSubnet(c); err != nil {
		l.opts.reporter().Note("%v", err)
	}
	fleet, err := c.fleet(ctx)
	// The cluster was loaded for this call alone, and is not saved.
	if changed, refused := c.join(l.spec); changed || refused != nil {
		fleet.Additions = append(fleet.Additions, "isolated networks")
	}
	return fleet, err
}

func (c *cluster) fleet(ctx context.Context) (provider.Fleet, error) {
	repairs, err := c.networkRepairs(ctx)
	if err != nil {
		return provider.Fleet{}, err
	}
	fleet := provider.Fleet{UID: c.UID, Balancer: c.serving()}
	for _, r := range repairs {
		fleet.Repairs = append(fleet.Repairs, r.name)
	}
	for _, m := range c.Machines {
		fleet.Machines = append(fleet.Machines, c.describe(m))
	}
	if c.Balanced {
		fleet.Endpoint = c.endpoint().String()
	}
	return fleet, nil
}

func (l *local) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	if err := l.apply(ctx, want); err != nil {
		return provider.Fleet{}, err
	}
	return l.List(ctx)
}

func (l *local) apply(ctx context.Context, want provider.Want) error {
	if err := errors.Join(checkWant(want), checkMachine()); err != nil {
		return err
	}
	// Build before locking, so that other clusters need not wait for it.
	if !exists(filepath.Join(l.dir(), baseDir)) {
		if _, err := cachedImage(ctx, l.opts); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(l.opts.Dir, 0o755); err != nil {
		return err
	}
	unlock, err := lock(ctx, l.opts.Dir)
	if err != nil {
		return err
	}
	defer unlock()

	c, err := l.claim(ctx, want)
	if err != nil {
		return err
	}
	if err := c.ensureBase(ctx, l.opts); err != nil {
		return err
	}
	if err := c.ensureClientKey(); err != nil {
		return err
	}
	raiseInotifyLimit(l.opts.reporter())
	jobs := []func() error{func() error { return c.applyBalancer(ctx, want.Balancer, l.opts.reporter()) }}
	for _, m := range c.Machines {
		wanted := slices.Contains(want.Machines, provider.Wanted{Name: m.Name, Pool: m.Pool})
		if wanted && c.host(m).pid() == 0 {
			jobs = append(jobs, func() error {
				return progress.Do(l.opts.reporter(), m.Name, "start machine", func(progress.Task) error { return c.startHost(ctx, m) })
			})
		}
	}
	return provider.Together(jobs...)
}

// claim stores the UID, subnet and addresses, and then brings up the network that makes the subnet visibly taken.
func (l *local) claim(ctx context.Context, want provider.Want) (*cluster, error) {
	unlock, err := lockNetwork(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	c, err := l.load(want.UID)
	if err != nil {
		return nil, err
	}
	fresh := c == nil
	if fresh {
		subnet, err := l.freeSubnet()
		if err != nil {
			return nil, err
		}
		if err := removeVacant(l.dir()); err != nil {
			return nil, err
		}
		c = newCluster(l.dir(), want.UID, subnet)
	}
	if err := l.checkSameSubnet(c); err != nil {
		return nil, err
	}
	changed, err := c.admit(want)
	if err != nil {
		return nil, err
	}
	joined, err := c.join(l.spec)
	if err != nil {
		return nil, err
	}
	if fresh || changed || joined {
		// Others may see that the cluster exists, and no more.
		if err := errors.Join(makeDir(c.dir, 0o711), c.save()); err != nil {
			return nil, err
		}
	}
	return c, c.mendNetwork(ctx)
}

func (l *local) checkSameSubnet(c *cluster) error {
	if l.subnet.IsValid() && l.subnet != c.Subnet {
		return fmt.Errorf("cluster %s is on %s and cannot move to %s: put provider.local.subnet back, or take the cluster down first", l.name, c.Subnet, l.subnet)
	}
	return nil
}

// load returns the cluster, or nil if there is none. It refuses one with another UID.
func (l *local) load(uid string) (*cluster, error) {
	c, err := loadCluster(l.dir())
	if c != nil && c.UID != uid {
		return nil, provider.CheckUID(l.name, c.UID, uid)
	}
	return c, err
}

// change runs work under the lock, if the cluster exists.
func (l *local) change(ctx context.Context, uid string, work func(*cluster) error) error {
	if !exists(l.dir()) {
		return nil
	}
	if err := needRoot(); err != nil {
		return err
	}
	unlock, err := lock(ctx, l.opts.Dir)
	if err != nil {
		return err
	}
	defer unlock()
	c, err := loadCluster(l.dir())
	switch {
	case err != nil:
		return err
	case c == nil:
		_ = removeVacant(l.dir()) // A folder that holds anything else is not ours.
		return nil
	case c.UID != uid:
		return nil
	}
	return work(c)
}

func (l *local) Remove(ctx context.Context, uid, name string) error {
	return l.change(ctx, uid, func(c *cluster) error {
		m, ok := c.machine(name)
		if !ok {
			return nil
		}
		host := c.host(m)
		if err := refuseMounts(host.dir); err != nil {
			return err
		}
		if err := host.stop(ctx); err != nil {
			return err
		}
		if err := discard(host.dir); err != nil {
			return err
		}
		c.Machines = slices.DeleteFunc(c.Machines, func(other machine) bool { return other.Name == m.Name })
		return c.save()
	})
}

func (l *local) Destroy(ctx context.Context, uid string) error {
	return l.change(ctx, uid, func(c *cluster) error {
		if err := refuseMounts(c.dir); err != nil {
			return err
		}
		var jobs []func() error
		for _, ct := range c.containers() {
			jobs = append(jobs, func() error { return ct.stop(ctx) })
		}
		if err := provider.Together(jobs...); err != nil {
			return err
		}
		if err := c.removeNetwork(ctx); err != nil {
			return err
		}
		if err := removeTree(c.runPath()); err != nil {
			return err
		}
		_ = os.Remove(runRoot) // It stays while another cluster uses it.
		return c.erase()
	})
}
