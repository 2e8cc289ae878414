package render

import (
	"bytes"
	"maps"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/layout"
)

const dockerHub = "docker.io"

// A registryHosts is one hosts.toml. containerd reads these at each pull, so a change restarts nothing.
type registryHosts struct {
	Server            string
	Blocked, Insecure bool
	Mirrors           []registryMirror
	Access            registryAccess
}

type registryMirror struct {
	URL      string
	Insecure bool
	// WholePath is set for a URL that has the API's /v2 in its middle, as Harbor's and Artifactory's do.
	WholePath bool
	Access    registryAccess
}

func registries(h *host) {
	cfg := h.Settings.Registries
	mirrors := map[string][]string{}
	maps.Copy(mirrors, cfg.Mirrors)
	for _, name := range cfg.Additional {
		if name != dockerHub {
			mirrors[dockerHub] = append(slices.Clip(mirrors[dockerHub]), "https://"+name)
		}
	}
	allowed := slices.Concat(slices.Collect(maps.Keys(cfg.Mirrors)), cfg.Additional, cfg.Insecure)
	allowed = slices.AppendSeq(allowed, maps.Keys(cfg.Access))
	names := slices.Concat(allowed, slices.Collect(maps.Keys(mirrors)), cfg.Blocked)
	slices.Sort(names)
	access := map[string]registryAccess{}
	for _, name := range slices.Sorted(maps.Keys(cfg.Access)) {
		access[name] = h.registryAccess(name, cfg.Access[name])
	}
	for _, name := range slices.Compact(names) {
		file := registryHosts{
			Server:   "https://" + name,
			Blocked:  slices.Contains(cfg.Blocked, name) || slices.Contains(cfg.Blocked, "all") && !slices.Contains(allowed, name),
			Insecure: slices.Contains(cfg.Insecure, name),
			Access:   access[name],
		}
		for _, address := range mirrors[name] {
			u, _ := url.Parse(address) // the spec has checked it
			file.addMirror(u, slices.Contains(cfg.Insecure, u.Host), access[u.Host])
		}
		if file.Insecure && !file.Blocked {
			file.addMirror(&url.URL{Scheme: "https", Host: name}, true, access[name])
		}
		switch name {
		case dockerHub:
			file.Server = "https://registry-1.docker.io"
		case "all":
			// Without a server, containerd would give the registry all capabilities back.
			name, file.Server = "_default", "https://blocked.invalid"
		}
		toml := public(layout.RegistryDir+"/"+name+"/hosts.toml", h.template("hosts.toml", file))
		// A diff must not show the headers of a file that is to lose them, either.
		toml.Secret = file.hasHeaders() || bytes.Contains(h.Facts.Files[toml.Path].Content, []byte("header]"))
		if file.hasHeaders() {
			toml.Mode = 0o600
		}
		h.add(toml)
	}
}

func (r *registryHosts) hasHeaders() bool {
	mirrorHasSome := func(m registryMirror) bool { return len(m.Access.Headers) > 0 }
	return len(r.Access.Headers) > 0 || slices.ContainsFunc(r.Mirrors, mirrorHasSome)
}

// addMirror tries an insecure one as Docker did: TLS without a check, and then plain http.
func (r *registryHosts) addMirror(u *url.URL, insecure bool, access registryAccess) {
	plain := *u
	if insecure {
		plain.Scheme = "http"
	}
	for _, address := range []string{u.String(), plain.String()} {
		if !slices.ContainsFunc(r.Mirrors, func(m registryMirror) bool { return m.URL == address }) {
			r.Mirrors = append(r.Mirrors, registryMirror{address, insecure, strings.Contains(u.Path, "/v2/"), access})
		}
	}
}
