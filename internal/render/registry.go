package render

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"slipway/internal/desired"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	registryNamespace = "slipway-registry"
	registryService   = "registry." + registryNamespace + ".svc"
	registryPort      = 5000
	registryNodePort  = 30500
	registryNodeUser  = "node"
)

func onRegistryNodes(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.Services.Registry != nil && mayHost(c, h, c.Services.Registry.Placement, spec.Infra)
}

// hostedRegistry is the registry as both its objects and the nodes see it.
type hostedRegistry struct {
	*spec.Registry
	Where placement
	// missing says why it cannot be deployed.
	missing  string
	NodePort int
	Address  netip.Addr
	// outside are the names that lead to its NodePort.
	outside []string
}

func (c *cluster) planRegistry() *hostedRegistry {
	cfg := c.Spec.Services.Registry
	if cfg == nil {
		return nil
	}
	r := &hostedRegistry{Registry: cfg, Where: c.place(cfg.Placement, spec.Infra), NodePort: cmp.Or(cfg.Port, registryNodePort), Address: c.RegistryServiceIP()}
	switch {
	case len(r.Where.Hosts) == 0:
		r.missing = "no schedulable node has the role infra or matches services.registry.selector"
	case cfg.S3 == nil && cfg.Volume == "" && !c.Spec.Services.LocalDisks():
		r.missing = "it has no storage; set services.registry.volume or s3, or turn services.volumes.localDisks on"
	}
	if cfg.Name != "" {
		r.outside = append(r.outside, cfg.Name)
	}
	for _, h := range r.Where.Hosts {
		r.outside = append(r.outside, strings.ToLower(c.Front(h)), h.On(c.Spec.ServiceNetworks.Ingress).String())
	}
	if shared := cfg.S3 != nil || slices.Contains(accessModes(c.Spec.Services.Persistent()[cfg.Volume]), "ReadWriteMany"); !shared {
		r.Where.Replicas = 1
	}
	return r
}

// RegistryAddress returns where people outside push images, or "" if there is no registry.
func RegistryAddress(t *topology.Cluster) string {
	c := &cluster{Input: Input{Cluster: t}, nodes: t.Nodes()}
	if r := c.planRegistry(); r != nil && r.missing == "" {
		return net.JoinHostPort(r.outside[0], strconv.Itoa(r.NodePort))
	}
	return ""
}

func (r *hostedRegistry) url() string {
	return "https://" + netip.AddrPortFrom(r.Address, registryPort).String()
}

// trustRegistry lets containerd pull by any of the registry's names, straight from its Service.
func trustRegistry(h *host) {
	r := h.c.hostedRegistry
	if r == nil || r.missing != "" {
		return
	}
	ca := authority(registryDir+"/slipway-ca.crt", h.c.ca.Cluster.Bundle)
	login := base64.StdEncoding.EncodeToString([]byte(registryNodeUser + ":" + h.c.derive("registry "+registryNodeUser)))
	content := h.template("own-registry.toml", struct{ URL, CA, Login string }{r.url(), h.add(ca), login})
	h.add(secret(registryDir+"/"+net.JoinHostPort(registryService, strconv.Itoa(registryPort))+"/hosts.toml", content))
	for _, name := range r.outside {
		h.add(secret(registryDir+"/"+net.JoinHostPort(name, strconv.Itoa(r.NodePort))+"/hosts.toml", content))
	}
}

func (c *cluster) registry(state *desired.State) error {
	r := c.hostedRegistry
	if r == nil {
		return nil
	}
	if r.missing != "" {
		state.Notes = append(state.Notes, "the registry is not deployed: "+r.missing)
		return nil
	}
	if r.Replicas > r.Where.Replicas {
		state.Notes = append(state.Notes, "the registry gets one replica, since only one node can mount its storage")
	}
	pair, err := c.servingPair(registryNamespace, "registry-tls",
		slices.Concat(r.outside, []string{r.Address.String(), registryService, registryService + "." + c.Spec.Kubernetes.DNSDomain})...)
	if err != nil {
		return err
	}
	password := cmp.Or(c.Secrets.Get(r.Password), c.derive("registry admin"))
	logins, err := c.htpasswd([][2]string{{"admin", password}, {registryNodeUser, c.derive("registry " + registryNodeUser)}})
	if err != nil {
		return fmt.Errorf("services.registry.password: %w", err)
	}
	data := struct {
		*hostedRegistry
		record.KeyPair
		Image, Revision, CA, AdminPassword, Logins, HTTPSecret, AccessKey, SecretKey string
		Claimed                                                                      spec.Volume
		Modes                                                                        []spec.AccessMode
	}{hostedRegistry: r, KeyPair: pair, Image: c.image(release.Registry), CA: c.ca.Cluster.Bundle, AdminPassword: password, Logins: logins,
		HTTPSecret: c.derive("registry uploads"), Claimed: c.Spec.Services.Persistent()[r.Volume]}
	if data.Modes = accessModes(data.Claimed); r.S3 != nil {
		data.AccessKey, data.SecretKey = c.Secrets.Get(&r.S3.AccessKey), c.Secrets.Get(&r.S3.SecretKey)
	}
	data.Revision = c.revision(pair.Cert, password, data.AccessKey, data.SecretKey)
	service := desired.Service{Name: "the registry", Needs: []string{volumesGroup}}
	for _, h := range r.Where.Hosts {
		service.Probes = append(service.Probes, desired.Probe{From: h.Name, URL: r.url() + "/v2/", Status: http.StatusUnauthorized})
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, service.Name, "registry.yaml", data)
}

// htpasswd keeps each hash that still fits, since a new one would differ by its salt.
func (c *cluster) htpasswd(logins [][2]string) (string, error) {
	have := map[string]string{}
	for line := range strings.Lines(c.liveSecret(registryNamespace, "registry", "htpasswd")) {
		user, hash, _ := strings.Cut(strings.TrimSpace(line), ":")
		have[user] = hash
	}
	var file strings.Builder
	for _, login := range logins {
		hash := []byte(have[login[0]])
		if bcrypt.CompareHashAndPassword(hash, []byte(login[1])) != nil {
			// The registry checks it on every request, and the password lies in the Secret beside it.
			var err error
			if hash, err = bcrypt.GenerateFromPassword([]byte(login[1]), bcrypt.MinCost); err != nil {
				return "", err
			}
		}
		fmt.Fprintf(&file, "%s:%s\n", login[0], hash)
	}
	return file.String(), nil
}

// Passwords returns those that follow from a cluster's keys, for whoever must keep them out of sight.
func Passwords(keys record.Keys) []string {
	c := &cluster{Input: Input{Keys: keys}}
	node := c.derive("registry " + registryNodeUser)
	return []string{c.derive("registry admin"), c.derive("registry uploads"), node, registryNodeUser + ":" + node}
}
