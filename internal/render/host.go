package render

import (
	"fmt"
	"net/netip"
	"path"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/topology"
)

// host collects one host's desired state. Its methods keep their errors for the end,
// so that a component reads as a description.
type host struct {
	*topology.Host
	c    *cluster
	out  desired.Host
	seen map[string]bool
	// network is the kubeconfig of its network agents.
	network desired.File
	errs    []error
	notes   []string
}

func (h *host) check(err error) {
	if err != nil {
		h.errs = append(h.errs, err)
	}
}

// needs asks for a program from the host's distribution.
func (h *host) needs(program string) {
	if h.seen[program] {
		return
	}
	h.seen[program] = true
	p := desired.Package{Program: program, Name: h.Facts.OS.Package(program, h.Facts.Kernel)}
	if program == "haproxy" || program == "keepalived" {
		p.Service = program
	}
	switch {
	case p.Name != "":
		h.out.Packages = append(h.out.Packages, p)
	case !h.Facts.Programs[program]:
		h.check(fmt.Errorf("it needs %s, which the usual sources of %s lack: install that yourself",
			program, h.Facts.OS.PrettyName))
	}
}

func (h *host) software(component string) record.Software {
	s, ok := h.c.Software[artifact.Ref{Component: component, Arch: h.Facts.Arch}]
	if !ok {
		h.check(fmt.Errorf("there is no %s for %s", component, h.Facts.Arch))
	}
	return s
}

func (h *host) programPath(component, name string) string {
	return path.Join(desired.SoftwareDir(h.software(component)), name)
}

// add returns the file's path. Several units may add the same file.
func (h *host) add(f desired.File) string {
	if !h.seen[f.Path] {
		h.seen[f.Path], f.Key = true, h.keyOf(f.Path)
		h.out.Files = append(h.out.Files, f)
	}
	return f.Path
}

// link gives a program a path that outlives its version.
func (h *host) link(component, name string) string {
	return h.add(desired.File{Path: layout.BinDir + "/" + name, Link: h.programPath(component, name)})
}

func public(path, content string) desired.File {
	return desired.File{Path: path, Content: []byte(content), Mode: 0o644}
}

func private(path, content string) desired.File {
	return desired.File{Path: path, Content: []byte(content), Mode: 0o600}
}

func secret(path, content string) desired.File {
	f := private(path, content)
	f.Secret = true
	return f
}

func (h *host) template(name string, data any) string {
	text, err := h.c.templates.run(name, data)
	h.check(err)
	return text
}

// kubeconfig returns a kubeconfig for one of the host's own ports, keeping its credentials while they are good.
func (h *host) kubeconfig(name string, port int, req pki.Request) desired.File {
	ca, file := h.c.ca.Cluster, layout.KubernetesDir+"/"+name+".conf"
	pair, why, err := ca.Ensure(pki.KubeconfigPair(h.Facts.Files[file].Content), req, h.c.Now)
	h.check(err)
	content := ca.Kubeconfig(req.User, pair, pki.Context{Name: h.c.Spec.Name, Host: "127.0.0.1", Port: port})
	return desired.File{Path: file, Content: content, Mode: 0o600, Secret: true, Why: why}
}

// ownNames are what the host's server on a network answers to.
func (h *host) ownNames(network string) []string {
	names := []string{"localhost", "127.0.0.1", h.Node, h.On(network).String()}
	if h.Joins(network) {
		names = append(names, h.c.hostName(h.Host)+"."+h.c.Spec.Label(network)+"."+h.c.hostsDomain())
	}
	return names
}

// metricsAddress is a port on the Node's own address, which is where Prometheus looks for it.
func (h *host) metricsAddress(port uint16) string {
	return netip.AddrPortFrom(h.On(h.c.Spec.ServiceNetworks.Kubelet), port).String()
}

func texts[T fmt.Stringer](values []T) []string {
	out := make([]string, len(values))
	for i, value := range values {
		out[i] = value.String()
	}
	return out
}

// ranges joins an IPv4 range and, in a dual-stack cluster, its IPv6 twin.
func ranges(v4, v6 netip.Prefix) string {
	if v6.IsValid() {
		return v4.String() + "," + v6.String()
	}
	return v4.String()
}
