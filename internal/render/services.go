package render

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/cloudcontrol"
	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// A hostedService is something that Slipway runs as pods. Each is described in one file.
type hostedService struct {
	name   string
	wanted func(*spec.Cluster) bool
	// images are the components that its nodes need.
	images []string
	// cloudImages are those that depend on the cloud.
	cloudImages func(*cloudcontrol.Cloud) []string
	// place chooses its nodes. Without it, any node may run it.
	place func(*cluster) placement
	// add adds its objects, and a desired.Service that says what it waits for and how it is checked.
	add func(*cluster, *desired.State) error
}

func (s hostedService) imagesFor(c *spec.Cluster) []string {
	if s.cloudImages != nil {
		return s.cloudImages(cloudcontrol.Of(c))
	}
	return s.images
}

// hostedServices are in an order in which each follows those that it needs.
func hostedServices() []hostedService {
	return []hostedService{
		coreDNSService(), cloudManagerService(), diskControllerService(), diskDriverService(), localDisksService(),
		volumesService(), loadBalancerService(), routerService(), registryService(), metricsService(),
	}
}

// objects adds all that lives in the API.
func (c *cluster) objects(state *desired.State) error {
	if err := errors.Join(c.access(state), c.definitions(state)); err != nil {
		return err
	}
	for _, service := range hostedServices() {
		if !service.wanted(&c.Spec.Cluster) {
			continue
		}
		if err := service.add(c, state); err != nil {
			return err
		}
	}
	if err := c.manifests(state); err != nil {
		return err
	}
	return c.charts(state)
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
