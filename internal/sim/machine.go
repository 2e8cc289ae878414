package sim

import (
	"bytes"
	"cmp"
	"maps"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
)

// startTime is how long a unit takes from its start until it is healthy.
const startTime = 300 * time.Millisecond

// A machine is one host. Its facts are its disk; what runs is in processes.
type machine struct {
	facts.Host
	name    string
	address netip.Addr
	// providerMade is set if the provider has it, and foreign if it now belongs to another cluster.
	providerMade, foreign bool

	off                         bool
	bootedAt                    time.Time
	noLogin, noTunnel, diskFull bool

	// defined has each unit as it was last started, and good each tier's last good files.
	defined   map[string]desired.Unit
	processes map[string]process
	good      map[desired.Tier]map[string]facts.File
	// member is the ID in its etcd data, and backups names the unencrypted backups on it.
	member  uint64
	backups []string
	lease   lease
}

// A process is a unit that has been started and not stopped.
type process struct {
	// loaded are the files that it read when it started.
	loaded  []facts.File
	version string
	readyAt time.Time
	flaw    flaw
}

// A flaw is what a bad file does to a unit. Its text is the flag that brings it about.
type flaw string

const (
	exits      flaw = "exits-at-once"
	neverReady flaw = "never-ready"
)

func (c *cluster) addMachine(name string) *machine {
	m := &machine{name: name, address: fixture.Address(c.next())}
	c.machines[name] = m
	m.wipe()
	return m
}

// wipe leaves the machine as a fresh install does.
func (m *machine) wipe() {
	m.Host, m.bootedAt, m.member, m.lease = *fixture.Facts(m.name, m.address), time.Now(), 0, lease{}
	m.defined, m.processes = map[string]desired.Unit{}, map[string]process{}
	m.good = map[desired.Tier]map[string]facts.File{}
}

func (m *machine) clone() *machine {
	other := *m
	other.Host = m.copyOfDisk()
	other.defined, other.processes, other.good = maps.Clone(m.defined), maps.Clone(m.processes), maps.Clone(m.good)
	return &other
}

func (m *machine) copyOfDisk() facts.Host {
	h := m.Host
	h.Programs, h.Occupied, h.Units = maps.Clone(h.Programs), maps.Clone(h.Occupied), maps.Clone(h.Units)
	h.Files, h.Software, h.Images = maps.Clone(h.Files), maps.Clone(h.Software), maps.Clone(h.Images)
	return h
}

// report returns the facts as they are now.
func (m *machine) report() *facts.Host {
	h := m.copyOfDisk()
	h.Time, h.Clock.Seen, h.Clock.Uptime = time.Now(), time.Now(), time.Since(m.bootedAt)
	h.Occupied[layout.EtcdLog], h.Occupied[layout.EtcdData] = m.member != 0, m.member != 0
	for file, content := range h.Files {
		if name, isUnit := strings.CutPrefix(file, layout.UnitDir+"/"); isUnit {
			name = strings.TrimSuffix(name, ".service")
			u := h.Units[name]
			u.Exists, u.Active = !content.Missing || m.runs(name), m.runs(name)
			h.Units[name] = u
		}
	}
	if !m.runs(release.Containerd) {
		h.Images = nil
	}
	return &h
}

func (m *machine) editUnit(name string, change func(*facts.Unit)) {
	u := m.Units[name]
	change(&u)
	m.Units[name] = u
}

// runs reports whether systemd calls a unit active.
func (m *machine) runs(unit string) bool {
	p, started := m.processes[unit]
	return started && p.flaw != exits
}

// up reports whether a unit does its part, whatever the state of the units that it needs.
func (m *machine) up(unit string) bool {
	p, started := m.processes[unit]
	return started && p.flaw == "" && !time.Now().Before(p.readyAt)
}

// inputs returns what a unit would read if it started now. A program stands as an empty file of its size.
func (m *machine) inputs(unit string) (files []facts.File, whole bool) {
	whole = true
	for _, path := range m.defined[unit].Inputs {
		file, isFile := m.Files[path]
		if program, isProgram := m.Software[path]; isProgram {
			file, isFile = facts.File{Link: strconv.FormatInt(program.Size, 10)}, true
		}
		files, whole = append(files, file), whole && isFile && !file.Missing
	}
	return files, whole
}

// start starts a unit, or starts it again, with the files that are there now.
func (c *cluster) start(m *machine, unit string) {
	files, whole := m.inputs(unit)
	p := process{loaded: files, version: m.Version(unit), readyAt: time.Now().Add(startTime)}
	for _, file := range files {
		rejected := c.rejected != "" && bytes.Contains(file.Content, []byte(c.rejected))
		switch {
		case !whole || rejected || bytes.Contains(file.Content, []byte(exits)):
			p.flaw = exits
		case bytes.Contains(file.Content, []byte(neverReady)):
			p.flaw = cmp.Or(p.flaw, neverReady)
		}
	}
	m.processes[unit] = p
}

// powerOff loses all that was only in memory.
func (m *machine) powerOff() {
	m.off, m.lease = true, lease{}
	clear(m.processes)
}

func (c *cluster) boot(m *machine) {
	m.off, m.bootedAt = false, time.Now()
	m.Clock.BootID = "boot-" + strconv.Itoa(c.next())
	for name, u := range m.Units {
		if u.Enabled {
			c.start(m, name)
		}
	}
}

// healthy reports whether a unit passes its health check.
func (c *cluster) healthy(m *machine, unit string) bool {
	switch unit {
	case release.Etcd:
		return c.votes(m) && c.hasQuorum()
	case release.KubeAPIServer:
		// An API server that shares its host with a member talks only to that one.
		return m.up(unit) && c.hasQuorum() && (fixture.Pool(m.name) == "api" || c.votes(m))
	}
	return m.up(unit)
}

// A lease is a host's share of the lock.
type lease struct {
	id     string
	holder record.Holder
	ends   time.Time
}

// answer follows record's lease.sh.
func (l *lease) answer(r record.LeaseRequest) error {
	takesOver := r.Verb == record.LeaseTake && r.Holder.Origin == l.holder.Origin
	switch {
	case r.Verb == record.LeaseRelease && l.id == r.ID:
		*l = lease{}
	case r.Verb == record.LeaseRelease:
	case l.id != r.ID && l.ends.After(time.Now()) && !takesOver:
		return &record.HeldError{Holder: l.holder, Lapses: time.Until(l.ends)}
	default:
		*l = lease{r.ID, r.Holder, time.Now().Add(r.For + time.Second)}
	}
	return nil
}
