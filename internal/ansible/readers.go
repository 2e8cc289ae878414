package ansible

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var (
	notInName       = regexp.MustCompile(`[^a-z0-9]+`)
	notInIdentifier = regexp.MustCompile(`\W`)
	registryName    = regexp.MustCompile(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9.-]*)(:\d+)?$`)
	secretFlag      = regexp.MustCompile(`(?i)(password|passwd|secret|token|access-key)$`)
	comment         = regexp.MustCompile(`^(\S+)\s+[#;].*`)
	verbatim        = regexp.MustCompile(`(_pass|_password|key)$`)
	// goneFlag matches flags that old inventories often have, and that would stop today's components from starting.
	goneFlag = regexp.MustCompile(`^(cloud-(provider|config)|allow-privileged|network-plugin.*|cni-.*-dir|container-runtime|docker.*|` +
		`cadvisor-port|admission-control|insecure-(port|bind-address)|pod-eviction-timeout|deleting-pods-.*|resource-container|` +
		`low-diskspace-threshold-mb|image-pull-progress-deadline|experimental-.*|basic-auth-file|logtostderr|log-dir|log-file)$`)
)

func identifier(name string) string { return notInIdentifier.ReplaceAllString(name, "_") }

func clusterName(value any) (string, error) {
	s, err := lower(value)
	s = strings.Trim(notInName.ReplaceAllString(s, "-"), "-")
	return cmp.Or(strings.TrimRight(s[:min(len(s), 40)], "-"), defaultName), err
}

// when maps a variable only if another one switches it on.
func when(flag string, read reader) reader {
	return func(h *host, value any) (any, error) {
		if !other(h, flag, boolean) {
			return nil, unused("not mapped: " + flag + " is not true")
		}
		return read(h, value)
	}
}

// apiName makes the first name the public one, and any other a further name in the certificates.
func apiName(h *host, value any) (any, error) {
	name, err := lower(value)
	if h.set(key{"api", "publicName"}, name); h.keys[key{"api", "publicName"}].value != name {
		h.set(key{"api", "extraNames"}, []string{name})
	}
	return nil, err
}

func sudoPassword(h *host, value any) (any, error) {
	if flag, ok := value.(bool); ok {
		value = map[bool]string{true: "True", false: "False"}[flag]
	}
	password, err := text(value)
	return h.secret("SLIPWAY_SUDO_PASSWORD", h.variable, password), err
}

// proxy takes the credentials out of a proxy's URL.
func proxy(h *host, value any) (any, error) {
	s, err := text(value)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(s, "://") {
		s = "http://" + s
	}
	u, err := url.Parse(s)
	if err != nil || u.Host == "" || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return nil, errors.New("it must be a URL, as in http://USER:PASSWORD@HOST:PORT, with symbols in the password percent-encoded")
	}
	if u.User != nil {
		credentials := map[string]any{"user": u.User.Username()}
		if password, _ := u.User.Password(); password != "" {
			credentials["password"] = h.secret("SLIPWAY_PROXY_PASSWORD", h.variable, password)
		}
		for name, value := range credentials {
			at := key{"settings", "proxy", name}
			if h.set(at, value); !same(h.keys[at].value, value) {
				return nil, errors.New("the proxies for http and https have different credentials, and Slipway takes one pair")
			}
		}
	}
	return u.Scheme + "://" + u.Host, nil
}

func publicURL(value any) (string, error) {
	s, err := text(value)
	if u, bad := url.Parse(s); err == nil && (bad != nil || u.User != nil) {
		err = errors.New("it must be a URL without credentials")
	}
	return s, err
}

func registries(h *host, value any) (any, error) {
	names, err := list(value)
	for i, name := range names {
		names[i] = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
	}
	all := len(names)
	if names = slices.DeleteFunc(names, func(name string) bool { return !registryName.MatchString(name) }); len(names) < all {
		h.note(h.variable, "partly mapped: containerd takes HOST or HOST:PORT, not an address range, pattern or path")
	}
	return names, err
}

// flagMap reads {name: value}, {name: [values]} or [--name=value].
func flagMap(h *host, value any) (map[string]any, error) {
	given, err := mapping(value)
	if words, notList := items(value); err != nil && notList == nil {
		given, err = map[string]any{}, nil
		for _, item := range words {
			word, err := text(item)
			if err != nil {
				return nil, err
			}
			name, value, hasValue := strings.Cut(word, "=")
			if given[name] = value; !hasValue {
				given[name] = true
			}
		}
	}
	flags := map[string]any{}
	var dropped []string
	for _, written := range sortedKeys(given) {
		name := strings.TrimLeft(written, "-")
		if name == "" || goneFlag.MatchString(name) || secretFlag.MatchString(name) {
			dropped = append(dropped, name)
			continue
		}
		values, isList := given[written].([]any)
		if !isList {
			values = []any{given[written]}
		}
		texts := make([]string, len(values))
		for i, value := range values {
			if texts[i], err = text(value); err != nil {
				return nil, err
			}
		}
		flags[name] = strings.Join(texts, ",")
	}
	if len(dropped) > 0 {
		h.note(h.variable, "partly mapped: left out %s, which Kubernetes no longer takes or would show a secret", strings.Join(dropped, ", "))
	}
	return flags, err
}

func flags(h *host, value any) (any, error) { return flagMap(h, value) }

func kubeletFlags(h *host, value any) (any, error) {
	flags, err := flagMap(h, value)
	kubelet := map[string]any{"flags": flags}
	if pods, set := flags["max-pods"]; set {
		delete(flags, "max-pods")
		kubelet["maxPods"], err = number(pods)
	}
	if labels, set := flags["node-labels"]; set && err == nil {
		delete(flags, "node-labels")
		labels, err = textMap(labels)
		h.set(key{"labels"}, labels)
	}
	return kubelet, err
}
