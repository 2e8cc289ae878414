package desired

import (
	"slipway/internal/record"
	"slipway/internal/spec"
)

// The groups of objects that the planner knows by name.
const (
	// Access is what node agents need before they start.
	Access = "access rules"
	DNS    = "CoreDNS"
	// Definitions are those of the hosted services' custom resources. The record does not list them.
	Definitions = "custom resource definitions"
	// Manifests are the user's own objects, but for custom resources.
	Manifests = "manifests"
	// Charts stands for all Helm releases, in a Service's Needs.
	Charts = "charts"
)

// RouterNamespace holds nothing but the router, and is the one namespace that is ever pruned.
const RouterNamespace = "slipway-router"

// A Service is a group of objects, and how to tell that it works.
type Service struct {
	Name string
	// Needs are the services that must work first.
	Needs []string
	// BeforeCharts is set when charts may use its objects, such as a Secret.
	BeforeCharts bool
	// AlwaysAwaited is set when the next plan needs its rollout to have ended, even one that an earlier run began.
	AlwaysAwaited bool
	// LacksCredential is set when the provider must issue one before its objects are applied.
	LacksCredential bool
	// InitialisesNodes is set when it works only once no Node is uninitialised.
	InitialisesNodes bool
	// Updates says which changes to its workloads cost no request.
	Updates Updates
	// IfItExits, if set, says that pods which keep exiting will not recover, and what to do about it.
	IfItExits string
	// Awaited are further objects that must work, beside its workloads and claims.
	Awaited []record.Object
	// Key is the part of cluster.yaml that can keep a change to its objects, if any can.
	Key string
	// It works once any one of Probes holds, and all APIPaths answer.
	Probes   []Probe
	APIPaths []string
}

// Updates says which changes to a service's workloads need no consent.
type Updates int

// The kinds of service.
const (
	// AlwaysInterrupt is for the user's own workloads, of which Slipway knows nothing.
	AlwaysInterrupt Updates = iota
	// ScaleUpFreely lets replicas be added.
	ScaleUpFreely
	// RollFreely also lets pods be replaced with the same image, since each new one is ready before an old one goes.
	RollFreely
)

// A Probe is a URL that gives a status when a host fetches it.
type Probe struct {
	From, URL string
	Status    int
}

// A Chart is a Helm release to keep installed.
type Chart struct {
	spec.Chart
	Release record.Release
	// Values are the spec's own, as JSON.
	Values []byte
	Hash   string
}
