package plan

import (
	"cmp"
	"slices"

	"slipway/internal/desired"
)

// rollEtcd restarts the members that need it. Their gates wait for all other members and API servers, so what is
// unwell comes first: API servers that are stopped, then members that fail their check, then API servers that do.
func (p *planner) rollEtcd(needs *Op) *Op {
	if len(p.withTier(desired.Etcd)) == 0 {
		return nil
	}
	inTurn := func(chosen func(*hostPlan) bool, work func(hp *hostPlan, turn *Op) *Op) {
		for _, hp := range p.hosts {
			if chosen(hp) {
				p.rolled = cmp.Or(work(hp, p.all(needs, p.staged, p.rolled)), p.rolled)
			}
		}
	}
	memberAils := func(hp *hostPlan) bool { return hp.tiers[desired.Etcd] != nil && p.Live.UnhealthyEtcd[hp.Name] }
	inTurn(func(hp *hostPlan) bool { return hp.startsAPIServer() && !memberAils(hp) }, p.mendAPIServer)
	inTurn(memberAils, func(hp *hostPlan, turn *Op) *Op { return p.restart(hp, desired.Etcd, turn) })
	inTurn(func(hp *hostPlan) bool { return p.Live.UnhealthyAPI[hp.Name] }, p.mendAPIServer)
	// One that has lost a file would not come back from stepping aside.
	inTurn((*hostPlan).apiServerLacksFile, p.mendAPIServer)
	p.rollTier(desired.Etcd, needs, nil)
	return p.rolled
}

// mendAPIServer starts or restarts a host's API server ahead of its tier, if that is unwell while others serve.
func (p *planner) mendAPIServer(hp *hostPlan, turn *Op) *Op {
	t := hp.tiers[desired.APIServer]
	unwell := hp.startsAPIServer() || p.Live.UnhealthyAPI[hp.Name] || hp.apiServerLacksFile()
	if t == nil || !unwell || !p.Live.Serving {
		return nil
	}
	if member := hp.tiers[desired.Etcd]; member != nil {
		t.takeSharedFiles(member)
	}
	if hp.startsAPIServer() {
		return p.runUnits(hp, t, t.RunUnits, turn)
	}
	return p.restart(hp, desired.APIServer, turn)
}

func (hp *hostPlan) startsAPIServer() bool {
	t := hp.tiers[desired.APIServer]
	return t != nil && t.Units[0].Verb == Start
}

func (hp *hostPlan) apiServerLacksFile() bool {
	t := hp.tiers[desired.APIServer]
	return t != nil && slices.ContainsFunc(t.Generation, func(path string) bool { return hp.Facts.Files[path].Missing })
}

// takeSharedFiles lands with this tier the files that it reads and that were held for another, which now comes later.
func (t *tierPlan) takeSharedFiles(later *tierPlan) {
	var others []desired.File
	for _, f := range later.Put.Files {
		if slices.Contains(t.Generation, f.Path) {
			t.Put.Files = append(t.Put.Files, f)
			t.Put.Stale = append(t.Put.Stale, later.Put.Stale...)
		} else {
			others = append(others, f)
		}
	}
	isOurs := func(unit string) bool { return unit == t.Units[0].Name }
	later.Put.Files, later.Put.Stale = others, slices.DeleteFunc(later.Put.Stale, isOurs)
}
