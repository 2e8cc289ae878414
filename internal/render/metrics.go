package render

import (
	"slipway/internal/desired"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const metricsName = "metrics-server"

// metricsService may run on any node.
func metricsService() hostedService {
	return hostedService{
		name:   metricsName,
		wanted: func(c *spec.Cluster) bool { return c.Services.Metrics != nil },
		images: []string{release.MetricsServer},
		add:    (*cluster).metrics,
	}
}

func (c *cluster) metrics(state *desired.State) error {
	image, err := c.image(release.MetricsServer)
	if err != nil {
		return err
	}
	pair, err := c.servingPair("kube-system", "metrics-server-tls", "metrics-server.kube-system.svc")
	if err != nil {
		return err
	}
	service := desired.Service{Name: metricsName, Updates: desired.RollFreely}
	for _, h := range c.nodes[:min(len(c.nodes), 5)] {
		if h.Facts != nil {
			service.APIPaths = append(service.APIPaths, "/apis/metrics.k8s.io/v1beta1/nodes/"+h.Node)
		}
	}
	state.Services = append(state.Services, service)
	return c.addTemplate(state, service.Name, "metrics.yaml", struct {
		record.KeyPair
		Image, Revision string
		CA              []byte
		Anywhere        bool
	}{pair, image, c.revision(pair.Cert), []byte(c.ca.Cluster.Bundle), c.workloadNodes == 0})
}
