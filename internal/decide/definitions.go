package decide

import (
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/facts"
	"slipway/internal/release"
	"slipway/internal/render"
)

// servesGatewayAPI is the spec's choice. Without one, a router that exists stays as it is, and a new one gets
// the Gateway API, unless it comes from a plan or a bundle that is older than that.
func (r *round) servesGatewayAPI(d *Decision) bool {
	router := r.Spec.Services.Router
	switch {
	case router == nil:
		return false
	case router.GatewayAPI != nil:
		return *router.GatewayAPI
	case slices.Contains(d.Record.Objects, render.RouterDeployment):
		return slices.Contains(d.Record.Objects, render.RouterGateway)
	}
	bundleLacksIt := r.catalog.Bundled != nil && !slices.Contains(r.catalog.InBundle, release.GatewayAPI)
	return !r.AsFirstRelease && !bundleLacksIt
}

// definitions returns those that the plan must install. A cluster that has them needs nothing from the cache,
// so that a colleague plans at once, and an API that is down can be mended without a network.
func (r *round) definitions(d *Decision, live facts.API, gatewayAPI bool) ([]render.Definitions, error) {
	isNew := !d.Record.Etcd.Formed() && d.Record.Restore == nil
	if !live.Serving && !isNew {
		return nil, nil
	}
	var all []render.Definitions
	var missing []artifact.Ref
	for _, component := range render.DefinitionComponents(&r.Spec.Cluster, gatewayAPI) {
		version := d.Release.Version(component)
		if !render.NeedsDefinitions(component, version, live) {
			continue
		}
		text, isFetched := r.catalog.Definitions[component]
		if !isFetched {
			missing = append(missing, render.DefinitionsRef(component))
		}
		all = append(all, render.Definitions{Component: component, Version: version, Text: text})
	}
	if len(missing) > 0 {
		return nil, &MissingSoftware{Refs: missing, Release: d.Release}
	}
	return all, nil
}
