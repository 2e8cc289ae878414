package inspect

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"slipway/internal/pki"
	"slipway/internal/world"
)

// A Certificate is one that Slipway keeps on a host.
type Certificate struct {
	Host    string    `json:"host"`
	Path    string    `json:"path"`
	Expires time.Time `json:"expires"`
	Subject string    `json:"subject"`
	Issuer  string    `json:"issuer"`
	CA      bool      `json:"ca"`
}

func certificatesOn(m *world.Machine) (all []Certificate) {
	reported, err := m.Facts.Get()
	if err != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(reported.Files)) {
		if ext := path.Ext(name); ext == ".crt" || ext == ".conf" {
			for _, c := range pki.Certificates(reported.Files[name].Content) {
				all = append(all, Certificate{m.Name, name, c.NotAfter, c.Subject.CommonName, c.Issuer.CommonName, c.IsCA})
			}
		}
	}
	return all
}

// Certificates returns those of each host, the first to expire first. It needs neither etcd nor the API.
func (c Cluster) Certificates(ctx context.Context) ([]Certificate, error) {
	v, err := c.look(ctx, world.Scope{HostsOnly: true})
	if err != nil {
		return nil, err
	}
	all := []Certificate{}
	for _, m := range v.Machines {
		all = append(all, certificatesOn(m)...)
	}
	slices.SortStableFunc(all, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	return all, v.Unreachable().Join()
}
