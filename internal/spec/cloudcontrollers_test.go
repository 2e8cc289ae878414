package spec

import (
	"strings"
	"testing"
)

func TestCloudControllersAreRefusedWithTheReason(t *testing.T) {
	const base = `{apiVersion: slipway/v1, kind: Cluster, name: demo, services: {cloud: {}},
  pools: {master: {roles: [control-plane, etcd], count: 1}, own: {roles: [worker], count: 0}}}`
	const credential = "{applicationCredential: {id: a, secret: {fromEnv: S}}}"
	for want, layer := range map[string]string{
		"only OpenStack, GCE and AWS": "provider: {libvirt: {}}",
		"would delete its Node":       "{provider: {aws: {}}, hosts: {mine: {pool: own, address: 198.18.0.9}}}",
		"two would fight":             "{provider: {aws: {}}, settings: {kubelet: {cloudProvider: external}}}",
		"by its Node's name":          "{provider: {gce: {}}, hosts: {demo-master-01234: {nodeName: first}}}",
		"this is for OpenStack":       "{provider: {gce: {}}, services: {cloud: " + credential + "}}",
	} {
		_, err := Load([]Input{{Name: "base", Data: []byte(base)}, {Name: "layer", Data: []byte(layer)}}, nil)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", layer, err, want)
		}
	}
}
