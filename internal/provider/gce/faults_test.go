//go:build e2e

package gce

import (
	"testing"

	"slipway/internal/provider"
	"slipway/internal/provider/gce/gcetest"
	"slipway/internal/provider/providertest"
)

func TestContractThroughAFailureOfEachCall(t *testing.T) {
	cloud := gcetest.Start(t)
	site := providertest.Site{Resources: cloud.Resources, Balancer: true, New: func(string) provider.Provider {
		return open(t, "services: {cloud: {}}\npools: {node: {machine: {publicAddress: false}}}")
	}}
	providertest.FailEachCall(t, site, cloud.Intercept, providertest.Balanced("master-1", "node-1"))
}
