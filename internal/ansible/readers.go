package ansible

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"strings"
)

var (
	notInName       = regexp.MustCompile(`[^a-z0-9]+`)
	notInIdentifier = regexp.MustCompile(`\W`)
	comment         = regexp.MustCompile(`^(\S+)\s+[#;].*`)
	verbatim        = regexp.MustCompile(`(_pass|_password|key)$`)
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
