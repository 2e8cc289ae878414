package render

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const routerName = "the router"

// The record names these of the router's objects, and so tells whether it exists and serves the Gateway API.
var (
	RouterDeployment = routerObject("apps/v1", "Deployment")
	RouterGateway    = routerObject("gateway.networking.k8s.io/v1", "Gateway")
)

func routerObject(apiVersion, kind string) record.Object {
	return record.Object{APIVersion: apiVersion, Kind: kind, Namespace: desired.RouterNamespace, Name: "router"}
}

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
	service := desired.Service{
		Name: routerName, Needs: []string{desired.Definitions, metalLBName}, Updates: desired.ScaleUpFreely,
		Key: "services.router",
	}
	balanced := c.Spec.Services.LoadBalancer != nil
	if balanced {
		service.Awaited = []record.Object{routerObject("v1", "Service")}
	}
	if c.GatewayAPI && hasForeignDefinitions(release.GatewayAPI, c.Live) {
		state.Notes = append(state.Notes, "the Gateway API's definitions are someone else's, and stay as they are; "+
			"the router serves that API only if they are from version 1.5 or later")
	}
	for _, h := range where.Hosts {
		// With no Ingress for it, a request that reaches Traefik gets 404.
		service.Probes = append(service.Probes, desired.Probe{From: h.Name, URL: "http://" + netip.AddrPortFrom(h.On(c.Spec.ServiceNetworks.Ingress), ports.HTTP).String() + "/slipway-probe", Status: http.StatusNotFound})
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, service.Name, "router.yaml", struct {
		placement
		record.KeyPair
		Image, Revision string
		Ports           routerPorts
		Arguments       []string
		Gateway         bool
		Balanced        bool
	}{
		where, pair, image, c.revision(pair.Cert), c.routerPorts(), c.routerArguments(c.Front(where.Hosts[0])),
		c.GatewayAPI, balanced,
	})
}

// routerPorts are those that Traefik listens on in its pod.
type routerPorts struct{ HTTP, HTTPS int }

func (c *cluster) routerPorts() routerPorts {
	if c.GatewayAPI {
		return routerPorts{ports.HTTP, ports.HTTPS} // A Gateway's listener must name the very port.
	}
	return routerPorts{8000, 8443}
}

// routerArguments returns the flags that say where the router is, for the status of Ingresses and Gateways,
// and then the user's own. front is the name or address of its first node.
func (c *cluster) routerArguments(front string) []string {
	const (
		ingress = "providers.kubernetesingress.ingressendpoint."
		gateway = "providers.kubernetesgateway.statusaddress."
	)
	kind := "hostname"
	if isAddress(front) {
		kind = "ip"
	}
	ours, forGateways := flags{ingress + kind: front}, flags{gateway + kind: front}
	if c.Spec.Services.LoadBalancer != nil {
		ours = flags{ingress + "publishedservice": desired.RouterNamespace + "/router"}
		forGateways = flags{gateway + "service.namespace": desired.RouterNamespace, gateway + "service.name": "router"}
	}
	if c.GatewayAPI {
		ours["providers.kubernetesgateway"] = "true"
		maps.Copy(ours, forGateways)
	}
	// Traefik ignores letter case in a flag's name, and of two values takes the later.
	return containerArgs(slices.Concat(ours.with(nil, nil), flags{}.with(c.Spec.Services.Router.Flags, nil)))
}

// containerArgs keeps a container's arguments text.
func containerArgs(arguments []string) []string {
	for i, argument := range arguments {
		arguments[i] = strings.ReplaceAll(argument, "$", "$$") // A kubelet expands $(NAME).
	}
	return arguments
}

func (c *cluster) routerCertificate(cfg *spec.Router) (record.KeyPair, error) {
	if cfg.Certificate == nil {
		return c.servingPair(desired.RouterNamespace, "default-certificate", "*."+Subdomain(&c.Spec.Cluster))
	}
	pair, err := c.usersPair(cfg.Certificate, cfg.Key)
	if err != nil {
		return pair, fmt.Errorf("services.router.certificate is not a PEM certificate that goes with its key: %w", err)
	}
	return pair, nil
}

// usersPair returns two of the spec's secrets, and an error unless they are a PEM certificate and its key.
func (c *cluster) usersPair(certificate, key *spec.Secret) (record.KeyPair, error) {
	pair := record.KeyPair{Cert: c.Secrets.Get(certificate) + "\n", Key: c.Secrets.Get(key) + "\n"}
	_, err := tls.X509KeyPair([]byte(pair.Cert), []byte(pair.Key))
	return pair, err
}

func isAddress(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}
