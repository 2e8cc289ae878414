// Package plan subtracts facts from desired state, and orders what is left. It opens no connection.
package plan

import (
	"slices"

	"slipway/internal/topology"
)

// A Plan is a graph of operations. Each one comes after all that it waits for.
type Plan struct {
	Ops []*Op
	// Lock names the hosts on most of which the lock must be held. It is empty only for a plan that makes
	// the cluster reachable, makes its first machines, or destroys one that the spec declares unprotected.
	Lock []string
	// Partial is set when the plan only brings etcd or the API back: the rest can be planned once they answer.
	Partial bool
	// Unnetworked is set while the user has yet to bring a pod network, and so no node is awaited.
	Unnetworked bool
	// AwaitsNetwork is set when the plan may bring that network, so that another look can wait for the rest.
	AwaitsNetwork bool
	// UndoesEdits is set when the plan overwrites what someone has changed by hand.
	UndoesEdits bool
	Notes       []string
}

// An Op is one operation with its preconditions.
type Op struct {
	// Host is nil for an operation on the cluster as a whole.
	Host    *topology.Host
	Action  Action
	Changes []Change
	Effect  Effect
	// Deferred is set when it is shown and agreed to now, and carried out by a later round, which plans it again.
	Deferred bool
	// Needs must have succeeded before it starts; After need only have ended.
	Needs, After []*Op
}

// Effect is how much an operation matters to someone who reviews the plan.
type Effect int

// The effects.
const (
	// Checks waits or keeps books, and is no difference.
	Checks Effect = iota
	// Adds changes something without a break in service.
	Adds
	// Disrupts restarts something that serves, or deletes something. It needs the operator's consent.
	Disrupts
)

// A Change is one difference, in words that are safe to show.
type Change struct {
	Verb Verb   `json:"verb"`
	What string `json:"what"`
	Why  string `json:"why,omitempty"`
	Diff string `json:"diff,omitempty"`
}

// Verb says what happens to a thing.
type Verb string

// The verbs.
const (
	Create  Verb = "create"
	Update  Verb = "update"
	Delete  Verb = "delete"
	Start   Verb = "start"
	Stop    Verb = "stop"
	Restart Verb = "restart"
	Reload  Verb = "reload"
	Enable  Verb = "enable"
	Keep    Verb = "keep"
	Run     Verb = "run"
)

// Subject is the host's name, "machines" or "cluster".
func (op *Op) Subject() string {
	switch {
	case op.Host != nil:
		return op.Host.Name
	case op.OnMachines():
		return "machines"
	}
	return "cluster"
}

// Disruptions returns the changes that the operator must agree to. Files that land for a restart are part of it.
func (op *Op) Disruptions() []Change {
	if op.Effect != Disrupts {
		return nil
	}
	if _, restartsUnits := op.Action.(RunUnits); restartsUnits {
		return slices.DeleteFunc(slices.Clone(op.Changes), func(c Change) bool { return c.Verb != Restart })
	}
	return op.Changes
}

// Empty reports whether the cluster is as the spec says.
func (p *Plan) Empty() bool {
	return !slices.ContainsFunc(p.Ops, func(op *Op) bool { return op.Effect != Checks })
}

// Disrupts reports whether the plan needs consent.
func (p *Plan) Disrupts() bool {
	return slices.ContainsFunc(p.Ops, func(op *Op) bool { return op.Effect == Disrupts })
}

// InTurn returns a plan of operations of which each needs the one before.
func InTurn(ops ...*Op) *Plan {
	p := new(Plan)
	var last *Op
	for _, op := range ops {
		last = p.add(op, last)
	}
	return p
}

// Prepend adds an operation that must succeed before any other starts.
func (p *Plan) Prepend(first *Op) {
	for _, op := range p.Ops {
		op.Needs = append(op.Needs, first)
	}
	p.Ops = slices.Insert(p.Ops, 0, first)
}

// Defer leaves all operations so far to a later round.
func (p *Plan) Defer() {
	for _, op := range p.Ops {
		op.Deferred = true
	}
}

// add appends an operation. A nil precondition is one that had nothing to do.
func (p *Plan) add(op *Op, needs ...*Op) *Op {
	op.Needs, op.After = present(append(op.Needs, needs...)), present(op.After)
	p.Ops = append(p.Ops, op)
	return op
}

// all returns one operation that succeeds when all of these have, so that n operations
// wait for m others through n+m edges.
func (p *Plan) all(ops ...*Op) *Op {
	if ops = present(ops); len(ops) == 0 {
		return nil
	}
	return p.add(&Op{Action: Join{}}, ops...)
}

// ended returns one operation that succeeds when all of these have ended, well or badly.
func (p *Plan) ended(ops ...*Op) *Op {
	if ops = present(ops); len(ops) == 0 {
		return nil
	}
	return p.add(&Op{Action: Join{}, After: ops})
}

func present(ops []*Op) []*Op {
	return slices.DeleteFunc(slices.Clone(ops), func(op *Op) bool { return op == nil })
}
