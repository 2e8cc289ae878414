package ansible

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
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

func dnsDomain(_ *host, value any) (any, error) {
	// kubespray's sample has this, and sprayName does what it means.
	if s, ok := value.(string); ok && strings.ReplaceAll(s, " ", "") == "{{cluster_name}}" {
		return nil, nil
	}
	return lower(value)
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

func hostFile(h *host, value any) (any, error) {
	path, err := text(value)
	h.note(h.variable, "mapped, but Slipway reads the file on this machine, not on the hosts")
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

func hubMirrors(value any) (map[string]any, error) {
	urls, err := list(value)
	for i := 0; err == nil && i < len(urls); i++ {
		_, err = publicURL(urls[i])
	}
	return map[string]any{"docker.io": urls}, err
}

func registryMirrors(h *host, value any) (any, error) {
	all, err := items(value)
	mirrors := map[string]any{}
	for _, item := range all {
		registry := asRecord(item)
		prefix := field(registry, "prefix", text)
		var urls []string
		for _, item := range field(registry, "mirrors", items) {
			mirror := asRecord(item)
			urls = append(urls, field(mirror, "host", publicURL))
			if u, bad := url.Parse(urls[len(urls)-1]); bad == nil && field(mirror, "skip_verify", boolean) {
				h.set(key{"settings", "registries", "insecure"}, []string{u.Host})
			}
			err = cmp.Or(err, mirror.err)
		}
		if err = cmp.Or(err, registry.err); err == nil && prefix == "" {
			err = fmt.Errorf("entry %d needs a prefix", len(mirrors)+1)
		}
		mirrors[prefix] = urls
	}
	return mirrors, err
}
