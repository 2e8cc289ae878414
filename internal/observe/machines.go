package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"slipway/internal/provider"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// Machines returns the hosts that exist, ready to be dialled. It logs in to none.
func (o *Observer) Machines(ctx context.Context) ([]*world.Machine, error) {
	w, err := o.List(ctx, world.Scope{})
	if err != nil {
		return nil, err
	}
	return w.Machines, o.Site.PinHostKeys(ctx, w.Machines, false)
}

// List asks only the provider. All that the hosts would tell is unknown in the result.
func (o *Observer) List(ctx context.Context, scope world.Scope) (*world.World, error) {
	fleet, err := o.Site.Fleet(ctx)
	if err != nil {
		return nil, err
	}
	return o.Assign(fleet, scope)
}

// Assign sets a provider's machines against the spec's pools, and adds the spec's own hosts.
func (o *Observer) Assign(fleet world.Fleet, scope world.Scope) (*world.World, error) {
	w := &world.World{Fleet: fleet}
	if fleet.HasProvider {
		assigned := o.assign(fleet, scope, nil)
		w.Missing = assigned.Create
		for i, m := range slices.Concat(assigned.Keep, assigned.Remove) {
			w.Machines = append(w.Machines, &world.Machine{Machine: m, Leaving: i >= len(assigned.Keep)})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(o.Spec.Hosts)) {
		if !o.Spec.IsOwn(name) {
			continue
		}
		entry := o.Spec.Hosts[name]
		m := &world.Machine{UserProvided: new(record.Login), Leaving: name == scope.Removing}
		m.Name, m.Pool, m.State, m.Address = name, entry.Pool, provider.Running, cmp.Or(entry.Address, name)
		w.Machines = append(w.Machines, m)
	}
	// The machines that stay come first, and so does a bastion that stays.
	for _, m := range w.Machines {
		if w.Bastion == nil && m.Bastion && m.State == provider.Running {
			w.Bastion = m
		}
	}
	for _, m := range w.Machines {
		if err := o.findWayIn(m, w.Bastion); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// assign sets the provider's machines against the counts. A new machine takes no name that is still in the record.
func (o *Observer) assign(
	fleet world.Fleet, scope world.Scope, recorded map[string]record.Host,
) provider.Assignment {
	have, counts := fleet.Machines, map[string]int{}
	for name, pool := range o.Spec.Pools {
		counts[name] = pool.Count
	}
	isGoing := func(m provider.Machine) bool { return m.Name == scope.Removing }
	newName := func(pool string, taken func(string) bool) string {
		return o.Site.NewName(pool, func(name string) bool {
			_, isRecorded := recorded[name]
			return isRecorded || taken(name)
		})
	}
	assigned := provider.Assign(slices.DeleteFunc(slices.Clone(have), isGoing), counts, newName)
	assigned.Create = provider.Without(assigned.Create, fleet.Unavailable)
	if i := slices.IndexFunc(have, isGoing); i >= 0 {
		assigned.Remove = append(assigned.Remove, have[i])
	}
	return assigned
}

// findWayIn gives a machine its roles and its SSH target. A provider's own credentials win over the spec's.
func (o *Observer) findWayIn(m, bastion *world.Machine) error {
	config, err := m.Config(o.Spec)
	if err != nil {
		return err
	}
	ssh := config.SSH
	address, network, bastionAlias := m.Address, o.Spec.ServiceNetworks.SSH, ""
	hops := strings.Trim(ssh.Bastion+","+m.Login.Jump, ",")
	if bastion != nil && m.ID != "" && !m.Bastion {
		address, bastionAlias = m.InternalAddress.String(), bastion.KeyAlias()
		hops = strings.TrimPrefix(hops+","+bastion.Login.User+"@"+bastion.Address, ",")
		if !bastion.Addresses[network].IsValid() {
			network = ""
		}
	}
	if isolated, ok := m.Addresses[network]; ok && address == m.InternalAddress.String() {
		address = isolated.String()
	}
	login := record.Login{
		Address: address, Port: ssh.Port, User: cmp.Or(m.Login.User, ssh.User),
		KeyFile: string(ssh.KeyFile), Bastion: hops,
	}
	switch {
	case m.Login.KeyFile != "":
		login = record.Login{Address: address, User: m.Login.User, KeyFile: m.Login.KeyFile}
	case m.UserProvided != nil && m.UserProvided.Address != "":
		// Only the record still says how to log in. The key is this operator's, if the spec names one.
		m.UserProvided.KeyFile = cmp.Or(login.KeyFile, m.UserProvided.KeyFile)
		login = *m.UserProvided
	case m.UserProvided != nil:
		m.UserProvided = &login
	}
	m.Roles = config.Roles
	m.Target = remote.Target{
		Name: m.Name, Address: login.Address, Port: login.Port, User: login.User, KeyFile: login.KeyFile,
		Passphrase: o.Secrets.Get(ssh.Passphrase), SudoPassword: o.Secrets.Get(ssh.SudoPassword),
		Bastion: login.Bastion, BastionKeyAlias: bastionAlias,
		HostKeys: m.Login.HostKeys, Strict: ssh.StrictHostKeys, KeyAlias: m.KeyAlias(),
		OpenSSH: ssh.Client == spec.OpenSSH,
	}
	return nil
}
