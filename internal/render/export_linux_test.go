//go:build e2e

package render

import (
	"context"

	"slipway/internal/artifact"
	"slipway/internal/release"
	"slipway/internal/spec"
)

// APIPrograms returns the paths of etcd, kube-apiserver and kubectl. Only the first call on a machine needs a network.
func APIPrograms(ctx context.Context) (map[string]string, error) {
	r, err := release.Find(release.NewestPrebuilt().Name, spec.Packages)
	if err != nil {
		return nil, err
	}
	var refs []artifact.Ref
	for _, name := range []string{release.Etcd, release.KubeAPIServer, release.Kubectl} {
		refs = append(refs, artifact.Ref{Component: name, Arch: "amd64"})
	}
	cache := artifact.New(artifact.Options{})
	set, err := cache.Get(ctx, r, refs)
	paths := map[string]string{}
	for _, ref := range refs {
		if err == nil {
			paths[ref.Component], err = cache.Program(set[ref], ref.Component)
		}
	}
	return paths, err
}
