// Package legacy turns bin/cluster's command line, environment and .ini files into a spec.
package legacy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// A Command is what every action of bin/cluster is given.
type Command struct {
	Provider, Cluster           string
	DeploymentType, Environment string
	// Options are the values of -o, each KEY=VALUE.
	Options       []string
	CloudProvider bool
	Getenv        Getenv
}

// DeploymentTypes are those of both eras.
func DeploymentTypes() []string {
	return []string{"origin", "atomic-enterprise", "openshift-enterprise", "enterprise", "online"}
}

// A Translation is a command as layers of a spec.
type Translation struct {
	command  Command
	defaults []string
	sets     []string
	// Warnings name each option that has no effect.
	Warnings []string
}

func set(key string, value any) string {
	text, _ := json.Marshal(value) // it is text, or a list or map of that
	return key + "=" + string(text)
}

// Translate reads the options and the environment, and connects to nothing.
func Translate(c Command) (*Translation, error) {
	t, getenv, given := &Translation{command: c, defaults: c.defaults()}, c.Getenv, map[string]string{}
	for _, option := range c.Options {
		name, value, ok := strings.Cut(option, "=")
		if !ok {
			return nil, errors.New("an option has no value: write -o KEY=VALUE")
		}
		given[name] = value
	}
	if c.Provider == "gce" {
		var err error
		if getenv, err = withGCEINI(getenv); err != nil {
			return nil, err
		}
	}
	// Every -o stands over every variable, whichever of a key's names it has.
	unused := maps.Clone(given)
	for _, lookup := range []Getenv{getenv, func(name string) (string, bool) { return given[name], true }} {
		for _, o := range options(c.Provider) {
			if text := first(lookup, o.name); text != "" {
				if err := t.apply(o, text, unused); err != nil {
					return nil, fmt.Errorf("option %s: %w", o.name, err)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(unused)) {
		t.sets = append(t.sets, set(fmt.Sprintf("vars.%q", name), unused[name]))
		t.Warnings = append(t.Warnings, fmt.Sprintf("Slipway has no use for the option %s as given, and keeps it under vars", name))
	}
	if c.Environment != "" {
		t.sets = append(t.sets, set("environment", c.Environment))
	}
	if c.CloudProvider {
		t.sets = append(t.sets, "settings.kubelet.cloudProvider=external")
		t.Warnings = append(t.Warnings, "with --cloudprovider the nodes stay tainted until you install OpenStack's cloud controller, so the router and registry are left out; see docs/clouds.md")
	}
	return t, nil
}

func (t *Translation) apply(o option, text string, unused map[string]string) error {
	value, err := o.read(text)
	if errors.Is(err, errNoUse) {
		unused[o.name] = text
		return nil
	}
	delete(unused, o.name)
	for _, key := range o.keys {
		if value != nil {
			t.sets = append(t.sets, set(key, value))
		}
	}
	return err
}

// defaults are what a deployment type picked. The images are current ones, and every user has sudo.
func (c Command) defaults() []string {
	image, user := "debian-13", map[string]string{"gce": first(c.Getenv, "LOGNAME", "USER"), "aws": "centos", "openstack": "openshift", "libvirt": "openshift"}[c.Provider]
	if c.DeploymentType != "origin" {
		if image = "rhel-9"; c.Provider == "aws" {
			user = "ec2-user"
		}
	}
	sets := map[string][]string{
		"gce":       {"machine.type=n1-standard-1", "machine.image=" + image},
		"aws":       {"machine.type=m4.large", "machine.image=" + image, "machine.disk=25", "pools.compute.machine.disk=85", "pools.infra.machine.disk=85"},
		"openstack": {"machine.type=m1.small", "machine.image=" + image, "pools.compute.machine.type=m1.medium"},
	}[c.Provider]
	// Images shut root out.
	if user != "" && user != "root" {
		sets = append(sets, set("ssh.user", user))
	}
	return sets
}

const base = `apiVersion: slipway/v1
kind: Cluster
name: %q
provider: {%s: {}}
pools:
  master: {roles: [control-plane, etcd], count: 1, labels: {type: master}}
  etcd: {roles: [etcd], count: 0}
  compute: {roles: [worker], count: 0, labels: {type: compute}}
  infra: {roles: [infra], count: 0, labels: {type: infra}}
`

// Spec lays the command over the spec that the cluster has, if any, with so many machines in each pool.
func (t *Translation) Spec(have []byte, counts map[string]int) (*spec.Config, error) {
	c, sets := t.command, slices.Clone(t.sets)
	input := spec.Input{Name: "the cluster's spec", Data: have}
	if have == nil {
		input, sets = spec.Input{Name: "the command", Data: fmt.Appendf(nil, base, c.Cluster, c.Provider)}, append(slices.Clone(t.defaults), sets...)
		if counts["etcd"] > 0 {
			sets = append(sets, "pools.master.roles=[control-plane]")
		}
		if counts["infra"] > 0 && !c.CloudProvider {
			sets = append(sets, "services.router={}", "services.registry={}")
		}
	}
	load := func(more ...string) (*spec.Config, error) {
		return spec.Load([]spec.Input{input}, slices.Concat(more, sets))
	}
	for _, pool := range slices.Sorted(maps.Keys(counts)) {
		sets = append(sets, fmt.Sprintf("pools.%s.count=%d", pool, counts[pool]))
	}
	cfg, err := load()
	switch {
	case err != nil:
		return nil, err
	case cfg.ProviderName() != c.Provider:
		return nil, fmt.Errorf("cluster %s is on provider %s, not %s: name that one, or choose another cluster id", c.Cluster, cfg.ProviderName(), c.Provider)
	case have != nil:
		return cfg, nil
	}
	var region string
	if p := cfg.Provider.AWS; p != nil {
		region = p.Region
	} else if p := cfg.Provider.GCE; p != nil {
		zone := cmp.Or(p.Zone, "us-central1-a")
		region = zone[:max(0, strings.LastIndex(zone, "-"))]
	}
	if region == "" {
		return cfg, nil
	}
	return load(set("pools.master.labels.region", region), set("pools.compute.labels.region", region), set("pools.infra.labels.region", region))
}
