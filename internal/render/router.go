package render

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/netip"

	"slipway/internal/desired"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const routerName = "the router"

// routerService runs on the infra nodes, or without any on the workers, or else on the control plane.
func routerService() hostedService {
	return hostedService{
		name:   routerName,
		wanted: func(c *spec.Cluster) bool { return c.Services.Router != nil },
		images: []string{release.Traefik},
		place: func(c *cluster) placement {
			return c.place(c.Spec.Services.Router.Placement, spec.Infra, spec.Worker, spec.ControlPlane)
		},
		add: (*cluster).router,
	}
}

// Subdomain is the domain of the router's apps.
func Subdomain(c *spec.Cluster) string {
	return cmp.Or(c.Services.Router.Subdomain, "apps."+cmp.Or(c.Domain, c.Name+".internal"))
}

func (c *cluster) router(state *desired.State) error {
	cfg, where := c.Spec.Services.Router, c.places[routerName]
	if len(where.Hosts) == 0 {
		state.Notes = append(state.Notes, "the router is not deployed: no schedulable node matches services.router.selector")
		return nil
	}
	if where.Replicas > len(where.Hosts) {
		state.Notes = append(state.Notes, fmt.Sprintf("the router gets %d replicas, not %d: each needs ports 80 and 443 of a node to itself", len(where.Hosts), where.Replicas))
		where.Replicas = len(where.Hosts)
	}
	pair, err := c.routerCertificate(cfg)
	if err != nil {
		return err
	}
	image, err := c.image(release.Traefik)
	if err != nil {
		return err
	}
	service := desired.Service{Name: routerName, Updates: desired.ScaleUpFreely, Key: "services.router"}
	for _, h := range where.Hosts {
		// With no Ingress for it, a request that reaches Traefik gets 404.
		service.Probes = append(service.Probes, desired.Probe{From: h.Name, URL: "http://" + netip.AddrPortFrom(h.On(c.Spec.ServiceNetworks.Ingress), ports.HTTP).String() + "/slipway-probe", Status: http.StatusNotFound})
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, service.Name, "router.yaml", struct {
		placement
		record.KeyPair
		Image, Revision string
		Front           string
		FrontIsName     bool
	}{where, pair, image, c.revision(pair.Cert), c.Front(where.Hosts[0]), !isAddress(c.Front(where.Hosts[0]))})
}

func (c *cluster) routerCertificate(cfg *spec.Router) (record.KeyPair, error) {
	if cfg.Certificate == nil {
		return c.servingPair(desired.RouterNamespace, "default-certificate", "*."+Subdomain(&c.Spec.Cluster))
	}
	pair := record.KeyPair{Cert: c.Secrets.Get(cfg.Certificate) + "\n", Key: c.Secrets.Get(cfg.Key) + "\n"}
	if _, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key)); err != nil {
		return pair, fmt.Errorf("services.router.certificate is not a PEM certificate that goes with its key: %w", err)
	}
	return pair, nil
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
