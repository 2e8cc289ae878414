package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/distro"
	"slipway/internal/plan"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

// A PackageLockError says that another process is using the host's package manager. Trying again will help.
type PackageLockError struct {
	// Reason is the package manager's own line, which names the lock and who holds it.
	Reason string
}

func (e *PackageLockError) Error() string { return e.Reason }

// lockMessage is how apt, dpkg, dnf 4 and dnf 5 say that a lock is taken.
var lockMessage = regexp.MustCompile(
	`Could not get lock .*|dpkg .* lock.* by another process.*|\w+ already locked by .*|Failed to obtain rpm .* lock.*`)

// InstallPackages waits for no lock, so that its caller can say what it waits for.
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
		s.apt(names, a.Upgrade)
	case spec.RHEL:
		s.dnf(names, a.Upgrade)
	default:
		return fmt.Errorf("%s is not a distribution whose packages Slipway can install: install %s yourself",
			w.facts.OS.PrettyName, strings.Join(names, ", "))
	}
	// Debian starts a package's service; these were not there a moment ago, so no one else uses them.
	s.each("systemctl disable --now", services)

	err := w.runInOwnSession(ctx, "install packages", s)
	if err == nil {
		return nil
	}
	if failed, ok := errors.AsType[*remote.ExitError](err); ok && lockMessage.MatchString(failed.Stderr) {
		return &PackageLockError{lockMessage.FindString(failed.Stderr)}
	}
	if failed, ok := errors.AsType[*remote.ExitError](err); ok && lookupMessage.MatchString(failed.Stderr) {
		return fmt.Errorf("%w\n%w", err, ErrNoLookup)
	}
	advice := "mend the host's package sources, or install " + strings.Join(names, ", ") + " yourself"
	if slices.ContainsFunc(a.Packages, func(p desired.Package) bool { return p.Program == distro.Modules }) {
		advice += "; if the sources no longer have the modules of this kernel, update the host and reboot it"
	}
	return fmt.Errorf("%w\n%s", err, advice)
}

// ErrNoLookup says that a package manager could not resolve the name of its sources.
var ErrNoLookup = errors.New("the host cannot resolve the names of its package sources")

var lookupMessage = regexp.MustCompile(`Temporary failure resolving|Could not resolve|Couldn't resolve host`)

func (s *script) apt(names []string, upgrade bool) {
	s.raw("export DEBIAN_FRONTEND=noninteractive NEEDRESTART_MODE=l")
	// One broken source need not stop the install, but lists that another process is still fetching must.
	s.raw(`said=$(apt-get -q update 2>&1) || true; printf '%s\n' "$said" >&2`)
	s.raw(`case $said in *"Could not get lock"*) exit 100 ;; esac`)
	const aptGet = "apt-get -q -y -o DPkg::Lock::Timeout=0 -o Dpkg::Options::=--force-confold"
	if upgrade {
		s.raw(aptGet + " upgrade >&2")
	}
	s.each(aptGet+" install --no-install-recommends >&2", names)
}

func (s *script) dnf(names []string, upgrade bool) {
	const dnf = "dnf -q -y --setopt=exit_on_lock=True"
	if upgrade {
		s.raw(dnf + " upgrade >&2")
	}
	s.each(dnf+" install >&2", names)
}
