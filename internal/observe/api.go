package observe

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/cloudcontrol"
	"slipway/internal/facts"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/world"
)

// API is what can be asked of the Kubernetes API.
type API interface {
	Ready(ctx context.Context) error
	Nodes(ctx context.Context) (map[string]*corev1.Node, error)
	Objects(ctx context.Context, refs []record.Object) (map[record.Object]*unstructured.Unstructured, error)
	NetworkPolicies(ctx context.Context) ([]*networkingv1.NetworkPolicy, error)
	Deployed(ctx context.Context, r record.Release) (bool, error)
	ChartData(ctx context.Context, r record.Release) ([]record.Object, error)
	Pods(ctx context.Context, namespace, selector string) ([]*corev1.Pod, error)
	DeprecatedAPIs(ctx context.Context) ([]facts.DeprecatedAPI, error)
	TokenSecrets(ctx context.Context) ([]record.Object, error)
	LoadBalancers(ctx context.Context) ([]record.Object, error)
	CloudDisks(ctx context.Context, driver string) ([]facts.CloudDisk, error)
}

// readAPI reads what an API that serves holds. If any part cannot be read, all of it is unknown.
func (l *look) readAPI(ctx context.Context, api API) {
	state := facts.API{Serving: true}
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		state.Nodes, err = api.Nodes(reading)
		return err
	})
	group.Go(func() (err error) {
		refs := slices.Clone(l.stored.Objects)
		for _, component := range render.PossibleDefinitions(&l.Spec.Cluster) {
			refs = append(refs, render.DefinitionObjects(component)...)
		}
		if l.stored.Adoption != nil && l.Spec.Kubernetes.RunsCoreDNS() {
			refs = append(refs, render.SharedDNSObjects()...) // So that the plan shows what it does to the user's.
		}
		state.Objects, err = api.Objects(reading, refs)
		return err
	})
	group.Go(func() error { return l.readCharts(reading, api, &state) })
	if l.stored.DNSPort != ports.DNS {
		group.Go(func() error {
			policies, err := api.NetworkPolicies(reading)
			state.OldDNSPolicies = facts.OldDNSPolicies(policies)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		l.API = world.Unknown[facts.API](err)
		return
	}
	l.API = world.Known(state)

	keys, upgrading := l.stored.Keys, l.minorVersionsDiffer(state)
	anyLeaves := slices.ContainsFunc(l.World.Machines, func(m *world.Machine) bool { return m.Leaving })
	if l.scope.Pods || anyLeaves || upgrading || keys.Rotation != nil || keys.ServiceAccountRotation != nil {
		l.Pods = world.Observed(api.Pods(ctx, "", ""))
	}
	if upgrading {
		l.DeprecatedAPIs = world.Observed(api.DeprecatedAPIs(ctx))
	}
	if keys.ServiceAccountRotation != nil {
		l.TokenSecrets = world.Observed(api.TokenSecrets(ctx))
	}
	if l.asksCloudUse() {
		l.CloudUse = world.Observed(l.readCloudUse(ctx, api))
	}
}

func (l *look) asksCloudUse() bool {
	return l.scope.CloudUse && render.HasCloudControllers(l.stored) && cloudcontrol.Of(&l.Spec.Cluster) != nil
}

func (l *look) readCloudUse(ctx context.Context, api API) (use facts.CloudUse, err error) {
	if use.LoadBalancers, err = api.LoadBalancers(ctx); err != nil {
		return use, err
	}
	use.Disks, err = api.CloudDisks(ctx, cloudcontrol.Of(&l.Spec.Cluster).Driver)
	return use, err
}

// readCharts asks whether the spec's releases are deployed, and what data those that it has dropped hold.
func (l *look) readCharts(ctx context.Context, api API, state *facts.API) (err error) {
	state.Releases, state.ChartData = map[record.Release]bool{}, map[record.Release][]record.Object{}
	for name, chart := range l.Spec.Services.Charts {
		wanted := render.Release(name, chart)
		if state.Releases[wanted], err = api.Deployed(ctx, wanted); err != nil {
			return err
		}
	}
	for _, chart := range l.stored.Charts {
		if _, wanted := state.Releases[chart.Release]; wanted {
			continue
		}
		if state.ChartData[chart.Release], err = api.ChartData(ctx, chart.Release); err != nil {
			return err
		}
	}
	return nil
}

// minorVersionsDiffer reports whether the spec, the record, the hosts and the Nodes name more than one.
func (l *look) minorVersionsDiffer(state facts.API) bool {
	named := []string{l.Spec.Kubernetes.Version}
	for _, node := range state.Nodes {
		named = append(named, node.Status.NodeInfo.KubeletVersion)
	}
	for _, m := range l.World.Machines {
		if reported, err := m.Facts.Get(); err == nil {
			named = append(named, reported.Version(release.Kubelet), reported.Version(release.KubeAPIServer))
		}
	}
	return slices.ContainsFunc(named, func(version string) bool {
		return version != "" && facts.Minor(version) != facts.Minor(l.stored.Kubernetes)
	})
}
