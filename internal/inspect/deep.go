package inspect

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/host"
	"slipway/internal/kube"
	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/render"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

const (
	trialLimit = 2 * time.Minute
	// maxTrialNodes bounds a trial, whose connections grow with the square of its nodes.
	maxTrialNodes = 100
)

// A trial proves the network with pods in a namespace of its own.
type trial struct {
	render.Trial
	kube *kube.Client
	// outside is a control-plane host, from which requests come as they would from outside.
	outside *host.SSH
	status  *Status
	// ingress is the network that the router is on.
	ingress string
}

// prove adds to a status what real pods could and could not do.
func (c Cluster) prove(ctx context.Context, v *view, live facts.API, status *Status) error {
	ends := v.Endpoints(v.record)
	_, api, err := c.Connect(ends)
	if err != nil {
		return err
	}
	tr := &trial{kube: api, outside: c.Host(ends.API[0]), status: status, ingress: c.Spec.ServiceNetworks.Ingress}
	tr.Namespace, tr.DNSDomain = "slipway-trial-"+strings.ToLower(rand.Text()[:6]), v.record.Network.DNSDomain
	for _, software := range v.record.Software {
		if software.Component == release.Busybox {
			tr.Image = software.Image
		}
	}
	tr.Nodes = slices.DeleteFunc(v.topology.Nodes(), func(h *topology.Host) bool {
		ready, _ := facts.NodeReady(live.Nodes[h.Node])
		return !ready
	})
	if len(tr.Nodes) > maxTrialNodes {
		c.Progress.Note("trying the first %d of %d nodes", maxTrialNodes, len(tr.Nodes))
		tr.Nodes = tr.Nodes[:maxTrialNodes]
	}
	if c.Spec.Services.Router != nil {
		tr.Site = tr.Namespace + "." + render.Subdomain(&c.Spec.Cluster)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 20*time.Second)
		defer cancel()
		if err := api.Delete(ctx, record.Object{APIVersion: "v1", Kind: "Namespace", Name: tr.Namespace}); err != nil {
			c.Progress.Note("delete namespace %s yourself: %v", tr.Namespace, err)
		}
	}()
	return progress.Do(c.Progress, "cluster", "try the network with pods", func(task progress.Task) error { return tr.run(ctx, task) })
}

func (t *trial) run(ctx context.Context, task progress.Task) error {
	before := len(t.status.Problems)
	task.Update("starting a server on each node")
	servers, err := t.start(ctx, t.Servers, "trial=server", corev1.PodRunning)
	if err != nil {
		return err
	}
	for _, pod := range servers {
		t.Targets = append(t.Targets, [2]string{pod.Spec.NodeName, pod.Status.PodIP})
	}
	task.Update("fetching from every server on each node")
	clients, err := t.start(ctx, t.Clients, "!trial", corev1.PodSucceeded)
	if err != nil {
		return err
	}
	for _, pod := range clients {
		log, err := t.kube.Fetch(ctx, "/api/v1/namespaces/"+t.Namespace+"/pods/"+pod.Name+"/log")
		if err != nil {
			t.status.problem("%s: the API server cannot read a pod's log there: %v", pod.Spec.NodeName, err)
			continue
		}
		for line := range strings.Lines(string(log)) {
			t.status.problem("%s: a pod there cannot reach %s", pod.Spec.NodeName, strings.TrimSpace(line))
		}
	}
	if len(t.status.Problems) == before {
		t.status.Proved = append(t.status.Proved, fmt.Sprintf("a pod on each of %d nodes reached one on every other, the cluster's DNS and a Service", len(clients)))
	}
	if t.Site == "" {
		return nil
	}
	task.Update("fetching through the router")
	return t.tryRouter(ctx)
}

// start applies pods and returns those that reach a phase; the others are problems.
func (t *trial) start(ctx context.Context, objects func() ([]desired.Object, error), selector string, phase corev1.PodPhase) ([]*corev1.Pod, error) {
	list, err := objects()
	if err != nil {
		return nil, err
	}
	for _, o := range list {
		if err := t.kube.Apply(ctx, o); err != nil {
			return nil, err
		}
	}
	var pods []*corev1.Pod
	late := func(pod *corev1.Pod) bool { return pod.Status.Phase != phase }
	errLate := errors.New("some pods are late")
	err = wait.For(ctx, trialLimit, func(context.Context) (err error) {
		if pods, err = t.kube.Pods(ctx, t.Namespace, selector); err == nil && slices.ContainsFunc(pods, late) {
			return errLate
		}
		return wait.Final(err)
	})
	if err != nil && !errors.Is(err, errLate) {
		return nil, err
	}
	for _, pod := range pods {
		if late(pod) {
			t.status.problem("%s: a pod there is still %s after %s: %s", pod.Spec.NodeName, pod.Status.Phase, trialLimit, kube.Trouble(pod))
		}
	}
	return slices.DeleteFunc(pods, late), nil
}

func (t *trial) tryRouter(ctx context.Context) error {
	routers, err := t.kube.Pods(ctx, desired.RouterNamespace, "")
	if err != nil {
		return err
	}
	before := len(t.status.Problems)
	if len(routers) == 0 {
		t.status.problem("the router has no pod; `slipway plan` says why")
	}
	for _, pod := range routers {
		i := slices.IndexFunc(t.Nodes, func(h *topology.Host) bool { return h.Node == pod.Spec.NodeName })
		if i < 0 {
			continue // a replica that is not running is a problem already
		}
		address := netip.AddrPortFrom(t.Nodes[i].On(t.ingress), ports.HTTP)
		if err := wait.For(ctx, 20*time.Second, func(ctx context.Context) error {
			return t.outside.ProbeSite(ctx, "http://"+address.String()+"/", t.Site, http.StatusOK)
		}); err != nil {
			t.status.problem("%s: the router there does not serve an Ingress: %v", pod.Spec.NodeName, err)
		}
	}
	if len(t.status.Problems) == before {
		t.status.Proved = append(t.status.Proved, "every router served an Ingress")
	}
	return ctx.Err()
}
