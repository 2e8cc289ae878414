package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/kube"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// apiState is what the API holds. No value in it is changed in place.
type apiState struct {
	nodes   map[string]*corev1.Node
	objects map[record.Object]*unstructured.Unstructured
	pods    map[string]*corev1.Pod
	// releases has, for each Helm release, whether its claim is still in its manifest.
	releases map[record.Release]bool
}

func newAPIState() apiState {
	return apiState{
		nodes: map[string]*corev1.Node{}, objects: map[record.Object]*unstructured.Unstructured{},
		pods: map[string]*corev1.Pod{}, releases: map[record.Release]bool{},
	}
}

func (s apiState) clone() apiState {
	return apiState{maps.Clone(s.nodes), maps.Clone(s.objects), maps.Clone(s.pods), maps.Clone(s.releases)}
}

// addPod starts a pod that has the cluster's CA and a token. Without a controller, it is a bare pod.
func (c *cluster) addPod(node string, controller bool) {
	pod := new(corev1.Pod)
	pod.Namespace, pod.Name, pod.CreationTimestamp = "default", "pod-"+strconv.Itoa(c.next()), metav1.Now()
	if controller {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", Controller: new(true)}}
	}
	rootCA := &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: facts.RootCA}}
	token := new(corev1.ServiceAccountTokenProjection)
	sources := []corev1.VolumeProjection{{ConfigMap: rootCA}, {ServiceAccountToken: token}}
	pod.Spec.NodeName, pod.Spec.Volumes = node, make([]corev1.Volume, 1)
	pod.Spec.Volumes[0].Projected = &corev1.ProjectedVolumeSource{Sources: sources}
	c.api.pods[pod.Name] = pod
}

// An apiClient reaches the API servers through some hosts' tunnels. It is Helm too.
type apiClient struct {
	*run
	hosts []*world.Machine
}

var errNoAPI = errors.New("no API server is ready")

func (a apiClient) reach() error {
	for _, h := range a.hosts {
		if m, err := (reader{a.run, h.Name}).tunnel(); err == nil && a.healthy(m, release.KubeAPIServer) {
			return nil
		}
	}
	return errNoAPI
}

// retry outlasts the restart of an API server, as the real client does.
func (a apiClient) retry(ctx context.Context, once func() error) error {
	if err := once(); !errors.Is(err, errNoAPI) {
		return err
	}
	return wait.Patiently(ctx, 90*time.Second, func(context.Context) error {
		err := once()
		if errors.Is(err, errNoAPI) {
			return err
		}
		return wait.Final(err)
	})
}

func (a apiClient) whenReached(work func() error) func() error {
	return func() error {
		if err := a.reach(); err != nil {
			return err
		}
		return work()
	}
}

// get returns the answer to a request that only reads.
func get[T any](ctx context.Context, a apiClient, what string, answer func() T) (value T, err error) {
	work := a.whenReached(func() error { value = answer(); return nil })
	err = a.retry(ctx, func() error { return a.read(ctx, what, work) })
	return value, err
}

// none answers a request for things that the simulator has none of.
func none[T any](ctx context.Context, a apiClient, what string) (T, error) {
	return get(ctx, a, what, func() (zero T) { return zero })
}

func (a apiClient) put(ctx context.Context, what string, work func() error) error {
	return a.retry(ctx, func() error { return a.change(ctx, "API", what, a.whenReached(work)) })
}

func (a apiClient) Ready(ctx context.Context) error { return a.read(ctx, "ready", a.reach) }

func (a apiClient) node(name string) *corev1.Node {
	stored, m := a.api.nodes[name], a.machines[name]
	if stored == nil {
		return nil
	}
	node := *stored
	if m != nil && m.up(release.Kubelet) {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
		node.Status.NodeInfo.KubeletVersion = "v" + m.processes[release.Kubelet].version
	}
	return &node
}

func (a apiClient) Node(ctx context.Context, name string) (*corev1.Node, error) {
	return get(ctx, a, name, func() *corev1.Node { return a.node(name) })
}

func (a apiClient) Nodes(ctx context.Context) (map[string]*corev1.Node, error) {
	return get(ctx, a, "nodes", func() map[string]*corev1.Node {
		nodes := map[string]*corev1.Node{}
		for name := range a.api.nodes {
			nodes[name] = a.node(name)
		}
		return nodes
	})
}

func (a apiClient) editNode(name string, edit func(*corev1.Node)) {
	node := cmp.Or(a.api.nodes[name], new(corev1.Node)).DeepCopy()
	edit(node)
	a.api.nodes[name] = node
}

func (a apiClient) ApplyNode(ctx context.Context, want *desired.Node) error {
	return a.put(ctx, "apply Node "+want.Name, func() error {
		a.editNode(want.Name, func(node *corev1.Node) { want.ApplyTo(node) })
		a.checkPodRanges()
		return nil
	})
}

func (a apiClient) Drain(ctx context.Context, d kube.Drain, _ progress.Task) error {
	return a.put(ctx, "drain "+d.Node, func() error {
		if a.api.nodes[d.Node] == nil {
			return nil
		}
		a.checkAgreed("the pods on Node " + d.Node)
		for name, pod := range a.api.pods {
			switch {
			case pod.Spec.NodeName != d.Node || !facts.Bare(pod):
			case !d.EvictBarePods:
				return facts.BarePodsError([]*corev1.Pod{pod})
			default:
				a.checkAgreed("pod default/" + name)
				delete(a.api.pods, name)
			}
		}
		a.editNode(d.Node, func(node *corev1.Node) {
			node.Spec.Unschedulable, node.Annotations[desired.DrainedAnnotation] = true, "true"
		})
		return nil
	})
}

func (a apiClient) Uncordon(ctx context.Context, name string) error {
	return a.put(ctx, "uncordon "+name, func() error {
		if a.api.nodes[name] != nil {
			a.editNode(name, func(node *corev1.Node) {
				node.Spec.Unschedulable = false
				delete(node.Annotations, desired.DrainedAnnotation)
			})
		}
		return nil
	})
}

func (a apiClient) Objects(
	ctx context.Context, refs []record.Object,
) (map[record.Object]*unstructured.Unstructured, error) {
	return get(ctx, a, "objects", func() map[record.Object]*unstructured.Unstructured {
		found := map[record.Object]*unstructured.Unstructured{}
		for _, ref := range refs {
			if object := a.api.objects[ref]; object != nil {
				found[ref] = object
			}
		}
		return found
	})
}

// Apply also does the controllers' work: a workload has all of its replicas at once, unless its name is a flaw's.
func (a apiClient) Apply(ctx context.Context, o desired.Object) error {
	return a.put(ctx, "apply "+o.Ref().String(), func() error {
		stored := &unstructured.Unstructured{Object: maps.Clone(o.Object)}
		if facts.IsWorkload(o.GetKind()) && o.GetName() != string(neverReady) {
			n := facts.WorkloadOf(stored).Wanted
			stored.Object["status"] = map[string]any{"replicas": n, "updatedReplicas": n, "availableReplicas": n}
		}
		if a.api.objects[o.Ref()] != nil && o.GetKind() == "Deployment" && o.GetNamespace() == "default" {
			a.checkAgreed(o.Ref().String())
		}
		a.api.objects[o.Ref()] = stored
		return nil
	})
}

func (a apiClient) Works(ctx context.Context, ref record.Object) error {
	why, err := get(ctx, a, ref.Name, func() string {
		if a.api.objects[ref] == nil {
			return "does not exist"
		}
		return facts.Unready(a.api.objects[ref])
	})
	if why != "" {
		return wait.Final(fmt.Errorf("%s %s", ref, why))
	}
	return err
}

func (a apiClient) Delete(ctx context.Context, ref record.Object) error {
	return a.put(ctx, "delete "+ref.String(), func() error {
		if ref.Kind == "Node" {
			delete(a.api.nodes, ref.Name)
			maps.DeleteFunc(a.api.pods, func(_ string, pod *corev1.Pod) bool { return pod.Spec.NodeName == ref.Name })
		} else if a.api.objects[ref] != nil {
			a.checkDeletion(ref)
			delete(a.api.objects, ref)
		}
		return nil
	})
}

func (a apiClient) Pods(ctx context.Context, _, _ string) ([]*corev1.Pod, error) {
	return get(ctx, a, "pods", func() (pods []*corev1.Pod) {
		for _, name := range sorted(a.api.pods) {
			pods = append(pods, a.api.pods[name])
		}
		return pods
	})
}

func (a apiClient) Roll(ctx context.Context, pod *corev1.Pod, _ time.Duration, _ progress.Task) error {
	time.Sleep(time.Second)
	return a.put(ctx, "replace "+pod.Name, func() error {
		a.checkAgreed("pod default/" + pod.Name)
		delete(a.api.pods, pod.Name)
		a.addPod(pod.Spec.NodeName, true)
		return nil
	})
}

// claimOf is the one object of a release that holds data.
func claimOf(r record.Release) record.Object {
	return record.Object{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: r.Namespace, Name: r.Name}
}

func (a apiClient) Deployed(ctx context.Context, r record.Release) (bool, error) {
	return get(ctx, a, r.Name, func() bool { _, deployed := a.api.releases[r]; return deployed })
}

func (a apiClient) ChartData(ctx context.Context, r record.Release) ([]record.Object, error) {
	return get(ctx, a, r.Name, func() []record.Object { return []record.Object{claimOf(r)} })
}

func (a apiClient) DisownChartData(ctx context.Context, r record.Release) error {
	return a.put(ctx, "disown a chart's data", func() error {
		if _, deployed := a.api.releases[r]; deployed {
			a.api.releases[r] = false
		}
		return nil
	})
}

func (a apiClient) Install(ctx context.Context, chart desired.Chart) error {
	return a.put(ctx, "install a chart", func() error {
		if _, upgrades := a.api.releases[chart.Release]; upgrades {
			a.checkAgreed("Helm release " + chart.Release.String())
		}
		a.api.releases[chart.Release] = true
		return nil
	})
}

func (a apiClient) Uninstall(ctx context.Context, r record.Release) error {
	return a.put(ctx, "uninstall a chart", func() error {
		a.checkAgreed("Helm release " + r.String())
		if a.api.releases[r] {
			a.checkDeletion(claimOf(r))
		}
		delete(a.api.releases, r)
		return nil
	})
}

// The requests below have no effect on what the simulator keeps.

func (a apiClient) answers(ctx context.Context, what string) error {
	_, err := none[bool](ctx, a, what)
	return err
}

func (a apiClient) NetworkPolicies(ctx context.Context) ([]*networkingv1.NetworkPolicy, error) {
	return none[[]*networkingv1.NetworkPolicy](ctx, a, "policies")
}

func (a apiClient) DeprecatedAPIs(ctx context.Context) ([]facts.DeprecatedAPI, error) {
	return none[[]facts.DeprecatedAPI](ctx, a, "deprecated APIs")
}

func (a apiClient) TokenSecrets(ctx context.Context) ([]record.Object, error) {
	return none[[]record.Object](ctx, a, "tokens")
}

func (a apiClient) LoadBalancers(ctx context.Context) ([]record.Object, error) {
	return none[[]record.Object](ctx, a, "load balancers")
}

func (a apiClient) CloudDisks(ctx context.Context, driver string) ([]facts.CloudDisk, error) {
	return none[[]facts.CloudDisk](ctx, a, driver)
}

func (a apiClient) PodsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return none[[]*corev1.Pod](ctx, a, node)
}

func (a apiClient) Fetch(ctx context.Context, path string) ([]byte, error) {
	return none[[]byte](ctx, a, path)
}

func (a apiClient) ProbedAgain(ctx context.Context, node string, _ []*corev1.Pod) error {
	return a.answers(ctx, node)
}

func (a apiClient) Published(ctx context.Context, _ string) error { return a.answers(ctx, "CAs") }

func (a apiClient) RewriteSecrets(ctx context.Context, _ progress.Task) error {
	return a.answers(ctx, "Secrets")
}

func (a apiClient) DropPending(ctx context.Context, r record.Release) error {
	return a.answers(ctx, r.Name)
}

func (a apiClient) KeepChartData(ctx context.Context, r record.Release) error {
	return a.answers(ctx, r.Name)
}

func (apiClient) FreeRange(context.Context, *corev1.Node) error { return errNotSimulated }

func (apiClient) ReissueToken(context.Context, record.Object, time.Duration) error {
	return errNotSimulated
}
