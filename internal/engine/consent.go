package engine

import (
	"slices"

	"slipway/internal/plan"
)

// consent is what the operator has agreed to in this run: each restart or deletion, of one thing on one host.
// A later round asks again only for what is not among those.
type consent map[disruption]bool

type disruption struct {
	subject string
	verb    plan.Verb
	what    string
}

func disruptions(p *plan.Plan) (all []disruption) {
	for _, op := range p.Ops {
		for _, change := range op.Disruptions() {
			all = append(all, disruption{op.Subject(), change.Verb, change.What})
		}
	}
	return all
}

func (c consent) covers(p *plan.Plan) bool {
	return !slices.ContainsFunc(disruptions(p), func(d disruption) bool { return !c[d] })
}

func (c consent) give(p *plan.Plan) {
	for _, d := range disruptions(p) {
		c[d] = true
	}
}
