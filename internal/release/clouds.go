package release

// This file has the components of services.cloud.

// pulled is an image that no package mirror has, and that both sources therefore take from its registry.
func pulled(repository string) entry {
	return entry{
		image:    true,
		upstream: func(version string, _ Platform) Recipe { return pull(repository + ":v" + version) },
		packages: func(version, _ string) Recipe { return pull(repository + ":v" + version) },
	}
}

func awsController() entry {
	e := pulled("registry.k8s.io/provider-aws/cloud-controller-manager")
	e.files = []string{"aws-cloud-controller-manager"}
	e.packages = func(version, module string) Recipe {
		recipe := compiled(module, Build{
			Packages: []string{"k8s.io/cloud-provider-aws/cmd/aws-cloud-controller-manager"},
			Stamps:   []string{"k8s.io/component-base/version.gitVersion=v" + version},
		})
		recipe.Root = &Root{Extras: []Extra{rootCAs}}
		return recipe
	}
	return e
}
