package render

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// objects adds all that lives in the API. A service that the spec does not ask for adds nothing.
func (c *cluster) objects(state *desired.State) error {
	for _, add := range []func(*desired.State) error{c.access, c.coreDNS, c.volumes, c.router, c.registry, c.metrics, c.manifests, c.charts} {
		if err := add(state); err != nil {
			return err
		}
	}
	return nil
}

// A placement is where a service's pods go.
type placement struct {
	Hosts       []*topology.Host
	Selector    map[string]string
	Tolerations []corev1.Toleration
	Replicas    int
}

// place chooses the nodes that match the user's selector, or else those of the first role that has any.
func (c *cluster) place(p spec.Placement, roles ...spec.Role) placement {
	selectors := []map[string]string{p.Selector}
	if len(p.Selector) == 0 {
		selectors = nil
		for _, role := range roles {
			selectors = append(selectors, map[string]string{roleLabel + string(role): ""})
		}
	}
	var out placement
	for _, out.Selector = range selectors {
		for _, h := range c.nodes {
			if node := c.node(h); !cordoned(h) && matches(out.Selector, node) {
				out.Hosts = append(out.Hosts, h)
				out.tolerate(node.Taints)
			}
		}
		if len(out.Hosts) > 0 {
			break
		}
	}
	if out.Replicas = len(out.Hosts); p.Replicas > 0 {
		out.Replicas = p.Replicas
	}
	return out
}

func matches(selector map[string]string, node *desired.Node) bool {
	labels := map[string]string{corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux"}
	maps.Copy(labels, node.Labels)
	for key, want := range selector {
		if value, ok := labels[key]; !ok || value != want {
			return false
		}
	}
	return true
}

// tolerate lets a service onto nodes that were tainted to keep everything else off.
func (p *placement) tolerate(taints []corev1.Taint) {
	for _, taint := range taints {
		t := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpExists, Effect: taint.Effect}
		if !slices.Contains(p.Tolerations, t) {
			p.Tolerations = append(p.Tolerations, t)
		}
	}
}

// mayHost says from the spec alone which nodes need a placed service's image.
func mayHost(c *spec.Cluster, h *spec.HostConfig, p spec.Placement, roles ...spec.Role) bool {
	if len(p.Selector) > 0 {
		return onNodes(c, h)
	}
	for _, role := range roles {
		if slices.Contains(h.Roles, role) {
			return true
		}
		// Only hosts that take pods count, and the spec cannot tell that of a pool with some that do not.
		for name, pool := range c.Pools {
			if slices.Contains(pool.Roles, role) && pool.Schedulable == nil && surelyHasNode(c, name) {
				return false
			}
		}
	}
	return false
}

func surelyHasNode(c *spec.Cluster, pool string) bool {
	open := c.Pools[pool].Count
	for name, host := range c.Hosts {
		switch {
		case host.Schedulable != nil && (host.Pool == pool || host.Pool == "" && strings.HasPrefix(name, pool+"-")):
			open--
		case host.Pool == pool && (c.Provider.SSH != nil || host.Address != ""):
			return true
		}
	}
	return open > 0
}

// servingPair returns a certificate for a service, keeping the one in its Secret while that is good.
func (c *cluster) servingPair(namespace, secret string, names ...string) (record.KeyPair, error) {
	have := record.KeyPair{Cert: c.liveSecret(namespace, secret, corev1.TLSCertKey), Key: c.liveSecret(namespace, secret, corev1.TLSPrivateKeyKey)}
	pair, _, err := c.ca.Cluster.Ensure(have, pki.Request{User: secret, Names: names}, c.Now)
	return pair, err
}

func (c *cluster) liveSecret(namespace, name, key string) string {
	live := c.Live.Objects[record.Object{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name}]
	if live == nil {
		return ""
	}
	encoded, _, _ := unstructured.NestedString(live.Object, "data", key)
	value, _ := base64.StdEncoding.DecodeString(encoded) // the API accepts nothing else
	return string(value)
}

// revision changes a pod's template when a Secret that it reads only at its start has changed.
// It is keyed, so that it gives away nothing of them.
func (c *cluster) revision(secrets ...string) string {
	return c.derive(fmt.Sprintf("revision %q", secrets))[:16]
}

// derive returns a secret that follows from the record, and so is the same for every operator.
func (c *cluster) derive(purpose string) string {
	mac := hmac.New(sha256.New, c.Keys.Seed)
	mac.Write([]byte(purpose))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
