package ansible

import (
	"cmp"
	"regexp"
	"strings"

	"slipway/internal/spec"
)

var (
	secretFlag = regexp.MustCompile(`(?i)(password|passwd|secret|token|access-key)$`)
	// goneFlag matches flags that old inventories often have, and that would stop today's components from starting.
	goneFlag = regexp.MustCompile(`^(cloud-(provider|config)|allow-privileged|network-plugin.*|cni-.*-dir|` +
		`container-runtime|docker.*|cadvisor-port|admission-control|insecure-(port|bind-address)|` +
		`pod-eviction-timeout|deleting-pods-.*|resource-container|low-diskspace-threshold-mb|` +
		`image-pull-progress-deadline|experimental-.*|basic-auth-file|logtostderr|log-dir|log-file)$`)
)

// flagValues reads {name: value}, {name: [values]} or [--name=value]. A flag that is repeated keeps every value.
func flagValues(value any) (map[string][]string, error) {
	values := map[string][]string{}
	if words, notList := items(value); notList == nil {
		all, err := texts(words)
		for _, word := range all {
			end := strings.IndexAny(word+" ", "= ")
			name, value := strings.TrimLeft(word[:end], "-"), "true"
			if end < len(word) {
				value = word[end+1:]
			}
			values[name] = append(values[name], value)
		}
		return values, err
	}
	given, err := mapping(value)
	for _, written := range sortedKeys(given) {
		all, isList := given[written].([]any)
		if !isList {
			all = []any{given[written]}
		}
		name := strings.TrimLeft(written, "-")
		more, failure := texts(all)
		values[name], err = append(values[name], more...), cmp.Or(err, failure)
	}
	return values, err
}

// usableFlags is flagValues without those that must not reach the spec.
func (h *host) usableFlags(value any) (map[string][]string, error) {
	values, err := flagValues(value)
	var dropped []string
	for _, name := range sortedKeys(values) {
		if name == "" || goneFlag.MatchString(name) || secretFlag.MatchString(name) {
			dropped = append(dropped, name)
			delete(values, name)
		}
	}
	if len(dropped) > 0 {
		h.note(h.variable, "partly mapped: left out %s, which Kubernetes no longer takes or would show a secret",
			strings.Join(dropped, ", "))
	}
	return values, err
}

// asKeys writes a flag with one value as that value. A spec.Flag, unlike other lists, is never added to.
func asKeys(values map[string][]string) map[string]any {
	flags := map[string]any{}
	for name, all := range values {
		flags[name] = spec.Flag(all)
		if len(all) == 1 {
			flags[name] = all[0]
		}
	}
	return flags
}

func flags(h *host, value any) (any, error) {
	values, err := h.usableFlags(value)
	return asKeys(values), err
}

// kubeletFlags moves the two flags that have keys of their own.
func kubeletFlags(h *host, value any) (any, error) {
	values, err := h.usableFlags(value)
	kubelet := map[string]any{}
	if pods := values["max-pods"]; len(pods) > 0 && err == nil {
		delete(values, "max-pods")
		kubelet["maxPods"], err = number(pods[len(pods)-1])
	}
	if pairs := values["node-labels"]; len(pairs) > 0 && err == nil {
		delete(values, "node-labels")
		var labels map[string]any
		labels, err = textMap(strings.Join(pairs, ","))
		h.take(key{"labels"}, labels)
	}
	kubelet["flags"] = asKeys(values)
	return kubelet, err
}
