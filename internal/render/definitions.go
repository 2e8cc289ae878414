package render

import (
	"fmt"
	"slices"

	"slipway/internal/artifact"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// Definitions are the CustomResourceDefinitions of one component. Slipway installs them and moves its own to newer
// versions. It never deletes them, which would delete their objects, nor touches those that someone else installed.
type Definitions struct{ Component, Version, Text string }

// versionAnnotation marks a definition as Slipway's.
const versionAnnotation = "slipway/version"

// DefinitionComponents returns those that the spec's services use.
func DefinitionComponents(c *spec.Cluster, gatewayAPI bool) (components []string) {
	if c.Services.LoadBalancer != nil {
		components = append(components, release.MetalLBDefinitions)
	}
	if gatewayAPI {
		components = append(components, release.GatewayAPI)
	}
	return components
}

// PossibleDefinitions returns those that the spec's services use, unless the cluster's past says otherwise.
func PossibleDefinitions(c *spec.Cluster) []string {
	router := c.Services.Router
	return DefinitionComponents(c, router != nil && (router.GatewayAPI == nil || *router.GatewayAPI))
}

// DefinitionsRef returns a component's name in the cache. Its files are the same for every architecture.
func DefinitionsRef(component string) artifact.Ref {
	return artifact.Ref{Component: component, Arch: "amd64"}
}

// DefinitionObjects returns a component's names in the API.
func DefinitionObjects(component string) (refs []record.Object) {
	for _, name := range release.DefinitionNames(component) {
		refs = append(refs, record.Object{
			APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: name,
		})
	}
	return refs
}

// NeedsDefinitions reports whether any of a component's is missing or older, and none is someone else's.
func NeedsDefinitions(component, version string, live facts.API) bool {
	isBehind := func(ref record.Object) bool {
		have := live.Objects[ref]
		return have == nil || release.Compare(have.GetAnnotations()[versionAnnotation], version) < 0
	}
	return !hasForeignDefinitions(component, live) && slices.ContainsFunc(DefinitionObjects(component), isBehind)
}

func hasForeignDefinitions(component string, live facts.API) bool {
	return slices.ContainsFunc(DefinitionObjects(component), func(ref record.Object) bool {
		have := live.Objects[ref]
		return have != nil && have.GetAnnotations()[versionAnnotation] == ""
	})
}

func (c *cluster) definitions(state *desired.State) error {
	for _, definitions := range c.Definitions {
		objects, err := parseObjects(desired.Definitions, definitions.Text)
		if err != nil {
			return fmt.Errorf("%s: %w", definitions.Component, err)
		}
		for _, o := range objects {
			annotations := o.GetAnnotations()
			annotations[versionAnnotation] = definitions.Version
			o.SetAnnotations(annotations)
			state.Objects = append(state.Objects, o)
		}
	}
	state.Services = append(state.Services, desired.Service{Name: desired.Definitions, BeforeCharts: true})
	return nil
}
