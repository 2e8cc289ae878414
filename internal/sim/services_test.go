package sim

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/decide"
	"slipway/internal/facts"
	"slipway/internal/release"
	"slipway/internal/render"
)

func TestOnlyANewRouterGetsTheGatewayAPIUnasked(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		for _, step := range []struct {
			services string
			served   bool
		}{
			{"{router: {gatewayAPI: false}}", false},
			{"{router: {}}", false},
			{"{router: {gatewayAPI: true}}", true},
			{"{router: {}}", true},
			{"{}", false},
			{"{router: {}}", true},
		} {
			c.set("services", "services: "+step.services)
			c.do(up()).succeeds(t)
			if served := c.api.objects[render.RouterGateway] != nil; served != step.served {
				t.Fatalf("with %s, there is a Gateway: %t", step.services, served)
			}
		}
	})
}

func TestDefinitionsThatAreSomeoneElsesStay(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		for _, component := range []string{release.GatewayAPI, release.MetalLBDefinitions} {
			ref := render.DefinitionObjects(component)[0]
			c.api.objects[ref] = new(unstructured.Unstructured)
		}
		c.set("services", "services: {loadBalancer: {addresses: [198.18.9.0/28]}}")
		c.do(up()).failsWith(t, "MetalLB's definitions from someone else")
		c.set("services", "services: {router: {}}")
		if r := c.do(up()).succeeds(t); len(r.made("CustomResourceDefinition")) > 0 {
			t.Errorf("it makes the changes %q", r.changes)
		}
	})
}

func TestDefragTakesTheLeaderLastAndWaitsForTheOthers(t *testing.T) {
	onServers(t, func(t *testing.T, c *cluster) {
		defrag := command{name: "etcd defrag", goal: decide.Defragment{}}
		want := []string{"etcd: defragment master-2", "etcd: defragment master-3", "etcd: defragment master-1"}
		if got := c.do(defrag).succeeds(t).made("defragment"); !slices.Equal(got, want) {
			t.Errorf("it makes the changes %q", got)
		}
		c.afterTheLook(func() { crash(c, c.machines["master-3"]) })
		if r := c.do(defrag).failsWith(t, "etcd is not healthy on master-3"); len(r.made("defragment")) > 0 {
			t.Errorf("it makes the changes %q", r.changes)
		}
	})
}

func TestDefragClearsTheAlarmWhileAPausedMemberIsDown(t *testing.T) {
	scenario(t, false, map[string]int{"master": 5}, func(t *testing.T, c *cluster) {
		c.alarms = []string{facts.NoSpace}
		c.set("pause", "hosts: {master-1: {paused: true}}")
		crash(c, c.machines["master-1"])
		c.do(command{name: "etcd defrag", goal: decide.Defragment{}}).succeeds(t)
		if len(c.alarms) > 0 {
			t.Errorf("the alarms %q remain", c.alarms)
		}
	})
}
