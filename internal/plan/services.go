package plan

import (
	"fmt"
	"maps"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// dnsProbes bounds how many nodes ask the DNS Service at the end of a run.
const dnsProbes = 5

// AwaitService waits until a service's objects work and its probes hold.
type AwaitService struct {
	desired.Service
	Objects []record.Object
}

// AwaitNetwork gives a pod network of the user's time to make a first node Ready. It is no failure if none is.
type AwaitNetwork struct{}

// IssueCredential has the provider make the credential of the cloud's controllers.
type IssueCredential struct{}

func (IssueCredential) String() string { return "make the credential of the cloud's controllers" }

// InstallChart installs or upgrades a Helm release.
type InstallChart struct{ desired.Chart }

// RemoveChart uninstalls a Helm release, and leaves those of its objects that hold data.
type RemoveChart struct{ Release record.Release }

func (a AwaitService) String() string { return "wait for " + a.Name }
func (AwaitNetwork) String() string   { return "wait for your pod network" }
func (a InstallChart) String() string { return "install chart " + a.Release.Name }
func (a RemoveChart) String() string  { return "uninstall chart " + a.Release.Name }

// networked is false while the user has yet to bring a pod network: until then no node is Ready and no pod runs.
func (p *planner) networked() bool {
	if p.Spec.Kubernetes.PodNetwork != spec.NoNetwork {
		return true
	}
	for _, node := range p.Live.Nodes {
		if ready, _ := facts.NodeReady(node); ready {
			return true
		}
	}
	return false
}

// services applies what runs as pods, once the nodes have settled and so can share it.
// Those that do not need each other go at once.
func (p *planner) services(needs *Op) error {
	applied, works := map[string]*Op{}, map[string]*Op{}
	beforeCharts := []*Op{needs}
	for _, s := range p.Desired.Services {
		if slices.Contains(s.Needs, desired.Charts) {
			var err error
			if works[desired.Charts], err = p.charts(p.all(beforeCharts...)); err != nil {
				return err
			}
		}
		before := []*Op{needs}
		for _, name := range s.Needs {
			before = append(before, works[name])
		}
		ready := p.issueCredential(s, p.all(before...))
		applied[s.Name] = p.applyObjects(s, ready)
		works[s.Name] = p.all(applied[s.Name], p.awaitService(s, applied[s.Name], ready))
		if s.BeforeCharts {
			beforeCharts = append(beforeCharts, applied[s.Name])
		}
	}
	// What is no longer wanted may have been renamed, so it serves on until all that is wanted works.
	working := p.all(append(slices.Collect(maps.Values(works)), needs)...)
	p.removeCharts(working)
	p.prune(working)
	p.Unnetworked = !p.networked()
	if p.Unnetworked && slices.ContainsFunc(p.Ops, mayBringNetwork) {
		p.AwaitsNetwork = true
		p.add(&Op{Action: AwaitNetwork{}}, working)
		return nil
	}
	if p.Unnetworked {
		p.Notes = append(p.Notes, "podNetwork is none and no node is Ready yet: nodes, DNS and services work once your CNI plugin runs; `slipway status` tells")
		return nil
	}
	probes := 0
	for _, hp := range p.hosts {
		if hp.IsNode() && probes < dnsProbes && p.Spec.Kubernetes.RunsCoreDNS() {
			probes++
			p.add(&Op{Host: hp.Host, Action: AwaitDNS{}}, hp.ready, needs, works[desired.DNS])
		}
	}
	return nil
}

// issueCredential returns the operation after which a service has the credential that it needs.
func (p *planner) issueCredential(s desired.Service, needs *Op) *Op {
	if !s.LacksCredential {
		return needs
	}
	change := Change{Verb: Create, What: "an application credential of yours", Why: "for " + s.Name}
	return p.add(&Op{Action: IssueCredential{}, Effect: Adds, Changes: []Change{change}}, needs)
}

// hasUninitialisedNodes reports whether any Node is, or will be, waiting for the cloud's controller.
func (p *planner) hasUninitialisedNodes() bool {
	return slices.ContainsFunc(p.hosts, func(hp *hostPlan) bool {
		live := p.Live.Nodes[hp.Node]
		return hp.IsNode() && (live == nil || desired.IsUninitialised(live))
	})
}

// mayBringNetwork reports whether an operation installs a chart, or the DaemonSet that any pod network needs.
func mayBringNetwork(op *Op) bool {
	switch a := op.Action.(type) {
	case InstallChart:
		return true
	case ApplyObjects:
		isDaemonSet := func(o desired.Object) bool { return o.GetKind() == "DaemonSet" }
		return a.Group == desired.Manifests && slices.ContainsFunc(a.Objects, isDaemonSet)
	}
	return false
}

// awaitService waits for a service that has changed or is down. One that only lacks a replica holds no run up.
func (p *planner) awaitService(s desired.Service, applied, needs *Op) *Op {
	await, down, whole := AwaitService{Service: s}, false, true
	for _, o := range p.Desired.Objects {
		if kind := o.GetKind(); o.Group == s.Name && (facts.IsWorkload(kind) || kind == "PersistentVolumeClaim") {
			await.Objects = append(await.Objects, o.Ref())
			w := facts.WorkloadOf(p.Live.Objects[o.Ref()])
			down = down || facts.IsWorkload(kind) && w.Available == 0 && w.Wanted > 0
			whole = whole && w.Available >= w.Wanted
		}
	}
	await.Objects = append(await.Objects, s.Awaited...)
	// A kubelet that starts marks its pods unready for a moment, and the workload's status follows later.
	unsettled := whole && p.startsKubelet() && len(answering(p.Hosts)) == len(p.Hosts) && len(p.Leaving) == 0
	worthWaiting := applied != nil || down || unsettled || s.AlwaysAwaited || p.Record.Restore != nil
	worthWaiting = worthWaiting || s.InitialisesNodes && p.hasUninitialisedNodes()
	if len(await.Objects) == 0 || !worthWaiting || !p.networked() {
		return nil
	}
	return p.add(&Op{Action: await}, needs, applied)
}

func (p *planner) startsKubelet() bool {
	return slices.ContainsFunc(p.Ops, func(op *Op) bool {
		run, ok := op.Action.(RunUnits)
		return ok && run.StartsKubeletAgain()
	})
}

func (p *planner) charts(needs *Op) (*Op, error) {
	var ops []*Op
	for _, chart := range p.Desired.Charts {
		i := slices.IndexFunc(p.Record.Charts, func(c record.Chart) bool { return c.Release == chart.Release })
		change := Change{Verb: Update, What: "Helm release " + chart.Release.String()}
		deployed, effect := p.Live.Releases[chart.Release], Adds
		if deployed {
			effect = Disrupts // An upgrade may replace the pods that serve.
		}
		switch {
		case i < 0 && deployed:
			return nil, fmt.Errorf("there is a Helm release %s that Slipway did not install: give services.charts.%s another name, or uninstall that one", chart.Release, chart.Release.Name)
		case i < 0:
			change.Verb = Create
		case p.Record.Charts[i].Hash != chart.Hash:
			change.Why = "its chart or values differ from its last good install"
		case !deployed && p.Live.Serving:
			change.Verb, change.Why = Create, "it has been uninstalled"
		default:
			continue
		}
		ops = append(ops, p.add(&Op{Action: InstallChart{chart}, Effect: effect, Changes: []Change{change}}, needs))
	}
	return p.all(append(ops, needs)...), nil
}

func (p *planner) removeCharts(needs *Op) {
	for _, chart := range p.Record.Charts {
		isThisChart := func(wanted desired.Chart) bool { return wanted.Release == chart.Release }
		if slices.ContainsFunc(p.Desired.Charts, isThisChart) {
			continue
		}
		changes := []Change{{Verb: Delete, What: "Helm release " + chart.String()}}
		for _, ref := range p.Live.ChartData[chart.Release] {
			changes = append(changes, Change{Verb: Keep, What: ref.String(), Why: mayHoldData})
		}
		p.add(&Op{Action: RemoveChart{chart.Release}, Effect: Disrupts, Changes: changes}, needs)
	}
}

const mayHoldData = "it may hold data: delete it yourself"

// holdsData reports whether deleting an object could delete data: such a one is only ever let go of.
func holdsData(ref record.Object) bool {
	return facts.HoldsData(ref.Kind) && ref.Name != desired.RouterNamespace
}

func (p *planner) prune(needs *Op) {
	wanted := map[record.Object]bool{}
	for _, o := range p.Desired.Objects {
		wanted[o.Ref()] = true
	}
	var action PruneObjects
	op := &Op{Effect: Adds}
	for _, ref := range slices.Backward(p.Record.Objects) {
		change := Change{Verb: Delete, What: ref.String()}
		switch {
		case wanted[ref]:
			continue
		// The same object under another version of its API, or with its namespace now written out.
		case slices.ContainsFunc(p.Desired.Objects, func(o desired.Object) bool { return o.Ref().Same(ref) }):
			action.Release, change.Verb, change.Why = append(action.Release, ref), Keep, "it is applied under another name"
		case holdsData(ref):
			action.Release, change.Verb, change.Why = append(action.Release, ref), Keep, mayHoldData
		default:
			action.Objects, op.Effect = append(action.Objects, ref), Disrupts
		}
		op.Changes = append(op.Changes, change)
	}
	if op.Action = action; len(op.Changes) > 0 {
		p.add(op, needs)
	}
}
