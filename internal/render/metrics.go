package render

import (
	"slipway/internal/desired"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

func onMetricsNodes(c *spec.Cluster, h *spec.HostConfig) bool {
	return c.Services.Metrics != nil && onNodes(c, h)
}

func (c *cluster) metrics(state *desired.State) error {
	if c.Spec.Services.Metrics == nil {
		return nil
	}
	pair, err := c.servingPair("kube-system", "metrics-server-tls", "metrics-server.kube-system.svc")
	if err != nil {
		return err
	}
	service := desired.Service{Name: "metrics-server"}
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
	}{pair, c.image(release.MetricsServer), c.revision(pair.Cert), []byte(c.ca.Cluster.Bundle), c.workloadNodes == 0})
}
