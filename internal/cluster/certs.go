package cluster

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"slipway/internal/pki"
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

func (m *Machine) certificates() (all []Certificate) {
	if m.Facts == nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(m.Facts.Files)) {
		if ext := path.Ext(name); ext == ".crt" || ext == ".conf" {
			for _, c := range pki.Certificates(m.Facts.Files[name].Content) {
				all = append(all, Certificate{m.Name, name, c.NotAfter, c.Subject.CommonName, c.Issuer.CommonName, c.IsCA})
			}
		}
	}
	return all
}

// Certificates returns those of each host, the first to expire first. It needs neither etcd nor the API.
func (c *Cluster) Certificates(ctx context.Context) ([]Certificate, error) {
	s, _, _, err := c.look(ctx)
	if err != nil {
		return nil, err
	}
	all := []Certificate{}
	for _, m := range s.machines {
		all = append(all, m.certificates()...)
	}
	slices.SortStableFunc(all, func(a, b Certificate) int { return a.Expires.Compare(b.Expires) })
	return all, joinSorted(s.silent())
}
