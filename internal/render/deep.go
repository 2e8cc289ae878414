package render

import (
	"slipway/internal/desired"
	"slipway/internal/topology"
)

// A Trial describes the short-lived pods that prove a cluster's network.
type Trial struct {
	Namespace, Image, DNSDomain string
	Nodes                       []*topology.Host
	// Site is the name of an Ingress to the pods; empty without a router.
	Site string
	// Targets are the servers' nodes and addresses, known once they run.
	Targets [][2]string
}

// Servers returns a web server for each node, behind a Service and an Ingress.
func (t Trial) Servers() ([]desired.Object, error) { return t.objects("trial-servers.yaml") }

// Clients returns a pod for each node that prints a line for each thing that it cannot reach.
func (t Trial) Clients() ([]desired.Object, error) { return t.objects("trial-clients.yaml") }

func (t Trial) objects(name string) ([]desired.Object, error) {
	templates, err := loadTemplates()
	if err != nil {
		return nil, err
	}
	text, err := templates.run(name, t)
	if err != nil {
		return nil, err
	}
	return parseObjects("", text)
}
