package release

import "strings"

// This file has the components that are CustomResourceDefinitions. They go into the API, and to no host.
// Both sources take them from the project's Go module, which unlike its release files has a published checksum.

// moduleSums has each module's line of go.sum.
var moduleSums = map[string]string{
	"go.universe.tf/metallb@v0.16.2": "h1:RCSAGoZmqcvTg0e56+Okbwz8iTuQVX30JpKX5mYEPUM=",
	"sigs.k8s.io/gateway-api@v1.6.3": "h1:lKpJa5bGlraC/QeACvCpsHLdmO6y0iKfzVl6gzaFEYc=",
}

func metalLBDefinitions() entry {
	e := definitions(metalLBModule, "config/crd/bases", "metallb.io",
		"bfdprofiles", "bgpadvertisements", "bgppeers", "communities", "configurationstates", "ipaddresspools",
		"l2advertisements", "servicebgpstatuses", "servicel2statuses")
	e.versionKey = metalLBKey
	return e
}

// gatewayAPI is the standard channel.
func gatewayAPI() entry {
	return definitions("sigs.k8s.io/gateway-api", "config/crd/standard", "gateway.networking.k8s.io",
		"backendtlspolicies", "gatewayclasses", "gateways", "grpcroutes", "httproutes", "listenersets",
		"referencegrants", "tcproutes", "tlsroutes", "udproutes")
}

// definitions are files in a module's folder, each named GROUP_RESOURCE.yaml as controller-gen writes them.
func definitions(module, dir, group string, resources ...string) entry {
	recipe := func(version string) Recipe {
		name := module + "@v" + version
		if moduleSums[name] == "" {
			return Recipe{}
		}
		url := "https://proxy.golang.org/" + module + "/@v/v" + version + ".zip"
		return Recipe{Dir: name + "/" + dir, Module: &Module{URL: url, Sum: moduleSums[name]}}
	}
	e := entry{
		definitions: true,
		upstream:    func(version string, _ Platform) Recipe { return recipe(version) },
		packages:    func(version, _ string) Recipe { return recipe(version) },
	}
	for _, resource := range resources {
		e.files = append(e.files, group+"_"+resource+".yaml")
	}
	return e
}

// IsDefinitions reports whether a component is CustomResourceDefinitions.
func IsDefinitions(component string) bool { return catalog()[component].definitions }

// DefinitionNames returns the names of a component's CustomResourceDefinitions.
func DefinitionNames(component string) (names []string) {
	for _, file := range catalog()[component].files {
		group, resource, _ := strings.Cut(strings.TrimSuffix(file, ".yaml"), "_")
		names = append(names, resource+"."+group)
	}
	return names
}
