package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"slipway/internal/facts"
	"slipway/internal/observe"
	"slipway/internal/release"
	"slipway/internal/world"
)

// EtcdMember is one member's own report. The sizes are bytes.
type EtcdMember struct {
	Host    string   `json:"host"`
	ID      string   `json:"id"`
	Healthy bool     `json:"healthy"`
	Leader  bool     `json:"leader"`
	Version string   `json:"version"`
	Size    int64    `json:"size"`
	InUse   int64    `json:"inUse"`
	Quota   int64    `json:"quota"`
	Alarms  []string `json:"alarms"`
}

// EtcdStatus is how etcd is doing.
type EtcdStatus struct {
	Members  []EtcdMember `json:"members"`
	Problems []string     `json:"problems"`
}

// EtcdStatus asks each member, also while there is no quorum.
func (c Cluster) EtcdStatus(ctx context.Context) (*EtcdStatus, error) {
	v, err := c.look(ctx, world.Scope{EtcdStatus: true})
	if err != nil {
		return nil, err
	}
	report := &EtcdStatus{Members: []EtcdMember{}, Problems: c.etcdProblems(ctx, v)}
	for _, name := range slices.Sorted(maps.Keys(v.record.Etcd.Members)) {
		member := EtcdMember{Host: name, ID: fmt.Sprintf("%x", v.record.Etcd.Members[name]), Alarms: []string{}}
		m := v.Find(name)
		if !m.Answers() {
			report.Problems = append(report.Problems, name+": the host does not answer; `slipway status` says why")
		} else if status, err := m.EtcdStatus.Get(); err == nil {
			member.Healthy, member.Leader, member.Version = m.UnhealthyEtcd == nil, status.Leader, status.Version
			member.Size, member.InUse, member.Quota = status.Size, status.InUse, status.Quota
			member.Alarms = append(member.Alarms, status.Alarms...)
		}
		report.Members = append(report.Members, member)
	}
	return report, nil
}

const (
	// nearQuota is the percentage from which etcd's own alerts would soon fire.
	nearQuota = 80
	// So many writes of over a second within the period are more than a passing stall.
	slowSyncLimit  = 5
	slowSyncPeriod = 2 * time.Minute
)

// etcdProblems returns what is wrong with etcd as a whole and with each member, and what to do.
func (c Cluster) etcdProblems(ctx context.Context, v *view) []string {
	problems := []string{}
	switch members, err := v.Etcd.Get(); {
	case err != nil:
		problems = append(problems, fmt.Sprintf("cannot tell whether etcd has a quorum: %v", err))
	case members == nil:
		problems = append(problems, "etcd has no quorum; `slipway up` starts members that have stopped, "+
			"and `slipway logs --role etcd etcd` says why they did")
	}
	hosts := slices.DeleteFunc(slices.Clone(v.Machines), func(m *world.Machine) bool {
		return !m.Answers() || !m.Unit(release.Etcd).Exists || v.record.Etcd.Members[m.Name] == 0
	})
	found := make([][]string, len(hosts))
	observe.Each(hosts, func(m *world.Machine) { found[slices.Index(hosts, m)] = c.memberProblems(ctx, m) })
	problems = append(problems, alarmProblems(hosts)...)
	return append(problems, slices.Concat(found...)...)
}

// alarmProblems names each alarm once, since every member reports all of them.
func alarmProblems(hosts []*world.Machine) (problems []string) {
	var alarms []string
	for _, m := range hosts {
		status, _ := m.EtcdStatus.Get() // memberProblems tells of one that is unknown.
		alarms = append(alarms, status.Alarms...)
	}
	for _, alarm := range slices.Compact(slices.Sorted(slices.Values(alarms))) {
		if alarm == facts.NoSpace {
			problems = append(problems, "etcd has reached its quota and raised the alarm NOSPACE, "+
				"so the cluster takes no writes; run `slipway etcd defrag`")
		} else {
			problems = append(problems, fmt.Sprintf("etcd has raised the alarm %s; find the member with "+
				"`slipway logs --role etcd etcd`, and run `slipway node replace` on its host", alarm))
		}
	}
	return problems
}

func (c Cluster) memberProblems(ctx context.Context, m *world.Machine) (problems []string) {
	add := func(format string, args ...any) {
		problems = append(problems, m.Name+": "+fmt.Sprintf(format, args...))
	}
	status, err := m.EtcdStatus.Get()
	switch {
	case m.UnhealthyEtcd != nil:
		add("etcd is not healthy: %v; see `slipway logs %s etcd`", m.UnhealthyEtcd, m.Name)
	case err != nil:
		add("etcd does not report on its database: %v; see `slipway logs %s etcd`", err, m.Name)
	case status.Percent() >= nearQuota && !slices.Contains(status.Alarms, facts.NoSpace):
		advice := "run `slipway etcd defrag`"
		if isMostlyData := 100*status.InUse/status.Quota >= nearQuota; isMostlyData {
			advice = "delete objects and run `slipway etcd defrag`, " +
				"or raise settings.etcd.flags.quota-backend-bytes and run `slipway up`"
		}
		add("etcd's database takes %d%% of its quota of %d MiB, at which writes stop; %s",
			status.Percent(), status.Quota>>20, advice)
	}
	switch slow, err := c.Host(m).SlowSyncs(ctx, slowSyncPeriod); {
	case err != nil:
		add("cannot tell whether etcd's disk is slow: %v", err)
	case slow >= slowSyncLimit:
		add("etcd's disk is slow: %d writes in the last %.0f minutes took over a second; give /var/lib/etcd "+
			"a faster disk or one of its own, and see `slipway logs %s etcd`", slow, slowSyncPeriod.Minutes(), m.Name)
	}
	return problems
}
