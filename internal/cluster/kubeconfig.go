package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/spec"
)

func endpoint(r *record.Record) pki.Context {
	return pki.Context{Name: r.Name, Host: r.Endpoint, Port: r.APIPort}
}

// Kubeconfig returns one for a user, or without one for the operator as an administrator. Any one control-plane host is enough.
func (c *Cluster) Kubeconfig(ctx context.Context, login pki.Request) ([]byte, error) {
	r, err := c.anyRecord(ctx)
	if err != nil {
		return nil, err
	}
	return c.kubeconfigFor(r, login)
}

func (c *Cluster) kubeconfig(r *record.Record) ([]byte, error) {
	return c.kubeconfigFor(r, pki.Request{})
}

// kubeconfigFor keeps the operator's own credentials in the state folder while they are good.
func (c *Cluster) kubeconfigFor(r *record.Record, login pki.Request) ([]byte, error) {
	ca, err := pki.Load(r.Keys)
	if err != nil {
		return nil, err
	}
	var saved []byte
	entry := cmp.Or(login.User, "admin")
	if login.User == "" && login.Lifetime == 0 {
		saved, _ = os.ReadFile(c.state.kubeconfig()) // without one, new credentials are issued
	}
	if login.User == "" {
		login.User, login.Groups = c.operator(), []string{pki.AdminGroup}
	}
	pair, _, err := ca.People.Ensure(pki.KubeconfigPair(saved), login, time.Now())
	if err != nil {
		return nil, err
	}
	contexts := []pki.Context{endpoint(r)}
	for _, name := range r.Keepers() {
		contexts = append(contexts, pki.Context{Name: r.Name + "-" + name, Host: r.Hosts[name].Public, Port: r.APIPort})
	}
	if len(c.spec.API.NamedCertificates) > 0 {
		// Asked for by its own name, a server may present a certificate that the cluster's CA did not sign.
		for i := range contexts {
			contexts[i].ServerName = "kubernetes"
		}
	}
	content := ca.People.Kubeconfig(r.Name+"-"+entry, pair, contexts...)
	return fmt.Appendf(nil, "# For %q in the groups %q, until %s.\n%s", login.User, login.Groups, pki.Certificates([]byte(pair.Cert))[0].NotAfter.Format(time.DateTime+" MST"), content), nil
}

// anyRecord returns the first copy to arrive, so that a frozen host delays nothing.
func (c *Cluster) anyRecord(ctx context.Context) (*record.Record, error) {
	machines, err := c.Machines(ctx)
	if err != nil {
		return nil, err
	}
	machines = slices.DeleteFunc(machines, func(m *Machine) bool { return !m.is(spec.ControlPlane) })
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		record *record.Record
		err    error
	}
	answers := make(chan answer, len(machines))
	for _, m := range machines {
		go func() {
			var a answer
			if m.connect(ctx, false); m.err != nil {
				a.err = m.err
			} else {
				a.record, a.err = facts.ReadRecord(ctx, m.Name, m.Conn)
			}
			answers <- a
		}()
	}
	var errs []error
	for range machines {
		a := <-answers
		if a.record != nil && a.record.Name == c.spec.Name {
			return a.record, nil
		}
		errs = append(errs, a.err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return nil, c.absent()
}

func (c *Cluster) absent() error {
	return fmt.Errorf("cluster %s does not exist yet: run `slipway up`", c.spec.Name)
}
