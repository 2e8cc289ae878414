package spec

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// LoadBalancer is MetalLB in layer 2 mode: one node at a time answers ARP and NDP for each address.
type LoadBalancer struct {
	// Free addresses on the nodes' network, each as `ADDRESS`, `FIRST-LAST` or a CIDR.
	// Unset, provider `local` takes the top eighth of its subnet.
	Addresses []AddressRange `yaml:"addresses,omitempty" merge:"replace"`
}

// AddressRange is all addresses from First to Last.
type AddressRange struct{ First, Last netip.Addr }

// RangeOf returns all addresses of a prefix.
func RangeOf(prefix netip.Prefix) AddressRange {
	last := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(last); bit++ {
		last[bit/8] |= 0x80 >> (bit % 8)
	}
	r := AddressRange{First: prefix.Masked().Addr()}
	r.Last, _ = netip.AddrFromSlice(last)
	return r
}

func (r AddressRange) String() string { return r.First.String() + "-" + r.Last.String() }

// Overlaps reports whether two ranges share an address.
func (r AddressRange) Overlaps(other AddressRange) bool {
	return r.First.Compare(other.Last) <= 0 && other.First.Compare(r.Last) <= 0
}

// Contains reports whether an address is in the range.
func (r AddressRange) Contains(address netip.Addr) bool {
	return r.Overlaps(AddressRange{address, address})
}

// MarshalText writes the range as MetalLB reads it.
func (r AddressRange) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads an address, two with a hyphen between them, or a CIDR.
func (r *AddressRange) UnmarshalText(text []byte) error {
	if prefix, err := netip.ParsePrefix(string(text)); err == nil {
		*r = RangeOf(prefix)
		return ipRange(string(text))
	}
	first, last, isRange := strings.Cut(string(text), "-")
	if !isRange {
		last = first
	}
	r.First, _ = netip.ParseAddr(strings.TrimSpace(first))
	r.Last, _ = netip.ParseAddr(strings.TrimSpace(last))
	usable := r.First.IsGlobalUnicast() && r.Last.IsGlobalUnicast() && r.First.Zone()+r.Last.Zone() == ""
	if !usable || r.First.Is4() != r.Last.Is4() || r.Last.Less(r.First) {
		return fmt.Errorf("%s is not a range of addresses; write it as 10.0.0.200-10.0.0.220 or 10.0.0.192/27",
			quote(string(text)))
	}
	return nil
}

func (v validator) checkLoadBalancer() {
	lb, at := v.Services.LoadBalancer, keyPath{"services", "loadBalancer"}
	if lb == nil {
		return
	}
	provider := v.ProviderName()
	if slices.Contains([]string{"aws", "gce", "openstack"}, provider) {
		v.fail(at, "the network of provider %s drops an address that a node announces itself; "+
			"use services.cloud in its place", provider)
		return
	}
	at = append(at, "addresses")
	if len(lb.Addresses) == 0 && provider != "local" {
		v.fail(at, "this is required; list addresses on the nodes' network that nothing else uses, nor DHCP gives out")
	}
	k := v.Kubernetes
	for i, r := range lb.Addresses {
		for _, inside := range []netip.Prefix{k.PodCIDR, k.ServiceCIDR, k.PodIPv6CIDR, k.ServiceIPv6CIDR} {
			if inside.IsValid() && r.Overlaps(RangeOf(inside)) {
				v.fail(at, "%s overlaps the cluster's own range %s; use addresses on the nodes' network", r, inside)
			}
		}
		if r.Contains(v.API.VirtualAddress) {
			v.fail(at, "%s includes api.virtualAddress; leave that address out", r)
		}
		if earlier := slices.IndexFunc(lb.Addresses[:i], r.Overlaps); earlier >= 0 {
			v.fail(at, "%s overlaps %s; list each address once", r, lb.Addresses[earlier])
		}
	}
}
