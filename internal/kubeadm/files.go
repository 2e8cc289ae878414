package kubeadm

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/spec"
)

// systemFolders have files that every host gets from its distribution.
var systemFolders = []string{"/etc/ssl/certs/", "/etc/pki/", "/etc/ca-certificates/", "/usr/", "/run/"}

// carryValue returns a flag's value as a unit needs it. If it names a file, that goes into the settings too.
func (h *host) carryValue(p *program, value string) string {
	source := p.onHost(value)
	isSystems := slices.ContainsFunc(systemFolders, func(folder string) bool {
		return strings.HasPrefix(value, folder)
	})
	if !path.IsAbs(source) || isSystems && source == value {
		return value
	}
	f, isFile := h.file(source)
	if !isFile {
		return source // It is a folder, a socket, or a file that the program makes.
	}
	if h.api != nil && h.api.ca != "" && string(f.Content) == h.api.ca {
		return layout.PKIDir + "/ca.crt"
	}
	h.carryFile(source, value, p)
	return value
}

// carryFile puts a file of the host's in the settings, at the path where its reader sees it, which may be no program.
// The files that it names follow, so that none of its paths has to change.
func (h *host) carryFile(source, target string, reader *program) {
	key, f := keyOf("files", target), h.Files[source]
	file, isCarried := h.settings[key].(spec.File)
	if reader != nil && !slices.Contains(file.Restarts, spec.Unit(reader.unit)) {
		file.Restarts = append(file.Restarts, spec.Unit(reader.unit))
	}
	if mayShow(target, f.Content) {
		file.Text = new(string(f.Content))
	} else {
		h.secretFiles[target] = source
	}
	if f.Mode != 0o644 {
		file.Mode = fmt.Sprintf("%04o", f.Mode)
	}
	h.settings[key] = file
	if reader == nil || isCarried {
		return
	}
	for _, named := range pathsIn(f.Content, path.Dir(target)) {
		if _, isFile := h.file(reader.onHost(named)); isFile {
			h.carryValue(reader, named)
		}
	}
}

// pathsIn returns the absolute paths in a YAML file, and those under a key "path" that start from its folder.
func pathsIn(content []byte, folder string) (paths []string) {
	var walk func(name string, value any)
	walk = func(name string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for _, name := range sortedKeys(value) {
				walk(name, value[name])
			}
		case []any:
			for _, item := range value {
				walk(name, item)
			}
		case string:
			if path.IsAbs(value) {
				paths = append(paths, value)
			} else if name == "path" {
				paths = append(paths, path.Join(folder, value))
			}
		}
	}
	// Only Kubernetes's own kinds name files that their reader opens.
	var document map[string]any
	if yaml.Unmarshal(content, &document) == nil && document["kind"] != nil {
		walk("", document)
	}
	return paths
}

// kindsWithoutSecrets are those of Kubernetes's files that have no field for a key or a token.
// Whoever may read pods sees a static pod's manifest anyway.
var kindsWithoutSecrets = []string{
	"Policy", "AdmissionConfiguration", "PodSecurityConfiguration", "Configuration", "WebhookAdmissionConfiguration",
	"ResourceQuotaConfiguration", "AuthenticationConfiguration", "AuthorizationConfiguration", "TracingConfiguration",
	"EgressSelectorConfiguration", "Pod",
}

// mayShow reports whether a file is known to hold no secret, and so may be written out in a spec.
func mayShow(name string, content []byte) bool {
	var head struct {
		Kind       string `yaml:"kind"`
		OCIVersion string `yaml:"ociVersion"`
	}
	_ = yaml.Unmarshal(content, &head) // What is not YAML has neither.
	mentions := func(word string) bool { return bytes.Contains(bytes.ToLower(content), []byte(word)) }
	switch {
	case !utf8.Valid(content) || mentions("private key"):
		return false
	case slices.Contains([]string{"hosts.toml", "nginx.conf", "haproxy.cfg"}, path.Base(name)):
		return !mentions("header") && !mentions("auth") && !mentions("password")
	}
	isCertificates := bytes.HasPrefix(content, []byte("-----BEGIN CERTIFICATE")) && len(pki.Certificates(content)) > 0
	return isCertificates || head.OCIVersion != "" || slices.Contains(kindsWithoutSecrets, head.Kind)
}

// carryEnvironment gives a unit the variables that its program has now, in a drop-in.
func (h *host) carryEnvironment(c *component, env map[string]string) {
	text := "[Service]\n"
	for _, name := range sortedKeys(env) {
		isProxy := strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.Contains(env[name], "@")
		if !isProxy && !slices.Contains([]string{"GOGC", "GOMAXPROCS", "GOMEMLIMIT", "GODEBUG", "TZ"}, name) {
			h.refuse("%s has the variable %s, which may hold a secret that no spec should show; "+
				"take it out until after the adoption, and then set it under settings.proxy or in a drop-in "+
				"under settings.files", c.unit, name)
			continue
		}
		text += "Environment=" + strings.ReplaceAll(strconv.Quote(name+"="+env[name]), "%", "%%") + "\n"
	}
	if strings.Contains(text, "Environment=") {
		dropIn := layout.UnitDir + "/" + c.unit + ".service.d/adopted.conf"
		h.settings[keyOf("files", dropIn)] = spec.File{Text: &text, Restarts: []spec.Unit{spec.Unit(c.unit)}}
	}
}

// nameSecretFiles says where the operator is to keep each of those. Hosts that have the same content share a copy.
func (r *reading) nameSecretFiles() {
	copies := map[[2]string]spec.Path{}
	for _, h := range r.hosts {
		for _, target := range sortedKeys(h.secretFiles) {
			source := h.secretFiles[target]
			id := [2]string{target, string(h.Files[source].Content)}
			if copies[id] == "" {
				copies[id] = spec.Path(path.Join("files", h.Name, target))
				h.note("%s may hold a secret, so the spec only names it; copy it to %s beside the spec",
					source, copies[id])
			}
			file := h.settings[keyOf("files", target)].(spec.File)
			file.Secret = &spec.Secret{FromFile: copies[id]}
			h.settings[keyOf("files", target)] = file
		}
	}
}
