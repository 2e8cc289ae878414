package libvirt

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"

	virt "github.com/digitalocean/go-libvirt"
)

// networkName is that of the NAT network for "". A cluster's name has no dot, so no two clusters' can be alike.
func (l *libvirt) networkName(isolated string) string {
	if isolated == "" {
		return "slipway-" + l.spec.Name
	}
	return "slipway-" + l.spec.Name + "." + isolated
}

func hostAddress(cidr netip.Prefix) netip.Prefix {
	return netip.PrefixFrom(cidr.Addr().Next(), cidr.Bits())
}

type networkDefinition struct {
	Name string
	Mark mark
	NAT  bool
	Host netip.Prefix
}

func (s *session) defineNetwork(d networkDefinition) error {
	n, err := s.api.NetworkDefineXML(define("network", d))
	if err != nil {
		return fmt.Errorf("define network %s: %w; if it is not this cluster's, give the cluster another name", d.Name, err)
	}
	s.networks[d.Name] = network{Network: n, mark: d.Mark}
	return nil
}

// makeNetworks defines the NAT network first. Its name can be taken only once, and so decides between two first runs.
func (s *session) makeNetworks() error {
	if s.site == nil {
		subnet, err := s.freeSubnet()
		if err != nil {
			return err
		}
		s.site = &site{Subnet: subnet, Pool: cmp.Or(s.cfg.Pool, s.networkName(""))}
		_, err = s.api.StoragePoolLookupByName(s.site.Pool)
		s.site.OwnPool = is(err, virt.ErrNoStoragePool)
		if err := s.defineNetwork(networkDefinition{s.networkName(""), mark{Format: format, Cluster: s.spec.Name, UID: s.uid, Site: s.site}, true, hostAddress(subnet)}); err != nil {
			return err
		}
	}
	if asked := s.cfg.Subnet; asked.IsValid() && asked != s.site.Subnet {
		return fmt.Errorf("the cluster is on %s and cannot move to %s: change provider.libvirt.subnet back", s.site.Subnet, asked)
	}
	for _, name := range s.spec.Isolated() {
		cidr := s.spec.Networks[name].CIDR
		d := networkDefinition{Name: s.networkName(name), Mark: mark{Format: format, Cluster: s.spec.Name, UID: s.uid, Range: cidr}}
		if name == s.spec.ServiceNetworks.SSH || name == s.spec.ServiceNetworks.Ingress {
			d.Host = hostAddress(cidr)
		}
		if have, exists := s.networks[d.Name]; exists && have.Range != cidr {
			return fmt.Errorf("network %s is %s and cannot become %s: change it back, and add the new range under another name", name, have.Range, cidr)
		} else if !exists {
			if err := s.defineNetwork(d); err != nil {
				return err
			}
		}
	}
	for _, name := range s.stoppedNetworks() {
		if err := errors.Join(s.api.NetworkSetAutostart(s.networks[name].Network, 1), done(s.api.NetworkCreate(s.networks[name].Network))); err != nil {
			return fmt.Errorf("start network %s: %w; if its range is in use, run `slipway down` and choose another", name, err)
		}
	}
	return nil
}

func (s *session) stoppedNetworks() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.networks)), func(name string) bool { return s.networks[name].active })
}

func (s *session) freeSubnet() (netip.Prefix, error) {
	if s.cfg.Subnet.IsValid() {
		return s.cfg.Subnet, nil
	}
	own, _ := net.InterfaceAddrs() // libvirt itself refuses a range that its host has
	for _, address := range own {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil {
			s.taken = append(s.taken, prefix)
		}
	}
	for n := byte(55); n < 255; n++ {
		if subnet := netip.PrefixFrom(netip.AddrFrom4([4]byte{192, 168, n}), 24); !slices.ContainsFunc(s.taken, subnet.Overlaps) {
			return subnet, nil
		}
	}
	return netip.Prefix{}, errors.New("no /24 from 192.168.55.0 on is free: set provider.libvirt.subnet")
}

// deleteNetworks leaves the NAT network, whose name sorts first, for last.
func (s *session) deleteNetworks() error {
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.networks))) {
		n := s.networks[name].Network
		if err := done(s.api.NetworkDestroy(n)); err != nil {
			return err
		}
		if err := done(s.api.NetworkUndefine(n)); err != nil {
			return err
		}
	}
	return nil
}
