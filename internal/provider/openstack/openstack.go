// Package openstack makes a cluster's machines as one Heat stack.
package openstack

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/orchestration/v1/stacks"

	"slipway/internal/progress"
	"slipway/internal/provider"
	"slipway/internal/spec"
	"slipway/internal/wait"
)

const (
	maxConflicts = 10
	startLimit   = 5 * time.Minute
)

type openStack struct {
	provider.Options
	spec *spec.Cluster
	cfg  *spec.OpenStackProvider

	connecting sync.Mutex
	*services
}

// New returns the provider of one cluster. It connects to nothing yet.
func New(cfg *spec.Cluster, opts provider.Options) provider.Provider {
	return &openStack{Options: opts, spec: cfg, cfg: cfg.Provider.OpenStack}
}

func (o *openStack) stackName() string                { return "slipway-" + o.spec.Name }
func (o *openStack) serverName(machine string) string { return o.spec.Name + "-" + machine }

func (o *openStack) Name(pool string, taken func(string) bool) string {
	return provider.Numbered(pool, taken)
}

func (o *openStack) HasBalancer(ctx context.Context) (bool, error) {
	if err := o.connect(ctx); err != nil {
		return false, err
	}
	return o.octavia != nil, nil
}

func (o *openStack) Clusters(ctx context.Context) (names []string, err error) {
	if err := o.connect(ctx); err != nil {
		return nil, err
	}
	found, err := all(ctx, stacks.List(o.heat, stacks.ListOpts{Tags: "slipway"}), stacks.ExtractStacks)
	for _, s := range found {
		names = append(names, strings.TrimPrefix(s.Name, "slipway-"))
	}
	return slices.Sorted(slices.Values(names)), err
}

func (o *openStack) List(ctx context.Context) (provider.Fleet, error) {
	s, err := o.find(ctx)
	if s == nil {
		return provider.Fleet{}, err
	}
	fleet := provider.Fleet{UID: s.UID, Balancer: s.Balancer, Endpoint: s.output("api_address")}
	if fleet.Machines, err = o.describe(ctx, s); err != nil {
		return provider.Fleet{}, err
	}
	if fleet.Cloud, err = o.cloud(ctx, s, fleet.Machines); err != nil {
		return provider.Fleet{}, err
	}
	if o.spec.Services.CloudDisks() && o.cinder == nil {
		fleet.Obstacles = append(fleet.Obstacles, noCinder)
	}
	if !s.complete() {
		fleet.Repairs = append(fleet.Repairs, fmt.Sprintf("stack %s, which is %s", s.Name, s.Status))
	}
	if err := o.checkFixed(s.model); err != nil {
		// Apply refuses it, and a `down` must not.
		fleet.Repairs = append(fleet.Repairs, "the stack, which cannot be updated: "+err.Error())
		return fleet, nil
	}
	added, err := o.template(ctx, s.model, s.template.firewall())
	if err != nil {
		return fleet, err
	}
	exact, err := o.template(ctx, s.model, nil)
	if err != nil {
		return fleet, err
	}
	for _, change := range s.template.differences(added) {
		fleet.Additions = append(fleet.Additions, fmt.Sprintf("stack %s: %s", s.Name, change))
	}
	for _, change := range added.differences(exact) {
		fleet.Revocations = append(fleet.Revocations, fmt.Sprintf("access through stack %s: %s", s.Name, change))
	}
	return fleet, nil
}

// template returns a model's template. All that kept admits stays open in it.
func (o *openStack) template(ctx context.Context, m *model, kept *firewall) (parsed, error) {
	front, err := o.front(ctx, m)
	if err != nil {
		return parsed{}, err
	}
	text, err := o.render(m, front, kept)
	if err != nil {
		return parsed{}, err
	}
	return parse(text)
}

// keepFirewall returns what a stack, which may be nil, admits now.
func keepFirewall(s *stack) *firewall {
	if s == nil {
		return nil
	}
	return s.template.firewall()
}

func (o *openStack) Revoke(ctx context.Context, uid string) error {
	keepNothing := func(*stack) *firewall { return nil }
	return o.change(ctx, keepNothing, func(s *stack) (*model, error) {
		if s == nil || s.UID != uid {
			return nil, nil
		}
		if err := o.checkFixed(s.model); err != nil {
			return nil, err
		}
		return s.model, nil
	})
}

// change brings the stack to what edit makes of it. If another run comes between, it starts from what that one left.
func (o *openStack) change(
	ctx context.Context, keep func(*stack) *firewall, edit func(*stack) (*model, error),
) (err error) {
	for range maxConflicts {
		var s *stack
		if s, err = o.settled(ctx); err != nil {
			return err
		}
		m, refused := edit(s)
		if m == nil {
			return refused
		}
		template, unknown := o.template(ctx, m, keep(s))
		if unknown != nil || s != nil && s.complete() && len(s.template.differences(template)) == 0 {
			return unknown
		}
		if err = o.send(ctx, s, template.source); !errors.Is(err, errBusy) {
			return err
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("stack %s: %w; run the command again", o.stackName(), err)
}

func (o *openStack) Apply(ctx context.Context, want provider.Want) (provider.Fleet, error) {
	if err := o.clearVanished(ctx, want); err != nil {
		return provider.Fleet{}, err
	}
	withWanted := func(s *stack) (*model, error) { return o.next(ctx, s, want) }
	if err := o.change(ctx, keepFirewall, withWanted); err != nil {
		return provider.Fleet{}, err
	}
	if err := o.startStopped(ctx, want); err != nil {
		return provider.Fleet{}, err
	}
	return o.List(ctx)
}

// next adds the wanted machines to a stack's model, and leaves those that have run as they are.
func (o *openStack) next(ctx context.Context, s *stack, want provider.Want) (m *model, err error) {
	var standings map[string]standing
	switch {
	case s == nil:
		m = o.newModel(want)
		if m.Site.ProviderNetwork+m.Site.ExternalNetwork == "" {
			m.Site.ExternalNetwork, err = o.onlyExternalNetwork(ctx)
		}
	case s.UID != want.UID:
		err = provider.CheckUID(o.spec.Name, s.UID, want.UID)
	case strings.HasPrefix(s.Status, "DELETE"):
		err = fmt.Errorf("stack %s is half deleted: finish that with `slipway down`", s.Name)
	default:
		m = s.clone()
		m.Balancer = want.Balancer
		if err = o.checkFixed(m); err == nil {
			standings, err = o.standings(ctx, s)
		}
	}
	if isFirstBalancer := want.Balancer.Port != 0 && (s == nil || s.Balancer.Port == 0); err == nil && isFirstBalancer {
		m.BalancerProvider, err = o.balancerProvider(ctx)
	}
	if err != nil {
		return nil, err
	}
	catalog := sync.OnceValues(func() (*catalog, error) { return o.catalog(ctx) })
	for _, wanted := range want.Machines {
		if _, listed := o.spec.Pools[wanted.Pool]; !listed || !standings[wanted.Name].unborn() {
			continue
		}
		made, err := o.newMachine(m, wanted)
		if err != nil {
			return nil, err
		}
		known, err := catalog()
		if err == nil {
			err = known.resolve(&made, o.spec.MachineOf(wanted.Pool).Disk)
		}
		if err != nil {
			return nil, fmt.Errorf("pool %s: %w", wanted.Pool, err)
		}
		m.Machines[wanted.Name] = made
	}
	return m, nil
}

func (o *openStack) newModel(want provider.Want) *model {
	return &model{
		UID: want.UID, Machines: map[string]machine{}, Balancer: want.Balancer, FirstFormat: provider.Format,
		Site: site{o.cfg.Range(), o.cfg.ExternalNetwork, o.cfg.ProviderNetwork},
	}
}

// newMachine has names in place of IDs. It returns what it can beside an error.
func (o *openStack) newMachine(m *model, wanted provider.Wanted) (made machine, err error) {
	made = o.fromPool(wanted.Pool)
	var used []string
	for name, other := range m.Machines {
		if other.Pool == wanted.Pool && name != wanted.Name {
			used = append(used, other.Zone)
		}
	}
	made.Zone, made.FlavorID, made.ImageID = provider.LeastUsed(o.spec.MachineOf(wanted.Pool).Zones, used), made.Flavor, made.Image
	made.Access, err = o.Access(wanted.Pool)
	return made, err
}

// clearVanished takes out of the stack a wanted machine whose server is gone, since Heat would not notice and make it again.
func (o *openStack) clearVanished(ctx context.Context, want provider.Want) error {
	return o.eachWanted(ctx, want, func(name string, s standing) error {
		if !s.vanished() {
			return nil
		}
		return o.Remove(ctx, want.UID, name)
	})
}

func (o *openStack) startStopped(ctx context.Context, want provider.Want) error {
	return o.eachWanted(ctx, want, func(name string, s standing) error {
		if s.server == nil || s.server.Status != "SHUTOFF" {
			return nil
		}
		return progress.Do(o.Progress, name, "start machine", func(progress.Task) error {
			err := servers.Start(ctx, o.nova, s.server.ID).ExtractErr()
			if err == nil {
				ctx, cancel := context.WithTimeout(ctx, startLimit)
				defer cancel()
				err = servers.WaitForStatus(ctx, o.nova, s.server.ID, "ACTIVE")
			}
			if err != nil {
				return fmt.Errorf("%s does not start: %w; see `openstack server event list %s`", name, explain(err), s.server.ID)
			}
			return nil
		})
	})
}

func (o *openStack) eachWanted(ctx context.Context, want provider.Want, work func(string, standing) error) error {
	s, err := o.settled(ctx)
	if s == nil || s.UID != want.UID {
		return err
	}
	standings, err := o.standings(ctx, s)
	for _, wanted := range want.Machines {
		if err == nil {
			err = work(wanted.Name, standings[wanted.Name])
		}
	}
	return err
}

func (o *openStack) Remove(ctx context.Context, uid, name string) error {
	return o.change(ctx, keepFirewall, func(s *stack) (*model, error) {
		if s == nil || s.UID != uid {
			return nil, nil
		}
		// A removal that failed has left the template, but not the cloud.
		if _, there := s.Machines[name]; !there && s.complete() {
			return nil, nil
		}
		if err := o.checkFixed(s.model); err != nil {
			return nil, err
		}
		m := s.clone()
		delete(m.Machines, name)
		m.Balancer.Members = slices.DeleteFunc(m.Balancer.Members, func(member string) bool { return member == name })
		return m, nil
	})
}

func (o *openStack) Destroy(ctx context.Context, uid string) (err error) {
	for range maxConflicts {
		var s *stack
		if s, err = o.settled(ctx); s == nil || s.UID != uid {
			return err
		}
		if err := o.withdraw(ctx, uid); err != nil && o.issues() {
			return err
		}
		if err = o.delete(ctx, s); !errors.Is(err, errBusy) {
			return err
		}
		if err := wait.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
	return fmt.Errorf("stack %s: %w; run the command again", o.stackName(), err)
}

func (o *openStack) Templates(ctx context.Context, want provider.Want) (map[string][]byte, error) {
	template, err := o.preview(ctx, want)
	files := map[string][]byte{"heat/cluster.yaml": template}
	for name, text := range serverTemplates() {
		if bytes.Contains(template, []byte("type: "+name)) {
			files["heat/"+name] = []byte(text)
		}
	}
	return files, err
}

func (o *openStack) preview(ctx context.Context, want provider.Want) ([]byte, error) {
	if want.UID != "" {
		s, err := o.find(ctx)
		if err != nil {
			return nil, err
		}
		m, err := o.next(ctx, s, want)
		if err != nil {
			return nil, err
		}
		template, err := o.template(ctx, m, nil)
		return template.source, err
	}
	// What only the cloud knows gets its usual value.
	m, front := o.newModel(want), subnet{o.cfg.ProviderNetwork, cmp.Or(o.cfg.Range(), netip.MustParsePrefix("0.0.0.0/0"))}
	m.BalancerProvider = o.cfg.BalancerProvider
	if m.UID = "set-by-slipway-up"; m.Site.ProviderNetwork == "" {
		m.Site.ExternalNetwork = cmp.Or(m.Site.ExternalNetwork, "public")
	}
	for _, wanted := range want.Machines {
		m.Machines[wanted.Name], _ = o.newMachine(m, wanted) // without a key, the rest is still worth reading
	}
	return o.render(m, front, nil)
}
