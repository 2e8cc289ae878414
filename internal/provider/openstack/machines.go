package openstack

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/ports"

	"slipway/internal/provider"
	"slipway/internal/provider/cloudinit"
	"slipway/internal/spec"
)

// A standing says how far a machine in the template has come.
type standing struct {
	// server is nil if Nova has none.
	server *servers.Server
	// finished is set once Heat has made all of the machine.
	finished bool
}

// vanished is a server that someone deleted behind Heat's back.
func (s standing) vanished() bool { return s.server == nil && s.finished }

// unborn is a machine that has never run, and so may take its pool's new settings.
func (s standing) unborn() bool {
	return !s.finished && (s.server == nil || s.server.Status == "ERROR")
}

func (o *openStack) standings(ctx context.Context, s *stack) (map[string]standing, error) {
	finished := map[string]bool{}
	if !s.complete() {
		// Heat is asked first, so that a server which it finishes meanwhile does not look deleted.
		resources, err := o.resources(ctx, s.ID, 0)
		if err != nil {
			return nil, err
		}
		for _, r := range resources {
			finished[r.Name] = r.Status == "CREATE_COMPLETE" || r.Status == "UPDATE_COMPLETE" || r.Status == "CHECK_FAILED"
		}
	}
	// Nova takes the name as a pattern.
	found, err := all(ctx, servers.List(o.nova, servers.ListOpts{Name: "^" + o.spec.Name + "-"}), servers.ExtractServers)
	named := map[string]*servers.Server{}
	for i, server := range found {
		if earlier := named[server.Name]; server.Metadata["slipway_uid"] == s.UID && (earlier == nil || earlier.Status == "ERROR") {
			named[server.Name] = &found[i]
		}
	}
	standings := map[string]standing{}
	for name := range s.Machines {
		standings[name] = standing{named[o.serverName(name)], s.complete() || finished[machinePrefix+name]}
	}
	return standings, err
}

// describe asks Neutron for the addresses, since Nova's copy of them lags.
func (o *openStack) describe(ctx context.Context, s *stack) ([]provider.Machine, error) {
	standings, err := o.standings(ctx, s)
	if err != nil {
		return nil, err
	}
	ours, err := all(ctx, ports.List(o.neutron, ports.ListOpts{Tags: s.UID}), ports.ExtractPorts)
	if err != nil {
		return nil, err
	}
	floating := map[string]string{}
	if s.Site.ProviderNetwork == "" {
		addresses, err := all(ctx, floatingips.List(o.neutron, floatingips.ListOpts{}), floatingips.ExtractFloatingIPs)
		if err != nil {
			return nil, err
		}
		for _, address := range addresses {
			floating[address.PortID] = address.FloatingIP
		}
	}
	attached := map[string][]ports.Port{}
	for _, port := range ours {
		attached[port.DeviceID] = append(attached[port.DeviceID], port)
	}
	var machines []provider.Machine
	for _, name := range slices.Sorted(maps.Keys(s.Machines)) {
		made, server := s.Machines[name], standings[name].server
		if standings[name].vanished() {
			continue
		}
		m := provider.Machine{Name: name, Pool: made.Pool, State: provider.Stopped, Login: provider.Login{User: made.User}, Bastion: slices.Contains(made.Roles, spec.Bastion)}
		if !standings[name].unborn() && server != nil {
			m.ID, m.Created, m.Outdated = server.ID, server.Created, o.outdated(made)
			m.Zone, m.Type = server.AvailabilityZone, made.Flavor
			setAddresses(&m, made, attached[server.ID], floating)
			// Nova's list of volumes has a CSI driver's too. virtio shows 20 characters of a serial number.
			if volume := server.Metadata["slipway_volume"]; len(volume) >= 20 {
				m.DataDisk = provider.DiskByID(volume[:20])
			}
			m.Vars = map[string]any{"os_id": server.ID, "os_name": server.Name, "os_status": server.Status,
				"openstack": map[string]any{"id": server.ID, "name": server.Name, "public_v4": m.Address, "private_v4": m.InternalAddress.String()}}
			for _, tag := range provider.Tags(o.spec, made.Pool, "") {
				m.Groups = append(m.Groups, "tag_"+tag.Key+"_"+tag.Value, "meta-"+tag.Key+"_"+tag.Value)
			}
			if running := server.Status == "ACTIVE" || server.Status == "MIGRATING"; running && m.Address != "" {
				m.State = provider.Running
			}
		}
		machines = append(machines, m)
	}
	return machines, nil
}

func setAddresses(m *provider.Machine, made machine, attached []ports.Port, floating map[string]string) {
	for _, port := range attached {
		_, network, isolated := strings.Cut(port.Name, ".")
		for _, fixed := range port.FixedIPs {
			switch address, _ := netip.ParseAddr(fixed.IPAddress); {
			case isolated:
				if m.Addresses == nil {
					m.Addresses = map[string]netip.Addr{}
				}
				m.Addresses[network] = address
			case !address.Is4():
			case made.Floating:
				m.InternalAddress, m.Address = address, floating[port.ID]
			default:
				m.InternalAddress, m.Address = address, address.String()
			}
		}
	}
}

// HostKeys reads the console. Where the cloud refuses that, none will come.
func (o *openStack) HostKeys(ctx context.Context, m provider.Machine) ([]string, bool) {
	console, err := servers.ShowConsoleOutput(ctx, o.nova, m.ID, servers.ShowConsoleOutputOpts{}).Extract()
	if err != nil {
		return nil, false
	}
	return cloudinit.HostKeys(console)
}
