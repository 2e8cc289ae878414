package ansible

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/spec"
)

var registryName = regexp.MustCompile(`^(\[[0-9a-fA-F:]+\]|[A-Za-z0-9][A-Za-z0-9.-]*)(:\d+)?$`)

func withoutScheme(name string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(name, "https://"), "http://"), "/")
}

func registries(h *host, value any) (any, error) {
	names, err := list(value)
	for i, name := range names {
		names[i] = withoutScheme(name)
	}
	all := len(names)
	names = slices.DeleteFunc(names, func(name string) bool { return !registryName.MatchString(name) })
	if len(names) < all {
		h.note(h.variable, "partly mapped: containerd takes HOST or HOST:PORT, not an address range, pattern or path")
	}
	return names, err
}

// mirrorURL assumes https where there is no scheme, as containerd does.
func mirrorURL(value any) (*url.URL, error) {
	address, err := text(value)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	if _, err := publicURL(address); err != nil {
		return nil, err
	}
	return url.Parse(address)
}

func hubMirrors(value any) (map[string]any, error) {
	urls, err := list(value)
	for i, address := range urls {
		mirror, err := mirrorURL(address)
		if err != nil {
			return nil, err
		}
		urls[i] = mirror.String()
	}
	return map[string]any{"docker.io": urls}, err
}

func registryMirrors(h *host, value any) (any, error) {
	mirrors := map[string]any{}
	return mirrors, h.eachRecord(value, func(registry *record) error {
		prefix := field(registry, "prefix", text)
		if prefix == "" {
			return errors.New("each entry needs a prefix")
		}
		urls, _ := mirrors[prefix].([]string)
		err := h.eachRecord(field(registry, "mirrors", items), func(mirror *record) error {
			address := field(mirror, "host", mirrorURL)
			if address == nil {
				return errors.New("each mirror needs a host")
			}
			urls = append(urls, address.String())
			return h.mirrorAccess(address.Host, mirror)
		})
		mirrors[prefix] = urls
		return err
	})
}

// mirrorAccess maps what a mirror demands.
func (h *host) mirrorAccess(name string, mirror *record) error {
	at := key{"settings", "registries", "access", name}
	if field(mirror, "skip_verify", boolean) {
		h.set(key{"settings", "registries", "insecure"}, []string{name})
	}
	if can := field(mirror, "capabilities", list); len(can) > 0 && !slices.Contains(can, "resolve") {
		h.note(h.variable, "partly mapped: Slipway lets %s resolve tags too", name)
	}
	if field(mirror, "override_path", boolean) {
		h.note(h.variable, "partly mapped: there is no key for the override_path of %s", name)
	}
	authorities, pairs := field(mirror, "ca", texts), field(mirror, "client", items)
	if len(authorities)+len(pairs) > 0 {
		h.note(h.variable, readHere)
	}
	if len(authorities) > 1 || len(pairs) > 1 {
		h.note(h.variable, "partly mapped: only the first ca and the first client of %s carry over", name)
	}
	if len(authorities) > 0 {
		h.take(at.with("ca"), authorities[0])
	}
	if len(pairs) > 0 {
		pair, err := texts(pairs[0])
		if err != nil || len(pair) != 2 {
			return cmp.Or(err, errors.New("client must be a list of pairs, as in [[CERTIFICATE, KEY]]"))
		}
		h.take(at.with("clientCertificate"), reference{FromFile: spec.Path(pair[0])})
		h.take(at.with("clientKey"), reference{FromFile: spec.Path(pair[1])})
	}
	headers := field(mirror, "header", mapping)
	for _, header := range sortedKeys(headers) {
		values, err := texts(headers[header])
		if err != nil {
			return err
		}
		h.take(at.with("headers").with(header), h.registrySecret(name, header, strings.Join(values, ", ")))
	}
	return nil
}

func (h *host) registrySecret(registry, what, value string) reference {
	return h.secret(strings.ToUpper(identifier("SLIPWAY_"+registry+"_"+what)), h.variable, value)
}

func registryLogins(h *host, value any) (any, error) {
	access := map[string]any{}
	return access, h.eachRecord(value, func(login *record) error {
		name := withoutScheme(field(login, "registry", text))
		if name == "" {
			return errors.New("each entry needs a registry")
		}
		if user := field(login, "username", text); user != "" {
			password := h.registrySecret(name, "password", field(login, "password", text))
			access[name] = map[string]any{"user": user, "password": password}
		}
		return nil
	})
}
