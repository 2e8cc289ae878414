// Package libvirt makes a cluster's machines as QEMU domains on one libvirt host.
package libvirt

import (
	"context"
	"slices"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

type libvirt struct {
	provider.Options
	spec     *spec.Cluster
	cfg      *spec.LibvirtProvider
	dialer   *remote.Dialer
	cacheDir string
	// runDir has the daemons' sockets.
	runDir string
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cfg *spec.Cluster, opts provider.Options, dialer *remote.Dialer, cacheDir string) provider.Provider {
	return &libvirt{
		Options: opts, spec: cfg, cfg: cfg.Provider.Libvirt, dialer: dialer, cacheDir: cacheDir, runDir: "/run/libvirt",
	}
}

func (l *libvirt) Name(pool string, taken func(string) bool) string {
	return provider.Hashed(l.spec, pool, taken)
}

func (l *libvirt) HasBalancer(context.Context) (bool, error) { return false, nil }

func (l *libvirt) Clusters(ctx context.Context) (names []string, err error) {
	err = l.with(ctx, func(s *session) error { names = slices.Sorted(slices.Values(s.clusters)); return nil })
	return names, err
}

func (l *libvirt) List(ctx context.Context) (fleet provider.Fleet, err error) {
	err = l.with(ctx, func(s *session) error {
		fleet.UID = s.uid
		for _, d := range s.domains {
			fleet.Machines = append(fleet.Machines, s.describe(d))
		}
		for _, name := range s.stoppedNetworks() {
			fleet.Repairs = append(fleet.Repairs, "network "+name)
		}
		return nil
	})
	return fleet, err
}

func (l *libvirt) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	if err := l.with(ctx, func(s *session) error { return s.apply(ctx, want) }); err != nil {
		return provider.Fleet{}, err
	}
	return l.List(ctx)
}

func (s *session) apply(ctx context.Context, want provider.Want) error {
	if err := provider.CheckUID(s.spec.Name, s.uid, want.UID); err != nil {
		return err
	}
	s.uid = want.UID
	if err := s.makeNetworks(); err != nil {
		return err
	}
	p, err := s.openPool(true)
	if err != nil {
		return err
	}
	// In turn, since each takes the next free addresses.
	for _, wanted := range want.Machines {
		if s.find(wanted.Name) == nil {
			if err := s.defineDomain(ctx, p, wanted); err != nil {
				return err
			}
		}
	}
	return provider.Each(want.Machines, func(wanted provider.Wanted) error {
		d := s.find(wanted.Name)
		if d.running {
			return nil
		}
		return progress.Do(s.Progress, wanted.Name, "start machine", func(progress.Task) error { return s.start(ctx, p, d) })
	})
}

func (l *libvirt) Remove(ctx context.Context, uid, name string) error {
	return l.with(ctx, func(s *session) error {
		if s.uid != uid || s.find(name) == nil {
			return nil
		}
		return s.deleteDomain(*s.find(name))
	})
}

func (l *libvirt) Destroy(ctx context.Context, uid string) error {
	return l.with(ctx, func(s *session) error {
		if s.uid != uid {
			return nil
		}
		for _, d := range s.domains {
			if err := s.deleteDomain(d); err != nil {
				return err
			}
		}
		if s.site != nil {
			if err := s.deleteStorage(); err != nil {
				return err
			}
		}
		return s.deleteNetworks()
	})
}
