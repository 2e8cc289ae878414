package sim

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"slipway/internal/fixture"
	"slipway/internal/provider"
)

// sshRule is the rule of the provider's firewall without which no machine lets an operator in.
const sshRule = "ssh from the office"

// A cloud is what the provider has besides the machines.
type cloud struct {
	uid      string
	rules    []string
	balancer provider.Balancer
}

// A cloudClient is one run's provider.
type cloudClient struct{ *run }

func (p cloudClient) wantedRules() []string { return []string{sshRule, p.files.rule} }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

func (p cloudClient) fleet() provider.Fleet {
	if p.cloud.uid == "" {
		return provider.Fleet{}
	}
	fleet := provider.Fleet{
		UID: p.cloud.uid, Endpoint: "192.0.2.1", Balancer: p.cloud.balancer,
		Additions: without(p.wantedRules(), p.cloud.rules), Revocations: without(p.cloud.rules, p.wantedRules()),
	}
	for _, name := range sorted(p.machines) {
		m, state := p.machines[name], provider.Running
		if m.off {
			state = provider.Stopped
		}
		fleet.Machines = append(fleet.Machines,
			provider.Machine{Name: name, Pool: fixture.Pool(name), State: state, Address: m.address.String()})
	}
	return fleet
}

func (p cloudClient) List(ctx context.Context) (fleet provider.Fleet, err error) {
	err = p.read(ctx, "list", func() error { fleet = p.fleet(); return nil })
	return fleet, err
}

// Apply is one change for the network and one for each machine, so that it can be cut short between them.
func (p cloudClient) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	err := p.change(ctx, restoresAccess, "apply the network", func() error {
		if cmp.Or(p.cloud.uid, want.UID) != want.UID {
			return errors.New("there is another cluster of this name")
		}
		p.cloud.uid, p.cloud.balancer = want.UID, want.Balancer
		p.cloud.rules = append(p.cloud.rules, without(p.wantedRules(), p.cloud.rules)...)
		return nil
	})
	for _, wanted := range want.Machines {
		if err != nil {
			break
		}
		err = p.change(ctx, restoresAccess, "apply "+wanted.Name, func() error {
			if p.machines[wanted.Name] == nil {
				p.addMachine(wanted.Name).providerMade = true
			}
			if m := p.machines[wanted.Name]; m.off {
				p.boot(m)
			}
			return nil
		})
	}
	return provider.Fleet{}, err
}

func (p cloudClient) Revoke(ctx context.Context, _ string) error {
	return p.change(ctx, "provider", "revoke rules", func() error {
		revoked := without(p.cloud.rules, p.wantedRules())
		for _, rule := range revoked {
			p.checkAgreed(rule)
		}
		p.cloud.rules = without(p.cloud.rules, revoked)
		return nil
	})
}

func (p cloudClient) Remove(ctx context.Context, uid, name string) error {
	return p.change(ctx, "provider", "destroy "+name, func() error {
		if m := p.machines[name]; m != nil && uid == p.cloud.uid {
			p.checkRemoval(m)
			delete(p.machines, name)
		}
		return nil
	})
}

func (p cloudClient) Destroy(ctx context.Context, uid string) error {
	return p.change(ctx, "provider", "destroy all", func() error {
		if uid != p.cloud.uid {
			return nil
		}
		for _, name := range sorted(p.machines) {
			p.checkRemoval(p.machines[name])
		}
		clear(p.machines)
		p.cloud = cloud{}
		return nil
	})
}

func (cloudClient) Name(pool string, taken func(string) bool) string {
	return provider.Numbered(pool, taken)
}
func (cloudClient) HasBalancer(context.Context) (bool, error)  { return true, nil }
func (cloudClient) Clusters(context.Context) ([]string, error) { return nil, errNotSimulated }
