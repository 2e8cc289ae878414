package openstack

import (
	"bytes"
	"cmp"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"

	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/provider/cloudinit"
)

//go:embed templates/cluster.yaml
var clusterTemplate string

// serverTemplate is part of every running server's definition. A change that Heat would act on needs a file of another name.
//
//go:embed templates/server-2.yaml
var serverTemplate string

// firstServerTemplate is that of the servers which the first format has.
//
//go:embed templates/server.yaml
var firstServerTemplate string

// serverTemplates returns them by file name. One that boots from a volume is a file of its own,
// since Heat takes an image that a condition has made null for one that is set.
func serverTemplates() map[string]string {
	files := map[string]string{"server.yaml": firstServerTemplate}
	for _, name := range []string{serverFile, volumeServerFile} {
		var text strings.Builder
		variant := struct{ BootsFromVolume bool }{name == volumeServerFile}
		_ = template.Must(template.New("").Parse(serverTemplate)).Execute(&text, variant) // It has only that field.
		files[name] = text.String()
	}
	return files
}

const (
	serverFile       = "server-2.yaml"
	volumeServerFile = "server-2-root.yaml"
	machinePrefix    = "machine-"
)

// A view is a model, laid out for the cluster's template.
type view struct {
	*model
	Format       int
	Name         string
	NameServers  []netip.Addr
	Networks     map[string]netip.Prefix
	KeyPairs     map[string]string
	ServerGroups map[string]string
	Groups       map[string]bool
	Rules        map[string]rule
	Servers      []server
	// APIFrom are the ranges that the load balancer admits.
	APIFrom []string
	// Front is the subnet that the load balancer is on.
	Front subnet
}

type subnet struct {
	ID   string
	CIDR netip.Prefix
}

type rule struct {
	ports.Opening
	Group, Remote string
}

type server struct {
	machine
	Name, FullName, Group string
	Made                  machine
	CloudConfig           cloudinit.Config
	// Groups are its security groups by network; ctlplane's are under "".
	Groups map[string][]string
}

func (o *openStack) group(name, network string) string {
	if o.cfg.FlatSecurityGroup {
		name = "flat"
	}
	return strings.TrimSuffix(name+"-"+network, "-")
}

// render writes a model's template. With kept, it also admits all that the stack admits now.
func (o *openStack) render(m *model, front subnet, kept *firewall) ([]byte, error) {
	v := &view{
		model: m, Format: m.format(), Name: o.spec.Name, Front: front, APIFrom: o.apiFrom(front),
		NameServers: append([]netip.Addr{}, o.cfg.NameServers...), Networks: map[string]netip.Prefix{},
		KeyPairs: map[string]string{}, ServerGroups: map[string]string{},
		Groups: map[string]bool{}, Rules: map[string]rule{},
	}
	var members []ports.Member
	for _, name := range slices.Sorted(maps.Keys(m.Machines)) {
		made := m.Machines[name]
		// A machine whose pool has left the spec keeps its ports open until it is drained.
		if pool, listed := o.spec.Pools[made.Pool]; listed && kept == nil {
			made.Roles = pool.Roles
		} else if listed {
			made.Roles = union(made.Roles, pool.Roles)
		}
		s := server{machine: made, Made: made, Name: name, FullName: o.serverName(name), Groups: map[string][]string{}}
		s.CloudConfig = cloudinit.New(s.FullName, made.Access)
		if made.OwnKeyPair {
			v.KeyPairs[made.KeyPair] = made.Keys[0]
		}
		if made.ServerGroup != "" {
			s.Group = made.Pool + "-" + string(made.ServerGroup)
			v.ServerGroups[s.Group] = string(made.ServerGroup)
		}
		maps.Copy(v.Networks, made.Networks)
		v.Servers, members = append(v.Servers, s), append(members, made.member())
	}
	v.keep(kept)
	o.addRules(v, members)
	t, err := template.New("").Funcs(template.FuncMap{"json": toJSON}).Parse(clusterTemplate)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	err = t.Execute(&out, v)
	return out.Bytes(), err
}

// addRules makes each rule a resource named for what it says. Heat changes the rules within a group by deleting them all first.
func (o *openStack) addRules(v *view, members []ports.Member) {
	openings := ports.Openings(o.spec, members, provider.Strict(o.spec, v.FirstFormat))
	for _, protocol := range []ports.Protocol{ports.TCP, ports.UDP} {
		if o.spec.Services.Cloud != nil {
			openings = append(openings, ports.Opening{Name: "the cloud's load balancers", Protocol: protocol,
				First: ports.FirstNodePort, Last: ports.LastNodePort, To: ports.Nodes, FromRange: v.Front.CIDR})
		}
	}
	if len(v.Balancer.Members) > 0 {
		openings = append(openings, ports.Opening{Name: "the load balancer", Protocol: ports.TCP, First: v.Balancer.Port, Last: v.Balancer.Port,
			To: "control-plane", FromRange: v.Front.CIDR})
	}
	for _, opening := range openings {
		r := rule{Opening: opening, Group: o.group(opening.To, opening.Network)}
		source := strings.NewReplacer("/", "_", ":", ".").Replace(opening.FromRange.String())
		if opening.FromGroup != "" {
			r.Remote = o.group(opening.FromGroup, opening.Network)
			source, v.Groups[r.Remote] = r.Remote, true
		}
		what := string(r.Protocol)
		if r.First != 0 {
			what += "-" + strconv.Itoa(r.First)
		}
		if r.Last != r.First {
			what += "-" + strconv.Itoa(r.Last)
		}
		// Neutron refuses a rule that it has already, so the first of two that say the same stays.
		name := fmt.Sprintf("allow-%s-%s-from-%s", r.Group, what, source)
		v.Rules[name], v.Groups[r.Group] = cmp.Or(v.Rules[name], r), true
	}
	for i, s := range v.Servers {
		for _, network := range append(members[i].Networks, "") {
			// A port without a group would get the project's default one.
			v.Groups[o.group(ports.Common, network)] = true
			for _, name := range members[i].Groups() {
				if group := o.group(name, network); v.Groups[group] && !slices.Contains(s.Groups[network], group) {
					s.Groups[network] = append(s.Groups[network], group)
				}
			}
		}
	}
}

// toJSON quotes a value for YAML.
func toJSON(v any) (string, error) {
	data, err := json.Marshal(v)
	return string(data), err
}

// parsed is a template, as Heat gives it back or as it was written.
type parsed struct {
	source     []byte
	Parameters map[string]struct{ Default any }
	Resources  map[string]json.RawMessage
}

func parse(text []byte) (p parsed, err error) {
	err = yaml.Unmarshal(text, &p)
	p.source = text
	return p, err
}

func (p parsed) text(parameter string) string {
	text, _ := p.Parameters[parameter].Default.(string)
	return text
}

// model reads back what render wrote.
func (p parsed) model() (*model, error) {
	switch written, _ := p.Parameters["slipway_format"].Default.(float64); {
	case written == 0:
		return nil, errors.New("it is not one of Slipway's, and is left alone: give the cluster another name")
	case written > provider.Format:
		return nil, fmt.Errorf("it has format %g and this Slipway reads up to %d: use a newer Slipway",
			written, provider.Format)
	}
	m := &model{UID: p.text("cluster_uid"), Machines: map[string]machine{},
		Site: site{ExternalNetwork: p.text("external_network"), ProviderNetwork: p.text("provider_network")}}
	firstFormat, _ := p.Parameters["first_format"].Default.(float64)
	m.FirstFormat, m.BalancerProvider = max(int(firstFormat), provider.FirstFormat), p.text("balancer_provider")
	m.Site.Subnet, _ = netip.ParsePrefix(p.text("subnet_cidr")) // a provider network has none
	for name, raw := range p.Resources {
		var resource struct {
			Metadata struct {
				Machine  *machine           `json:"made_with"`
				Balancer *provider.Balancer `json:"serves"`
			}
		}
		if err := json.Unmarshal(raw, &resource); err != nil {
			return nil, fmt.Errorf("resource %s: %w", name, err)
		}
		if name, isMachine := strings.CutPrefix(name, machinePrefix); isMachine && resource.Metadata.Machine == nil {
			return nil, fmt.Errorf("machine %s has lost its metadata, without which an update would delete it: put the last template back", name)
		} else if isMachine {
			m.Machines[name] = *resource.Metadata.Machine
		}
		if b := resource.Metadata.Balancer; b != nil {
			m.Balancer = *b
		}
	}
	return m, nil
}

// differences names the resources that an update to want would add, change or delete.
func (p parsed) differences(want parsed) (names []string) {
	all := maps.Clone(p.Resources)
	maps.Copy(all, want.Resources)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var was, now any
		_, _ = json.Unmarshal(p.Resources[name], &was), json.Unmarshal(want.Resources[name], &now) // an absent one stays nil
		switch {
		case was == nil:
			names = append(names, "add "+name)
		case now == nil:
			names = append(names, "delete "+name)
		case !reflect.DeepEqual(was, now):
			names = append(names, "change "+name)
		}
	}
	return names
}
