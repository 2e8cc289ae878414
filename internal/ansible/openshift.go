package ansible

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"slipway/internal/spec"
)

func hostBits(value any) (int, error) {
	bits, err := number(value)
	return 32 - bits, err
}

func publicIP(h *host, value any) (any, error) {
	address, err := ip(value)
	h.set(key{"publicAddress"}, address)
	switch {
	case err != nil || h.keys[key{"publicAddress"}].value == address:
		return nil, err
	case h.roles.controlPlane || h.roles.lb:
		h.set(key{"api", "extraNames"}, []string{address})
		return nil, nil
	}
	return nil, unused("openshift_public_hostname wins over it")
}

func schedulable(h *host, value any) (any, error) {
	yes, err := boolean(value)
	h.roles.schedulable = cmp.Or(h.roles.schedulable, &yes)
	return nil, err
}

func infraNodes(h *host, value any) (any, error) {
	names, err := list(value)
	name, _ := h.keys[key{"nodeName"}].value.(string)
	h.roles.infra = h.roles.infra || slices.Contains(names, h.Name) || slices.Contains(names, name)
	return nil, err
}

// nodeGroup returns the labels of a group in openshift_node_groups, or takes the roles from a stock group's name.
func nodeGroup(h *host, value any) (any, error) {
	name, err := text(value)
	if err != nil {
		return nil, err
	}
	for _, item := range other(h, "openshift_node_groups", items) {
		if group := asRecord(item); field(group, "name", text) == name {
			if group.fields["edits"] != nil {
				h.note("openshift_node_groups", "partly mapped: edits change OpenShift's node-config.yaml; use settings.kubelet")
			}
			labels := field(group, "labels", textMap)
			h.report("openshift_node_groups", group.err)
			h.takeRoles(labels["node-role.kubernetes.io/infra"] != nil, labels["node-role.kubernetes.io/compute"] != nil)
			return labels, nil
		}
	}
	switch strings.TrimSuffix(strings.TrimPrefix(name, "node-config-"), "-crio") {
	case "master":
	case "compute":
		h.takeRoles(false, true)
	case "infra", "master-infra":
		h.takeRoles(true, false)
	case "all-in-one":
		h.takeRoles(true, true)
	default:
		return nil, unused("not mapped: it names neither a stock group nor one in openshift_node_groups")
	}
	return nil, nil
}

func (h *host) takeRoles(infra, compute bool) {
	h.roles.infra, h.roles.worker, h.roles.invited = h.roles.infra || infra, h.roles.worker || compute, infra || compute
}

func (h *host) certificate(r *record) (spec.NamedCertificate, error) {
	certificate := spec.NamedCertificate{
		Certificate: reference{FromFile: spec.Path(field(r, "certfile", text))},
		Key:         reference{FromFile: spec.Path(field(r, "keyfile", text))},
		Names:       field(r, "names", list),
	}
	if certificate.Certificate.FromFile == "" || certificate.Key.FromFile == "" {
		return certificate, cmp.Or(r.err, errors.New("a certificate needs certfile and keyfile"))
	}
	if r.fields["cafile"] != nil {
		h.note(h.variable, "partly mapped: cafile is not sent; append any intermediates to certfile")
	}
	return certificate, r.err
}

func namedCertificates(h *host, value any) (any, error) {
	all, err := items(value)
	var certificates []spec.NamedCertificate
	for _, item := range all {
		certificate, err := h.certificate(asRecord(item))
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	if len(certificates) == 0 {
		return nil, err
	}
	return certificates, err
}

// identityProviders maps an OpenID provider that names its issuer. The API server needs no client secret.
func identityProviders(h *host, value any) (any, error) {
	all, _ := items(value)
	for _, item := range all {
		r := asRecord(item)
		if r.fields["kind"] != "OpenIDIdentityProvider" {
			continue
		}
		if r.fields["issuer"] == nil {
			return nil, unused("not mapped: its OpenID provider names no issuer; set api.oidc.issuerURL and api.oidc.clientID")
		}
		oidc := map[string]any{"issuerURL": field(r, "issuer", publicURL), "clientID": field(r, "clientID", text)}
		claims := asRecord(r.fields["claims"])
		for claim, name := range map[string]string{"preferredUsername": "usernameClaim", "groups": "groupsClaim"} {
			if names := field(claims, claim, list); len(names) > 0 {
				oidc[name] = names[0]
			}
		}
		if len(all) > 1 {
			h.note(h.variable, "partly mapped: only the first OpenID provider carries over")
		}
		return oidc, cmp.Or(r.err, claims.err)
	}
	return nil, unused("not mapped: of these logins Kubernetes has only OpenID Connect; see api.oidc")
}
