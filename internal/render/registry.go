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
	"slipway/internal/layout"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	registryNamespace = "slipway-registry"
	registryHost      = "registry." + registryNamespace + ".svc"
	registryPort      = 5000
	// registryPullPort leads to a second server, which is read-only. The nodes' login is good there alone,
	// since the registry lets every login that it knows push and delete.
	registryPullPort = 5001
	registryName     = "the registry"
	registryNodeUser = "node"
)

// registryService runs on the infra nodes, once its volume is there.
func registryService() hostedService {
	return hostedService{
		name:   registryName,
		wanted: func(c *spec.Cluster) bool { return c.Services.Registry != nil },
		images: []string{release.Registry},
		place:  func(c *cluster) placement { return c.place(c.Spec.Services.Registry.Placement, spec.Infra) },
		add:    (*cluster).registry,
	}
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
	r := &hostedRegistry{Registry: cfg, Where: c.places[registryName],
		NodePort: cmp.Or(cfg.Port, ports.Registry), Address: c.RegistryServiceIP()}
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
	if r := newCluster(Input{Cluster: t}).hostedRegistry; r != nil && r.missing == "" {
		return net.JoinHostPort(r.outside[0], strconv.Itoa(r.NodePort))
	}
	return ""
}

func (r *hostedRegistry) pullURL() string {
	return "https://" + netip.AddrPortFrom(r.Address, registryPullPort).String()
}

// trustRegistry lets containerd pull by any of the registry's names, straight from its Service.
func trustRegistry(h *host) {
	r := h.c.hostedRegistry
	if r == nil || r.missing != "" {
		return
	}
	ca := authority(layout.RegistryDir+"/slipway-ca.crt", h.c.ca.Cluster.Bundle)
	login := base64.StdEncoding.EncodeToString([]byte(registryNodeUser + ":" + h.c.derive("registry "+registryNodeUser)))
	content := h.template("own-registry.toml", struct{ URL, CA, Login string }{r.pullURL(), h.add(ca), login})
	folder := layout.RegistryDir + "/" + net.JoinHostPort(registryHost, strconv.Itoa(registryPort))
	h.add(secret(folder+"/hosts.toml", content))
	for _, name := range r.outside {
		h.add(secret(layout.RegistryDir+"/"+net.JoinHostPort(name, strconv.Itoa(r.NodePort))+"/hosts.toml", content))
	}
}

func (c *cluster) registry(state *desired.State) error {
	r := c.hostedRegistry
	if r.missing != "" {
		state.Notes = append(state.Notes, "the registry is not deployed: "+r.missing)
		return nil
	}
	if r.Replicas > r.Where.Replicas {
		state.Notes = append(state.Notes, "the registry gets one replica, since only one node can mount its storage")
	}
	inside := []string{r.Address.String(), registryHost, registryHost + "." + c.Spec.Kubernetes.DNSDomain}
	pair, err := c.servingPair(registryNamespace, "registry-tls", slices.Concat(r.outside, inside)...)
	if err != nil {
		return err
	}
	password := cmp.Or(c.Secrets.Get(r.Password), c.derive("registry admin"))
	adminLogin, err := c.htpasswd("htpasswd", "admin", password)
	if err != nil {
		return fmt.Errorf("services.registry.password: %w", err)
	}
	nodeLogin, err := c.htpasswd("pull-htpasswd", registryNodeUser, c.derive("registry "+registryNodeUser))
	if err != nil {
		return err
	}
	image, err := c.image(release.Registry)
	if err != nil {
		return err
	}
	data := struct {
		*hostedRegistry
		record.KeyPair
		Image, Revision, CA, HTTPSecret      string
		AdminPassword, AdminLogin, NodeLogin string
		AccessKey, SecretKey                 string
		Claimed                              spec.Volume
		Modes                                []spec.AccessMode
	}{
		hostedRegistry: r, KeyPair: pair, Image: image, CA: c.ca.Cluster.Bundle,
		AdminPassword: password, AdminLogin: adminLogin, NodeLogin: nodeLogin,
		HTTPSecret: c.derive("registry uploads"), Claimed: c.Spec.Services.Persistent()[r.Volume],
	}
	if data.Modes = accessModes(data.Claimed); r.S3 != nil {
		data.AccessKey, data.SecretKey = c.Secrets.Get(&r.S3.AccessKey), c.Secrets.Get(&r.S3.SecretKey)
	}
	data.Revision = c.revision(pair.Cert, password, data.AccessKey, data.SecretKey)
	service := desired.Service{
		Name: registryName, Needs: []string{volumesGroup}, Updates: desired.ScaleUpFreely, Key: "services.registry",
	}
	for _, h := range r.Where.Hosts {
		probe := desired.Probe{From: h.Name, URL: r.pullURL() + "/v2/", Status: http.StatusUnauthorized}
		service.Probes = append(service.Probes, probe)
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, service.Name, "registry.yaml", data)
}

// htpasswd returns a file with one login. It keeps the hash in a key of the live Secret
// while that fits, since a new one would differ by its salt.
func (c *cluster) htpasswd(key, user, password string) (string, error) {
	first, _, _ := strings.Cut(c.liveSecret(registryNamespace, "registry", key), "\n")
	hash := []byte(strings.TrimPrefix(first, user+":"))
	var err error
	if bcrypt.CompareHashAndPassword(hash, []byte(password)) != nil {
		// The registry checks it on every request, and the password lies in the Secret beside it.
		hash, err = bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	}
	return fmt.Sprintf("%s:%s\n", user, hash), err
}

// Passwords returns those that follow from a cluster's keys, for whoever must keep them out of sight.
func Passwords(keys record.Keys) []string {
	c := &cluster{Input: Input{Keys: keys}}
	node := c.derive("registry " + registryNodeUser)
	return []string{c.derive("registry admin"), c.derive("registry uploads"), node, registryNodeUser + ":" + node}
}
