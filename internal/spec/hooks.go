package spec

import "slices"

// Hook is a site's own step. It runs again only when it has changed or failed.
type Hook struct {
	// A name of its own, by which its last run is remembered.
	Name string `yaml:"name" required:"true" check:"dnsLabel"`
	// When it runs.
	When HookTime `yaml:"when" required:"true"`
	// A script to run as root on each chosen host. Without a `#!` line, sh runs it.
	Script Path `yaml:"script,omitempty"`
	// A shell command to run once on this machine instead, for all chosen hosts that are due.
	Command string `yaml:"command,omitempty"`
	// Files or folders on this machine whose change makes it run again, such as a playbook.
	Inputs []Path `yaml:"inputs,omitempty"`
	// Choose the hosts with any of these roles. With no roles, pools or hosts, all are chosen.
	Roles []Role `yaml:"roles,omitempty"`
	// Choose the hosts of these pools.
	Pools []string `yaml:"pools,omitempty"`
	// Choose these hosts.
	Hosts []string `yaml:"hosts,omitempty"`
	// Secrets for it, as environment variables.
	Env map[string]Secret `yaml:"env,omitempty" keys:"envName"`
}

// HookTime is when a hook runs.
type HookTime string

// The times.
const (
	BeforeInstall HookTime = "beforeInstall"
	AfterInstall  HookTime = "afterInstall"
	BeforeRemove  HookTime = "beforeRemove"
)

func (HookTime) values() []string {
	return []string{string(BeforeInstall), string(AfterInstall), string(BeforeRemove)}
}

// Chooses reports whether the hook is for a host.
func (h Hook) Chooses(host *HostConfig) bool {
	return len(h.Roles)+len(h.Pools)+len(h.Hosts) == 0 ||
		slices.Contains(h.Hosts, host.Name) || slices.Contains(h.Pools, host.Pool) ||
		slices.ContainsFunc(h.Roles, func(r Role) bool { return slices.Contains(host.Roles, r) })
}

func (v validator) checkHooks() {
	named := map[string]bool{}
	for _, h := range v.Hooks {
		at := keyPath{"hooks"}
		if named[h.Name] {
			v.fail(at, "two hooks are named %s; rename one, or in an overlay write hooks: !replace", quote(h.Name))
		}
		named[h.Name] = true
		if (h.Script == "") == (h.Command == "") {
			v.fail(at, "hook %s needs either a script, to run on hosts, or a command, to run here", quote(h.Name))
		}
		for _, pool := range h.Pools {
			if _, ok := v.Pools[pool]; !ok {
				v.fail(at, "hook %s chooses pool %s, which is not under pools", quote(h.Name), quote(pool))
			}
		}
	}
}
