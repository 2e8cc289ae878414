package site

import (
	"time"

	"slipway/internal/etcd"
	"slipway/internal/kube"
	"slipway/internal/observe"
	"slipway/internal/pki"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/rollout"
	"slipway/internal/world"
)

// Connect returns clients that reach etcd and the API through the hosts' SSH connections,
// so that neither need be open to the operator.
func (s *Site) Connect(ends world.Endpoints) (*etcd.Client, *kube.Client, error) {
	ca, err := pki.Load(ends.Record.Keys)
	if err != nil {
		return nil, nil, err
	}
	// These credentials live only in this process.
	identity := pki.Request{User: "slipway", Groups: []string{"system:masters"}, Lifetime: 48 * time.Hour}
	etcdTLS, err := ca.Etcd.ClientTLS(identity, time.Now())
	if err != nil {
		return nil, nil, err
	}
	apiTLS, err := ca.Cluster.ClientTLS(identity, time.Now())
	if err != nil {
		return nil, nil, err
	}
	apiTLS.ServerName = "kubernetes" // kubeadm's certificates lack localhost.
	api, err := kube.New(apiTLS, ends.Record.APIPort, s.conns(ends.API))
	return etcd.New(etcdTLS, s.conns(ends.Etcd)), api, err
}

func (s *Site) conns(machines []*world.Machine) (conns []*remote.Host) {
	for _, m := range machines {
		conns = append(conns, s.Conn(m))
	}
	return conns
}

// ReadClients implements observe.Site.
func (s *Site) ReadClients(ends world.Endpoints) (observe.Etcd, observe.API, error) {
	return s.Connect(ends)
}

// Clients implements rollout.Site.
func (s *Site) Clients(ends world.Endpoints, r release.Release) (rollout.Clients, error) {
	members, api, err := s.Connect(ends)
	return rollout.Clients{Etcd: members, API: api, Helm: helm{s, ends, r}}, err
}
