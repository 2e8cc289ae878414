package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/plan"
	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// A Machine is one host, and the way in.
type Machine struct {
	topology.Machine
	Roles []spec.Role
	Conn  *remote.Host
	// err is why it gave no facts.
	err error
	// booting is set on a cloud machine that this run has made or started.
	booting bool
	// noTunnel is set on a new host whose sshd forbids the forwarding that health gates need.
	noTunnel error
}

// fleet is the machines that exist, set against those that the spec wants.
type fleet struct {
	provider.Fleet
	machines []*Machine
	create   []provider.Wanted
	// bastion is the provider's machine that the others are reached through, if any.
	bastion *topology.Machine
}

// Machines returns the hosts that exist, and logs in to none.
func (c *Cluster) Machines(ctx context.Context) ([]*Machine, error) {
	f, err := c.listMachines(ctx)
	if err != nil {
		return nil, err
	}
	return f.machines, c.learnHostKeys(ctx, f.machines, false)
}

func (c *Cluster) listMachines(ctx context.Context) (*fleet, error) {
	var have provider.Fleet
	if c.provider != nil {
		var err error
		if have, err = c.provider.List(ctx); err == nil {
			err = c.chooseBalancer(ctx, have)
		}
		if err != nil {
			return nil, err
		}
	}
	f, err := c.assign(have)
	if err != nil {
		return nil, err
	}
	return f, c.checkLimit(f)
}

func (c *Cluster) assign(have provider.Fleet) (*fleet, error) {
	f := &fleet{Fleet: have}
	var machines []topology.Machine
	if c.provider != nil {
		a := c.assignment(have.Machines, nil)
		f.create = a.Create
		for i, m := range slices.Concat(a.Keep, a.Remove) {
			machines = append(machines, topology.Machine{Machine: m, Leaving: i >= len(a.Keep)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.spec.Hosts)) {
		if host := c.spec.Hosts[name]; c.spec.IsOwn(name) {
			machines = append(machines, topology.Machine{Own: new(record.Login), Leaving: name == c.errand.Remove,
				Machine: provider.Machine{Name: name, Pool: host.Pool, State: provider.Running, Address: cmp.Or(host.Address, name)}})
		}
	}
	// The bastion of choice is one that stays.
	for _, m := range machines {
		if f.bastion == nil && m.Bastion && m.State == provider.Running {
			f.bastion = &m
		}
	}
	for _, m := range machines {
		machine, err := c.machine(m, f.bastion)
		if err != nil {
			return nil, err
		}
		f.machines = append(f.machines, machine)
	}
	return f, nil
}

// assignment sets the provider's machines against the counts. A new machine takes no name that is still in the record.
func (c *Cluster) assignment(have []provider.Machine, recorded map[string]record.Host) provider.Assignment {
	counts := map[string]int{}
	for name, pool := range c.spec.Pools {
		counts[name] = pool.Count
	}
	going := slices.IndexFunc(have, func(m provider.Machine) bool { return m.Name == c.errand.Remove })
	others := have
	if going >= 0 {
		others = slices.Delete(slices.Clone(have), going, going+1)
	}
	a := provider.Assign(others, counts, func(pool string, taken func(string) bool) string {
		return c.provider.Name(pool, func(name string) bool { _, known := recorded[name]; return known || taken(name) })
	})
	if going >= 0 {
		a.Remove = append(a.Remove, have[going])
	}
	a.Create = slices.DeleteFunc(a.Create, func(m provider.Wanted) bool { return c.errand.Remove != "" || c.held(m.Name, m.Pool) != "" })
	return a
}

// machine works out the way in. A provider's own credentials win over the spec's.
func (c *Cluster) machine(m topology.Machine, bastion *topology.Machine) (*Machine, error) {
	config := spec.HostConfig{Host: spec.Host{Layer: c.spec.Layer}}
	if _, known := c.spec.Pools[m.Pool]; known {
		var err error
		if config, err = c.spec.Host(m.Name, m.Pool, ""); err != nil {
			return nil, err
		}
	}
	ssh := config.SSH
	address, network, jumpAlias := m.Address, c.spec.ServiceNetworks.SSH, ""
	ssh.Bastion = strings.Trim(ssh.Bastion+","+m.Login.Jump, ",")
	if bastion != nil && m.ID != "" && !m.Bastion {
		address, jumpAlias = m.InternalAddress.String(), keyAlias(bastion.Machine)
		ssh.Bastion = strings.TrimPrefix(ssh.Bastion+","+bastion.Login.User+"@"+bastion.Address, ",")
		if !bastion.Addresses[network].IsValid() {
			network = ""
		}
	}
	if isolated, ok := m.Addresses[network]; ok && address == m.InternalAddress.String() {
		address = isolated.String()
	}
	login := record.Login{Address: address, Port: ssh.Port, User: cmp.Or(m.Login.User, ssh.User), KeyFile: string(ssh.KeyFile), Bastion: ssh.Bastion}
	switch {
	case m.Login.KeyFile != "":
		login = record.Login{Address: address, User: m.Login.User, KeyFile: m.Login.KeyFile}
	case m.Own != nil && m.Own.Address != "":
		// The spec no longer says how; the key is this operator's, if the spec names one.
		m.Own.KeyFile = cmp.Or(login.KeyFile, m.Own.KeyFile)
		login = *m.Own
	case m.Own != nil:
		m.Own = &login
	}
	return &Machine{Machine: m, Roles: config.Roles, Conn: c.dialer.Host(remote.Target{
		Name: m.Name, Address: login.Address, Port: login.Port, User: login.User, KeyFile: login.KeyFile, Bastion: login.Bastion,
		Passphrase: c.secrets.Get(ssh.Passphrase), SudoPassword: c.secrets.Get(ssh.SudoPassword),
		HostKeys: m.Login.HostKeys, Strict: ssh.StrictHostKeys, KeyAlias: keyAlias(m.Machine), BastionKeyAlias: jumpAlias,
	})}, nil
}

func (m *Machine) is(role spec.Role) bool { return slices.Contains(m.Roles, role) }

// want is what the provider should run now: what exists, and with create, the new machines too.
// A machine that is leaving is started only when no control-plane host runs, as after a reboot.
func (c *Cluster) want(f *fleet, create bool) provider.Want {
	want := provider.Want{UID: cmp.Or(f.UID, newUID())}
	if c.errand.Restore != nil {
		want.UID = c.errand.Restore.Record.UID
	}
	dark := !slices.ContainsFunc(f.machines, func(m *Machine) bool { return m.is(spec.ControlPlane) && m.State == provider.Running })
	for _, m := range f.machines {
		if m.Own == nil && (m.State == provider.Running || c.held(m.Name, m.Pool) == "" && (!m.Leaving || dark)) {
			want.Machines = append(want.Machines, provider.Wanted{Name: m.Name, Pool: m.Pool})
		}
	}
	for _, m := range f.create {
		// Without its bastion a cluster cannot even be locked, so that comes first.
		if create || f.bastion == nil && len(f.Machines) > 0 && c.spec.OnCloud() && slices.Contains(c.spec.Pools[m.Pool].Roles, spec.Bastion) {
			want.Machines = append(want.Machines, m)
		}
	}
	if !c.balanced {
		return want
	}
	want.Balancer = provider.Balancer{Port: c.spec.API.Port, CheckPath: "/readyz"}
	for _, m := range want.Machines {
		_, wanted := c.spec.Pools[m.Pool]
		if slices.Contains(c.spec.Pools[m.Pool].Roles, spec.ControlPlane) || !wanted && slices.Contains(f.Balancer.Members, m.Name) {
			want.Balancer.Members = append(want.Balancer.Members, m.Name)
		}
	}
	slices.Sort(want.Balancer.Members)
	return want
}

// machineChanges is what applying want(f, create) would do.
func (c *Cluster) machineChanges(f *fleet, create bool) []plan.Change {
	if c.provider == nil || f.UID == "" && !create {
		return nil
	}
	want := c.want(f, create)
	states := map[string]provider.State{}
	for _, m := range f.Machines {
		states[m.Name] = m.State
	}
	var changes []plan.Change
	for _, repair := range f.Repairs {
		changes = append(changes, plan.Change{Verb: plan.Update, What: repair})
	}
	for _, m := range want.Machines {
		switch states[m.Name] {
		case "":
			changes = append(changes, plan.Change{Verb: plan.Create, What: "machine " + m.Name, Why: "and install it"})
		case provider.Stopped:
			changes = append(changes, plan.Change{Verb: plan.Start, What: "machine " + m.Name})
		}
	}
	if b := want.Balancer; len(b.Members) > 0 && (b.Port != f.Balancer.Port || !slices.Equal(b.Members, f.Balancer.Members)) {
		change := plan.Change{Verb: plan.Update, What: "the API's load balancer", Why: "for " + strings.Join(b.Members, ", ")}
		if f.Balancer.Port == 0 {
			change.Verb = plan.Start
		}
		changes = append(changes, change)
	}
	return changes
}

// applyMachines does nothing if there is nothing to do.
func (c *Cluster) applyMachines(ctx context.Context, f *fleet, create bool) (*fleet, error) {
	if len(c.machineChanges(f, create)) == 0 {
		return f, nil
	}
	have, err := c.provider.Apply(ctx, c.want(f, create))
	if err != nil {
		return nil, err
	}
	next, err := c.assign(have)
	if err != nil {
		return nil, err
	}
	// A host that has not answered once is not waited for again.
	for _, m := range next.machines {
		if was := f.find(m.Name); was != nil && was.State == provider.Running {
			m.err = was.err
		} else {
			m.booting = m.ID != ""
		}
	}
	return next, nil
}

func (f *fleet) find(name string) *Machine {
	if i := slices.IndexFunc(f.machines, func(m *Machine) bool { return m.Name == name }); i >= 0 {
		return f.machines[i]
	}
	return nil
}

func newUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}
