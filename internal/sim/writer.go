package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/netip"
	"path"
	"slices"
	"time"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/release"
)

// A writer changes one machine as package host's scripts would.
type writer struct {
	reader
	guard host.Guard
}

var errDiskFull = errors.New("no space left on device")

// do makes one change, behind the fence.
func (w writer) do(ctx context.Context, what string, work func(*machine) error) error {
	var fence record.Fence
	if w.guard != nil {
		var err error
		if fence, err = w.guard(); err != nil {
			return err
		}
	}
	return w.change(ctx, w.name, what, func() error {
		m, err := w.login()
		if err != nil {
			return err
		}
		if w.guard != nil && (fence.BootID != m.Clock.BootID || time.Since(m.bootedAt) >= fence.Until) {
			return record.ErrLockLost
		}
		w.checkWrite(m, w.guard != nil)
		return work(m)
	})
}

// write is a change that needs room on the disk.
func (w writer) write(ctx context.Context, what string, work func(*machine)) error {
	return w.do(ctx, what, func(m *machine) error {
		if m.diskFull {
			return errDiskFull
		}
		work(m)
		return nil
	})
}

func (w writer) WriteRecord(ctx context.Context, r *record.Record) error {
	return w.write(ctx, "write the record", func(m *machine) {
		w.checkRecord(r)
		m.Record = r.Clone()
	})
}

func (w writer) Send(ctx context.Context, d host.Delivery, _ host.Source) error {
	return w.write(ctx, "receive files", func(m *machine) {
		if d.Stamp {
			m.Stamp, _ = record.ParseStamp(d.NewStamp)
		}
	})
}

// Commit is two changes, since a real one can be cut short between two files.
func (w writer) Commit(ctx context.Context, d host.Delivery) error {
	land := func(m *machine, files []desired.File) {
		for _, f := range files {
			m.Files[f.Path] = facts.File{Content: f.Content, Link: f.Link, Mode: f.Mode, Owned: true}
		}
	}
	half := len(d.Files) / 2
	err := w.write(ctx, "move the first files", func(m *machine) {
		for _, unit := range d.Stale {
			m.editUnit(unit, func(u *facts.Unit) { u.Pending = true })
		}
		land(m, d.Files[:half])
	})
	if err != nil {
		return err
	}
	return w.write(ctx, "move the other files", func(m *machine) {
		land(m, d.Files[half:])
		for _, p := range d.Programs {
			m.Software[p.Path] = facts.SoftwareFile{Size: p.Size, Mode: 0o755}
		}
	})
}

func (w writer) ImportImages(ctx context.Context, archives []string) error {
	return w.write(ctx, "import images", func(m *machine) {
		if m.Images == nil {
			m.Images = map[string]bool{}
		}
		for _, archive := range archives {
			m.Images[imageIn(path.Dir(archive))] = true
		}
	})
}

func (w writer) InstallPackages(ctx context.Context, a plan.InstallPackages) error {
	return w.write(ctx, "install packages", func(m *machine) {
		for _, p := range a.Packages {
			m.Programs[p.Program] = true
		}
	})
}

func (w writer) Tidy(ctx context.Context, a plan.Tidy) error {
	return w.do(ctx, "tidy", func(m *machine) error {
		w.retire(m, a.Units)
		for _, file := range a.Files {
			delete(m.Files, file)
		}
		for file := range m.Software {
			if slices.Contains(a.Folders, path.Dir(file)) {
				delete(m.Software, file)
			}
		}
		return nil
	})
}

func (w writer) StartUnits(ctx context.Context, units []plan.UnitStep, join *host.EtcdJoin) error {
	return w.do(ctx, plan.RunUnits{Units: units}.String(), func(m *machine) (err error) {
		for _, u := range units {
			m.defined[u.Name] = u.Unit
			runsOn := u.Verb == plan.Enable || u.Verb == plan.Start && !u.Stale && m.runs(u.Name)
			if !runsOn {
				w.checkStart(m, u)
				err = cmp.Or(err, w.apply(m, u.Verb, u.Name))
			}
			if u.Name == release.Etcd && m.runs(u.Name) {
				w.joinEtcd(m, join)
			}
		}
		return err
	})
}

// apply does what systemctl does. A unit that refuses to reload runs on as it was.
func (w writer) apply(m *machine, verb plan.Verb, unit string) error {
	before := m.processes[unit]
	if verb != plan.Reload {
		w.checkInterruption(m, unit)
	}
	w.start(m, unit)
	after := m.processes[unit]
	switch {
	case verb == plan.Reload && after.flaw != "":
		m.processes[unit] = before
		return fmt.Errorf("%s refuses to reload", unit)
	case verb == plan.Reload:
		after.readyAt = before.readyAt
		m.processes[unit] = after
	}
	return nil
}

func (w writer) MarkHealthy(ctx context.Context, a plan.RunUnits) error {
	return w.write(ctx, "mark "+a.Tier.String()+" healthy", func(m *machine) {
		m.good[a.Tier] = map[string]facts.File{}
		for _, file := range a.Generation {
			m.good[a.Tier][file] = m.Files[file]
		}
		for _, step := range a.Units {
			m.editUnit(step.Name, func(u *facts.Unit) { u.Applied, u.Pending, u.Enabled = step.Hash, false, true })
		}
	})
}

func (w writer) RollBack(ctx context.Context, tier desired.Tier, units []plan.UnitStep) error {
	return w.do(ctx, "roll back", func(m *machine) (err error) {
		maps.Copy(m.Files, m.good[tier])
		for _, u := range units {
			verb := plan.Restart
			if u.Verb == plan.Reload && m.runs(u.Name) {
				verb = plan.Reload
			}
			if u.Verb == plan.Start {
				delete(m.processes, u.Name) // It was not running before this run, so no one has to agree.
			}
			err = cmp.Or(err, w.apply(m, verb, u.Name))
		}
		return err
	})
}

func (w writer) MarkRolledBack(ctx context.Context, units []plan.UnitStep) error {
	return w.do(ctx, "mark rolled back", func(m *machine) error {
		w.rolledBack = true
		for _, step := range units {
			m.editUnit(step.Name, func(u *facts.Unit) { u.Pending = false })
		}
		return nil
	})
}

func (w writer) ControlUnits(ctx context.Context, verb plan.Verb, units []string) error {
	return w.do(ctx, string(verb)+" "+units[0], func(m *machine) error {
		for _, unit := range units {
			switch {
			case verb == plan.Stop:
				w.checkInterruption(m, unit)
				delete(m.processes, unit)
			case verb == plan.Restart || !m.runs(unit):
				_ = w.apply(m, verb, unit) // Only a reload fails at once.
			}
		}
		return nil
	})
}

func (w writer) RetireUnits(ctx context.Context, units []string) error {
	return w.do(ctx, "retire units", func(m *machine) error { w.retire(m, units); return nil })
}

func (w writer) retire(m *machine, units []string) {
	for _, unit := range units {
		w.checkInterruption(m, unit)
		delete(m.processes, unit)
		delete(m.Units, unit)
	}
}

func (w writer) SetEtcdDataAside(ctx context.Context) error {
	return w.do(ctx, "set etcd's data aside", func(m *machine) error {
		w.checkDataMayGo(m)
		delete(m.processes, release.Etcd)
		m.member = 0
		return nil
	})
}

func (w writer) StoreBackup(ctx context.Context, upgrade string, content io.Reader) error {
	if _, err := io.Copy(io.Discard, content); err != nil {
		return err
	}
	return w.write(ctx, "store a backup", func(m *machine) { m.backups = []string{upgrade} })
}

func (w writer) Reboot(ctx context.Context) error {
	return w.do(ctx, "reboot", func(m *machine) error {
		for unit := range m.processes {
			w.checkInterruption(m, unit)
		}
		// The provider's machines stay off until it starts them, as containers do.
		if m.powerOff(); !m.providerMade {
			w.boot(m)
		}
		return nil
	})
}

func (w writer) Clean(ctx context.Context, a plan.Clean) error {
	return w.do(ctx, "clean", func(m *machine) error {
		w.checkRemoval(m)
		if a.DeleteBackups {
			m.backups = nil
		}
		w.checkNoKeysStay(m)
		clock, booted := m.Clock, m.bootedAt
		m.wipe()
		m.Clock, m.bootedAt = clock, booted
		return nil
	})
}

// errNotSimulated is for what only the end-to-end tests cover: hooks, restores, adoptions and shared programs.
var errNotSimulated = errors.New("the simulator does not have this")

func (writer) Serve(context.Context, netip.Addr, string) {}
func (writer) Fetch(context.Context, []host.Offer, string) (host.Fetched, error) {
	return host.Fetched{}, errNotSimulated
}
func (writer) UnpackSnapshot(context.Context, host.Snapshot) error   { return errNotSimulated }
func (writer) SwapEtcdData(context.Context, string) error            { return errNotSimulated }
func (writer) KeepRecord(context.Context, string) error              { return errNotSimulated }
func (writer) BeginHook(context.Context, desired.Hook, []byte) error { return errNotSimulated }
func (writer) RunHook(context.Context, desired.Hook) ([]byte, error) { return nil, errNotSimulated }
func (writer) EndHook(context.Context, desired.Hook) error           { return errNotSimulated }
func (writer) BeginTakeover(context.Context, plan.TakeOver) error    { return errNotSimulated }
func (writer) DisplaceKubeadm(context.Context, plan.TakeOver) error  { return errNotSimulated }
func (writer) EndTakeover(context.Context) error                     { return errNotSimulated }
func (writer) HandBack(context.Context) error                        { return errNotSimulated }
func (writer) Disown(context.Context) error                          { return errNotSimulated }
