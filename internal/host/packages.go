package host

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/plan"
	"slipway/internal/spec"
)

func (w *writer) InstallPackages(ctx context.Context, a plan.InstallPackages) error {
	var names, services []string
	for _, p := range a.Packages {
		names = append(names, p.Name)
		if p.Service != "" {
			services = append(services, p.Service)
		}
	}
	s := newScript()
	s.export(a.Env)
	// An interrupted run must not leave the package database half written.
	s.raw("trap '' TERM HUP PIPE")
	switch w.facts.OS.Family {
	case spec.Debian:
		// A new cloud machine is often still running its own apt.
		s.raw("export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l")
		s.raw("apt-get -q -o DPkg::Lock::Timeout=300 update >&2 || true")
		if a.Upgrade {
			s.raw("apt-get -q -y -o DPkg::Lock::Timeout=300 -o Dpkg::Options::=--force-confold upgrade >&2")
		}
		s.each("apt-get -q -y -o DPkg::Lock::Timeout=300 install --no-install-recommends >&2", names)
	case spec.RHEL:
		if a.Upgrade {
			s.raw("dnf -q -y upgrade >&2")
		}
		s.each("dnf -q -y install >&2", names)
	default:
		return fmt.Errorf("%s is not a distribution whose packages Slipway can install: install %s yourself",
			w.facts.OS.Name, strings.Join(names, ", "))
	}
	// Debian starts a package's service; these were not there a moment ago, so no one else uses them.
	s.each("systemctl disable --now", services)
	if err := w.run(ctx, "install packages", s); err != nil {
		return fmt.Errorf("%w\nmend the host's package sources, or install %s yourself", err, strings.Join(names, ", "))
	}
	return nil
}
