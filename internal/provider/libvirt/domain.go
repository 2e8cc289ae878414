package libvirt

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/kdomanski/iso9660"

	"slipway/internal/provider"
	"slipway/internal/provider/cloudinit"
)

// made is what a domain was defined with.
type made struct {
	Name        string    `json:"name"`
	Pool        string    `json:"pool"`
	Created     time.Time `json:"created"`
	Image       string    `json:"image"`
	ImageSHA256 string    `json:"imageSHA256"`
	CPUs        int       `json:"cpus"`
	Memory      int       `json:"memory"`
	Disk        int       `json:"disk"`
	Volume      int       `json:"volume,omitempty"`
	// Addresses are by isolated network, with the NAT network's under "".
	Addresses map[string]netip.Prefix `json:"addresses"`
	provider.Access
}

func (m made) networks() []string { return slices.Sorted(maps.Keys(m.Addresses)) }

func (l *libvirt) fromPool(pool string) made {
	cfg := l.spec.MachineOf(pool)
	return made{Pool: pool, Image: cmp.Or(cfg.Image, defaultImage), ImageSHA256: cfg.ImageSHA256, CPUs: cfg.CPUs, Memory: cfg.Memory, Disk: cfg.Disk, Volume: cfg.Volume}
}

type link struct {
	Network, MAC string
	address      netip.Prefix
}

func (s *session) links(m made) (links []link) {
	for _, name := range m.networks() {
		sum := sha256.Sum256(fmt.Append(nil, s.uid, name, m.Addresses[name]))
		links = append(links, link{s.networkName(name), net.HardwareAddr(append([]byte{0x52, 0x54}, sum[:4]...)).String(), m.Addresses[name]})
	}
	return links
}

// defineDomain comes before the volumes, so that none is ever without the mark that leads to it.
func (s *session) defineDomain(ctx context.Context, p *pool, wanted provider.Wanted) (err error) {
	m := s.fromPool(wanted.Pool)
	m.Name, m.Created, m.Addresses = wanted.Name, time.Now().UTC().Truncate(time.Second), map[string]netip.Prefix{}
	if m.Access, err = s.Access(wanted.Pool); err != nil {
		return err
	}
	if m.ImageSHA256, err = imageDigest(ctx, m.Image, m.ImageSHA256); err != nil {
		return err
	}
	if _, err := s.base(ctx, p, m); err != nil {
		return err
	}
	for _, name := range append(s.spec.Joined(wanted.Pool), "") {
		cidr := cmp.Or(s.spec.Networks[name].CIDR, s.site.Subnet)
		address, ok := provider.FreeAddress(cidr, func(a netip.Addr) bool {
			return a == s.spec.API.VirtualAddress || slices.ContainsFunc(s.domains, func(d domain) bool { return d.Addresses[name].Addr() == a })
		})
		if !ok {
			return fmt.Errorf("%s has no address left for %s: ask for fewer machines", cidr, m.Name)
		}
		m.Addresses[name] = netip.PrefixFrom(address, cidr.Bits())
	}
	// With the same UUID, a definition that a killed run left under way is no clash.
	uuid := fmt.Sprintf("%.16x", sha256.Sum256([]byte(s.uid+m.Name)))
	defined, err := s.api.DomainDefineXML(define("domain", struct {
		made
		Mark              mark
		UUID, Tags, Files string
		Links             []link
		Emulate           bool
	}{m, mark{Format: format, Cluster: s.spec.Name, UID: s.uid, Made: &m}, uuid, strings.Join(s.tags(m.Pool), " "), p.path + "/" + p.files(m.Name), s.links(m), s.cfg.Emulate}))
	if err != nil {
		return fmt.Errorf("define %s: %w; on a host without KVM, set provider.libvirt.emulate", m.Name, err)
	}
	s.domains = append(s.domains, domain{Domain: defined, made: m})
	return nil
}

func (l *libvirt) tags(pool string) (tags []string) {
	for _, tag := range provider.Tags(l.spec, pool, "") {
		tags = append(tags, tag.String())
	}
	return tags
}

// start makes the root volume last of all: a machine that has one has the others, and may have data on them.
func (s *session) start(ctx context.Context, p *pool, d *domain) error {
	if files := p.files(d.made.Name); !p.has(files + "root.qcow2") {
		root, err := s.base(ctx, p, d.made)
		if err != nil {
			return err
		}
		seed, err := s.seed(d.made)
		if err == nil {
			err = p.create(volume{Name: files + "seed.iso", Format: "raw", Size: int64(seed.Len())}, seed)
		}
		if err == nil {
			err = p.create(volume{Name: files + keysDisk, Format: "raw", Size: keysDiskSize}, nil)
		}
		if err == nil && d.Volume > 0 && !p.has(files+"data.qcow2") {
			err = p.create(volume{Name: files + "data.qcow2", Format: "qcow2", Size: int64(d.Volume) * gib}, nil)
		}
		if err == nil {
			err = p.create(root, nil)
		}
		if err != nil {
			return err
		}
	}
	if state, _, err := s.api.DomainGetState(d.Domain, 0); err == nil && virt.DomainState(state) == virt.DomainPaused {
		// QEMU pauses a machine whose pool is full, and one that is just starting is paused too.
		return done(s.api.DomainResume(d.Domain))
	}
	return errors.Join(s.api.DomainSetAutostart(d.Domain, 1), done(s.api.DomainCreate(d.Domain)))
}

// An ethernet is one link in cloud-init's network configuration, version 2.
type ethernet struct {
	Match struct {
		MAC string `json:"macaddress"`
	} `json:"match"`
	Name        string         `json:"set-name"`
	Addresses   []netip.Prefix `json:"addresses"`
	Routes      []route        `json:"routes,omitempty"`
	NameServers struct {
		Addresses []netip.Addr `json:"addresses"`
	} `json:"nameservers,omitzero"`
}

type route struct {
	To  string     `json:"to"`
	Via netip.Addr `json:"via"`
}

// seed returns the disk from which cloud-init's NoCloud source reads.
func (s *session) seed(m made) (*bytes.Buffer, error) {
	ethernets := map[string]ethernet{}
	for i, l := range s.links(m) {
		e := ethernet{Name: fmt.Sprint("eth", i), Addresses: []netip.Prefix{l.address}}
		if e.Match.MAC = l.MAC; i == 0 {
			gateway := hostAddress(s.site.Subnet).Addr()
			e.Routes, e.NameServers.Addresses = []route{{"0.0.0.0/0", gateway}}, []netip.Addr{gateway}
		}
		ethernets[e.Name] = e
	}
	network, err := json.Marshal(ethernets)
	if err != nil {
		return nil, err
	}
	iso, err := iso9660.NewWriter()
	if err != nil {
		return nil, err
	}
	defer func() { _ = iso.Cleanup() }()
	var image bytes.Buffer
	config := cloudinit.New(m.Name, m.Access)
	config.Commands = []string{publishKeys}
	return &image, errors.Join(
		iso.AddFile(bytes.NewReader(config.UserData()), "user-data"),
		iso.AddFile(strings.NewReader(fmt.Sprintf("instance-id: %s-%d\n", m.Name, m.Created.Unix())), "meta-data"),
		iso.AddFile(strings.NewReader(fmt.Sprintf("version: 2\nethernets: %s\n", network)), "network-config"),
		iso.WriteTo(&image, "cidata"))
}

func (s *session) describe(d domain) provider.Machine {
	own := d.Addresses[""].Addr()
	m := provider.Machine{Name: d.made.Name, Pool: d.Pool, State: provider.Stopped, Address: own.String(), InternalAddress: own,
		ID: fmt.Sprintf("%x-%d", d.UUID, d.Created.Unix()), Created: d.Created, Login: provider.Login{User: d.User}, Addresses: map[string]netip.Addr{}}
	if uri := s.uri(); uri.Host != "" {
		m.Login.Jump = strings.TrimPrefix(uri.User.Username()+"@"+uri.Host, "@")
	}
	if d.running {
		m.State = provider.Running
	}
	if d.Volume > 0 {
		m.DataDisk = provider.DiskByID("slipway-data")
	}
	for _, name := range d.networks()[1:] {
		m.Addresses[name] = d.Addresses[name].Addr()
	}
	if _, listed := s.spec.Pools[d.Pool]; listed {
		var changes provider.Changes
		now := s.fromPool(d.Pool)
		changes.Compare("image", d.Image, now.Image)
		changes.Compare("cpus", d.CPUs, now.CPUs)
		changes.Compare("memory", d.Memory, now.Memory)
		changes.Compare("disk", d.Disk, now.Disk)
		changes.Compare("volume", d.Volume, now.Volume)
		changes.Compare("networks", d.networks()[1:], s.spec.Joined(d.Pool))
		m.Outdated = changes
	}
	m.Vars = map[string]any{"libvirt_name": m.Name, "libvirt_id": int(d.ID), "libvirt_status": string(m.State), "libvirt_tags": s.tags(d.Pool), "libvirt_ip_address": m.Address,
		"libvirt_uuid": fmt.Sprintf("%x-%x-%x-%x-%x", d.UUID[:4], d.UUID[4:6], d.UUID[6:8], d.UUID[8:10], d.UUID[10:])}
	for _, tag := range s.tags(d.Pool) {
		m.Groups = append(m.Groups, "tag_"+tag)
	}
	return m
}

// deleteDomain undefines it last, so that a killed run finds it again.
func (s *session) deleteDomain(d domain) error {
	if err := done(s.api.DomainDestroy(d.Domain)); err != nil {
		return err
	}
	if s.site != nil {
		p, err := s.openPool(false)
		if p != nil && err == nil {
			_, err = p.deleteAll(p.files(d.made.Name))
		}
		if err != nil {
			return err
		}
	}
	return done(s.api.DomainUndefineFlags(d.Domain, virt.DomainUndefineManagedSave|virt.DomainUndefineSnapshotsMetadata))
}
