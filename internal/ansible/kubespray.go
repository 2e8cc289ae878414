package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"slipway/internal/spec"
)

var kubernetesRelease = regexp.MustCompile(`^1\.\d+(\.\d+)?$`)

func kubernetesVersion(value any) (string, error) {
	version, err := text(value)
	if version = strings.TrimPrefix(version, "v"); err == nil && !kubernetesRelease.MatchString(version) {
		err = errors.New("it must be a Kubernetes version, such as v1.37.3")
	}
	return version, err
}

// sprayName maps cluster_name, which to kubespray is the DNS domain as well.
func sprayName(h *host, value any) (any, error) {
	name, err := clusterName(value)
	h.set(key{"name"}, name)
	if domain, _ := lower(value); h.roles.kubespray {
		h.set(key{"kubernetes", "dnsDomain"}, domain)
	}
	return nil, err
}

func loadBalancer(h *host, value any) (any, error) {
	r := asRecord(value)
	address, port := field(r, "address", text), field(r, "port", number)
	if r.err != nil || address == "" {
		return nil, cmp.Or(r.err, errors.New("it needs an address"))
	}
	if own, _ := h.keys[key{"api", "port"}].value.(int); port != 0 && port != cmp.Or(own, 6443) {
		h.note(h.variable, "partly mapped: balancer and API servers share api.port; have yours listen on %d, or set api.port to %d", cmp.Or(own, 6443), port)
	}
	return apiName(h, address)
}

// accessIP maps the address that kubespray's other hosts use, which a host behind NAT does not hold itself.
func accessIP(h *host, value any) (any, error) {
	address, err := ip(value)
	if own := h.keys[key{"internalAddress"}].value; own != address {
		h.set(key{"publicAddress"}, address)
		h.note(h.variable, "mapped to publicAddress; in Slipway, hosts reach each other on addresses that they hold")
	}
	return nil, err
}

const readHere = "mapped, but Slipway reads the file on this machine, not on the hosts"

func hostFile(h *host, value any) (any, error) {
	path, err := text(value)
	h.note(h.variable, readHere)
	return reference{FromFile: spec.Path(path)}, err
}

// oidcPrefix reads a prefix as the API server's flag does, where a hyphen means none.
func oidcPrefix(value any) (string, error) {
	prefix, err := text(value)
	if prefix == "-" {
		prefix = ""
	}
	return prefix, err
}

// noteOIDCPrefixes says how to keep the users' old names. They are not written, since on a cluster that `up -i` has
// made, other prefixes would lock those users out.
func (c *converter) noteOIDCPrefixes(cluster keys) {
	oidc := func(name string) origin { return cluster[key{"api", "oidc", name}] }
	issuer := oidc("issuerURL")
	if issuer.value == nil {
		return
	}
	old := ""
	if issuer.variable == "kube_oidc_url" && oidc("usernameClaim").value != "email" {
		old = fmt.Sprint(issuer.value, "#")
	}
	var unset []string
	if oidc("usernamePrefix").value == nil {
		unset = append(unset, fmt.Sprintf("api.oidc.usernamePrefix to %q", old))
	}
	if oidc("groupsClaim").value != nil && oidc("groupsPrefix").value == nil {
		unset = append(unset, `api.oidc.groupsPrefix to ""`)
	}
	if len(unset) > 0 {
		const why = "mapped, but Slipway puts oidc: before names that have no prefix set, " +
			"so role bindings stop matching"
		advice := "to keep the old names, set " + strings.Join(unset, " and ")
		c.noteAt(issuer.at, issuer.variable, lost, why+"; "+advice)
	}
}
