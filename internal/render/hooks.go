package render

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/topology"
)

// A HookFile is what was read for a hook on the operator's machine.
type HookFile struct {
	Script string
	// Inputs is a digest of the hook's inputs.
	Inputs []byte
}

var variableName = regexp.MustCompile(`^\w+$`)

// Hooks returns the hooks that choose a host, in the spec's order.
func (in *Input) Hooks(h *topology.Host) ([]desired.Hook, error) {
	var hooks []desired.Hook
	for _, hook := range in.Spec.Hooks {
		if !hook.Chooses(&h.HostConfig) {
			continue
		}
		own, err := json.Marshal(h.Vars)
		if err != nil {
			return nil, fmt.Errorf("hook %s: vars: %w", hook.Name, err)
		}
		file := in.HookFiles[hook.Name]
		out := desired.Hook{Name: hook.Name, When: hook.When, Script: file.Script, Command: hook.Command, Env: map[string]string{}}
		// Secrets count by name only: a hash of one would let a reader of the host test guesses.
		out.Hash = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %x %s %q",
			hook.When, file.Script, hook.Command, file.Inputs, own, slices.Sorted(maps.Keys(hook.Env)))))
		if hook.Command == "" {
			out.Env = in.scriptEnv(h)
			password := in.Secrets.Get(h.Settings.Proxy.Password)
			out.Secrets = []string{password, strings.TrimPrefix(url.UserPassword("", password).String(), ":")}
		}
		out.Env["SLIPWAY_CLUSTER"] = in.Spec.Name
		for name, ref := range hook.Env {
			out.Env[name] = in.Secrets.Get(&ref)
			out.Secrets = append(out.Secrets, out.Env[name])
		}
		hooks = append(hooks, out)
	}
	return hooks, nil
}

func (in *Input) scriptEnv(h *topology.Host) map[string]string {
	env, values := in.proxyEnv(h), in.Spec.NetMaps(h.Addresses).Vars(h.Vars)
	vars, _ := json.Marshal(values) // Hooks has tried the user's
	var roles []string
	for _, role := range h.Roles {
		roles = append(roles, string(role))
	}
	maps.Copy(env, map[string]string{
		"SLIPWAY_HOST": h.Name, "SLIPWAY_NODE": h.Node, "SLIPWAY_ADDRESS": h.Internal.String(), "SLIPWAY_POOL": h.Pool,
		"SLIPWAY_ROLES": strings.Join(roles, ","), "SLIPWAY_OS_FAMILY": string(h.Facts.OS.Family), "SLIPWAY_VARS": string(vars),
	})
	for name, value := range values {
		text, isText := value.(string)
		if !isText {
			data, _ := json.Marshal(value) // it was part of vars
			text = string(data)
		}
		if variableName.MatchString(name) {
			env["SLIPWAY_VAR_"+name] = text
		}
	}
	return env
}
