package site

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"slipway/internal/pki"
	"slipway/internal/record"
)

func endpoint(r *record.Record) pki.Context {
	return pki.Context{Name: r.Name, Host: r.Endpoint, Port: r.APIPort}
}

// Kubeconfig returns one for a user, or without one for the operator as an administrator.
// The operator's own credentials in the state folder are kept while they are good.
func (s *Site) Kubeconfig(r *record.Record, login pki.Request) ([]byte, error) {
	ca, err := pki.Load(r.Keys)
	if err != nil {
		return nil, err
	}
	var saved []byte
	entry := cmp.Or(login.User, "admin")
	if login.User == "" && login.Lifetime == 0 {
		saved, _ = os.ReadFile(s.State.Kubeconfig()) // without one, new credentials are issued
	}
	if login.User == "" {
		login.User, login.Groups = s.operator(), []string{pki.AdminGroup}
	}
	pair, _, err := ca.People.Ensure(pki.KubeconfigPair(saved), login, time.Now())
	if err != nil {
		return nil, err
	}
	contexts := []pki.Context{endpoint(r)}
	for _, name := range r.Holders() {
		contexts = append(contexts, pki.Context{Name: r.Name + "-" + name, Host: r.Hosts[name].Public, Port: r.APIPort})
	}
	if len(s.Spec.API.NamedCertificates) > 0 {
		// Asked for by its own name, a server may present a certificate that the cluster's CA did not sign.
		for i := range contexts {
			contexts[i].ServerName = "kubernetes"
		}
	}
	content := ca.People.Kubeconfig(r.Name+"-"+entry, pair, contexts...)
	until := pki.Certificates([]byte(pair.Cert))[0].NotAfter.Format(time.DateTime + " MST")
	return fmt.Appendf(nil, "# For %q in the groups %q, until %s.\n%s", login.User, login.Groups, until, content), nil
}
