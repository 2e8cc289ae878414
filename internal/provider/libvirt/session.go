package libvirt

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"text/template"

	virt "github.com/digitalocean/go-libvirt"
	"github.com/digitalocean/go-libvirt/socket/dialers"

	"slipway/internal/provider"
	"slipway/internal/remote"
)

//go:embed definitions.xml
var definitions string

const format = 1

// A mark is the metadata of each network and domain that Slipway defines.
type mark struct {
	Format  int    `json:"format"`
	Cluster string `json:"cluster"`
	UID     string `json:"uid"`
	// Site is on the NAT network, which is made first and deleted last.
	Site *site `json:"site,omitempty"`
	// Range is on an isolated network, and Made on a domain.
	Range netip.Prefix `json:"range,omitzero"`
	Made  *made        `json:"made,omitempty"`
}

type site struct {
	Subnet netip.Prefix `json:"subnet"`
	Pool   string       `json:"pool"`
	// OwnPool is set when the pool was not there before.
	OwnPool bool `json:"ownPool"`
}

func (m mark) String() string {
	text, _ := json.Marshal(m) // it is only text
	return string(text)
}

func readMark(definition string) (m mark) {
	var parsed struct {
		Mark string `xml:"metadata>mark"`
	}
	_ = errors.Join(xml.Unmarshal([]byte(definition), &parsed), json.Unmarshal([]byte(parsed.Mark), &m)) // what is not ours has no cluster
	return m
}

func define(kind string, data any) string {
	var out strings.Builder
	t := template.Must(template.New("").Funcs(template.FuncMap{"xml": func(v any) string { return template.HTMLEscapeString(fmt.Sprint(v)) }}).Parse(definitions))
	if err := t.ExecuteTemplate(&out, kind, data); err != nil {
		panic(err) // the data are Slipway's own types
	}
	return out.String()
}

// A session is one connection, and all that it has found of the cluster.
type session struct {
	*libvirt
	api *virt.Libvirt

	uid      string
	site     *site
	networks map[string]network
	domains  []domain // sorted by name
	clusters []string
	// taken are the ranges of all libvirt networks.
	taken []netip.Prefix
}

type network struct {
	virt.Network
	mark
	active bool
}

type domain struct {
	virt.Domain
	made
	running bool
}

func (l *libvirt) uri() *url.URL {
	uri, _ := url.Parse(cmp.Or(l.cfg.URI, "qemu:///system")) // the spec has checked its form
	return cmp.Or(uri, new(url.URL))
}

// sockets returns the URI's, or else libvirtd's and that of a host with a daemon for each driver.
func (l *libvirt) sockets() []string {
	if named := l.uri().Query().Get("socket"); named != "" {
		return []string{named}
	}
	return []string{l.runDir + "/libvirt-sock", l.runDir + "/virtqemud-sock"}
}

// dial uses Slipway's own SSH for a remote host, so that its key is checked as any host's is.
func (l *libvirt) dial(ctx context.Context) (net.Conn, error) {
	uri, dial := l.uri(), new(net.Dialer).DialContext
	if uri.Host != "" {
		port, _ := strconv.Atoi(uri.Port()) // without one, SSH chooses
		dial = l.dialer.Host(remote.Target{
			Address: uri.Hostname(), Port: port, User: uri.User.Username(), Strict: l.spec.SSH.StrictHostKeys,
			KeyFile: cmp.Or(uri.Query().Get("keyfile"), string(l.spec.SSH.KeyFile)),
		}).Dial
	}
	var first error
	for _, socket := range l.sockets() {
		conn, err := dial(ctx, "unix", socket)
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// Location implements provider.Locator.
func (l *libvirt) Location(context.Context) (string, error) {
	return "libvirt on " + cmp.Or(l.uri().Hostname(), "this machine"), nil
}

// with runs work on a fresh survey. The library takes no context, so an end of that closes the connection.
func (l *libvirt) with(ctx context.Context, work func(*session) error) error {
	conn, err := l.dial(ctx)
	if err != nil {
		return fmt.Errorf("cannot reach libvirt at %s: %w; check that libvirtd or virtqemud runs there, "+
			"and that the user is in the group libvirt", l.uri().Redacted(), err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	s := &session{libvirt: l, api: virt.NewWithDialer(dialers.NewAlreadyConnected(conn))}
	if err = s.api.ConnectToURI(virt.QEMUSystem); err == nil {
		err = s.survey()
	}
	if err == nil {
		err = work(s)
	}
	if err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("libvirt: %w", err))
	}
	return nil
}

func is(err error, codes ...virt.ErrorNumber) bool {
	refusal, ok := errors.AsType[virt.Error](err)
	return ok && slices.Contains(codes, virt.ErrorNumber(refusal.Code))
}

// done forgives a call that finds its thing gone, or already in the state that it asks for.
func done(err error) error {
	if is(err, virt.ErrNoDomain, virt.ErrNoNetwork, virt.ErrNoStoragePool, virt.ErrNoStorageVol) ||
		is(err, virt.ErrOperationInvalid) && (strings.Contains(err.Error(), "already") || strings.Contains(err.Error(), "is not")) {
		return nil
	}
	return err
}

func (s *session) survey() error {
	s.networks, s.domains, s.site, s.clusters, s.taken = map[string]network{}, nil, nil, nil, nil
	var uids []string
	ours := func(m mark) (bool, error) {
		if m.Cluster == s.spec.Name && m.Format > format {
			return false, fmt.Errorf("cluster %s has format %d and this Slipway reads up to %d: use a newer Slipway", m.Cluster, m.Format, format)
		} else if m.Cluster == s.spec.Name {
			uids = append(uids, m.UID)
		}
		return m.Cluster == s.spec.Name, nil
	}
	if err := errors.Join(s.surveyNetworks(ours), s.surveyDomains(ours)); err != nil {
		return err
	}
	var err error
	s.uid, err = provider.OnlyUID(s.spec.Name, uids)
	return err
}

func (s *session) surveyNetworks(ours func(mark) (bool, error)) error {
	all, _, err := s.api.ConnectListAllNetworks(1, 0)
	for _, n := range all {
		definition, err := s.api.NetworkGetXMLDesc(n, 0)
		if done(err) != nil {
			return err
		}
		var parsed struct {
			IPs []struct {
				Address netip.Addr `xml:"address,attr"`
			} `xml:"ip"`
		}
		_ = xml.Unmarshal([]byte(definition), &parsed) // it only helps to choose a range
		for _, ip := range parsed.IPs {
			s.taken = append(s.taken, netip.PrefixFrom(ip.Address, ip.Address.BitLen()))
		}
		m := readMark(definition)
		if m.Site != nil {
			s.clusters = append(s.clusters, m.Cluster)
		}
		if own, err := ours(m); err != nil {
			return err
		} else if own {
			active, _ := s.api.NetworkIsActive(n) // starting it again does no harm
			s.networks[n.Name], s.site = network{n, m, active == 1}, cmp.Or(m.Site, s.site)
		}
	}
	return err
}

func (s *session) surveyDomains(ours func(mark) (bool, error)) error {
	all, _, err := s.api.ConnectListAllDomains(1, 0)
	for _, d := range all {
		definition, err := s.api.DomainGetXMLDesc(d, virt.DomainXMLInactive)
		if done(err) != nil {
			return err
		}
		// A clone has the mark, but another name.
		if m := readMark(definition); m.Format > format || m.Made != nil && m.Made.Name == d.Name {
			if own, err := ours(m); err != nil {
				return err
			} else if own {
				state, _, _ := s.api.DomainGetState(d, 0) // starting it again does no harm
				s.domains = append(s.domains, domain{d, *m.Made, virt.DomainState(state) == virt.DomainRunning})
			}
		}
	}
	slices.SortFunc(s.domains, func(a, b domain) int { return strings.Compare(a.made.Name, b.made.Name) })
	return err
}

func (s *session) find(name string) *domain {
	if i := slices.IndexFunc(s.domains, func(d domain) bool { return d.made.Name == name }); i >= 0 {
		return &s.domains[i]
	}
	return nil
}
