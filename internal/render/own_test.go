package render_test

import (
	"testing"

	"slipway/internal/render"
)

func TestTheUsersGatewayClassTakesThePlaceOfOurs(t *testing.T) {
	const class = `{apiVersion: gateway.networking.k8s.io/v1, kind: GatewayClass,
  metadata: {name: traefik, labels: {owner: user}}}`
	state := renderWith(t, func(in *render.Input) {
		in.GatewayAPI, in.Manifests = true, []render.Manifest{{Name: "class.yaml", Text: class}}
	}, "services: {router: {}}")
	var owners []string
	for _, o := range state.Objects {
		if o.GetKind() == "GatewayClass" {
			owners = append(owners, o.GetLabels()["owner"])
		}
	}
	if len(owners) != 1 || owners[0] != "user" {
		t.Errorf("the classes belong to %q", owners)
	}
}
