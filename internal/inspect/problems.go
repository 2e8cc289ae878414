package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/observe"
	"slipway/internal/world"
)

const (
	// fullDisk is the free space below which a log, an image or etcd's next file no longer fits.
	fullDisk = 128 << 20
	// maxSkew is what preflight allows a new host.
	maxSkew = 30 * time.Second
)

// hostProblems returns, by host, what is wrong on those that answer. Each has its cause and the next command.
func (c Cluster) hostProblems(ctx context.Context, v *view) map[string][]string {
	var mu sync.Mutex
	all := map[string][]string{}
	observe.Each(v.Machines, func(m *world.Machine) {
		reported, err := m.Facts.Get()
		if err != nil {
			return
		}
		problems := slices.Concat(
			diskProblems(m.Name, reported), clockProblems(m.Name, reported), c.unitProblems(ctx, m, reported))
		mu.Lock()
		defer mu.Unlock()
		all[m.Name] = problems
	})
	return all
}

func diskProblems(host string, reported *facts.Host) (problems []string) {
	free := map[string]int64{}
	for _, mount := range reported.Mounts {
		free[mount.Point] = mount.Free
	}
	for _, point := range slices.Sorted(maps.Keys(free)) {
		if free[point] < fullDisk {
			problems = append(problems, fmt.Sprintf("%s: the disk at %s is full, with %d MiB free; "+
				"find what fills it with `slipway ssh %[1]s -- sudo du -xhd2 %[2]s`", host, point, free[point]>>20))
		}
	}
	return problems
}

func clockProblems(host string, reported *facts.Host) []string {
	skew := reported.Skew()
	if skew.Abs() <= maxSkew {
		return nil
	}
	direction := "ahead of"
	if skew < 0 {
		direction = "behind"
	}
	return []string{fmt.Sprintf("%s: its clock is %s %s this machine's, so certificates and tokens may be refused; "+
		"unless this machine's is wrong, run `slipway ssh %[1]s -- sudo timedatectl set-ntp true`",
		host, skew.Abs().Round(time.Second), direction)}
}

func (c Cluster) unitProblems(ctx context.Context, m *world.Machine, reported *facts.Host) (problems []string) {
	add := func(format string, args ...any) {
		problems = append(problems, m.Name+": "+fmt.Sprintf(format, args...))
	}
	for _, name := range slices.Sorted(maps.Keys(reported.Units)) {
		switch u := reported.Units[name]; {
		case u.Applied == "":
		case u.CrashLoop:
			lastError, err := c.Host(m).LastError(ctx, name)
			if err != nil {
				lastError = fmt.Sprintf("unknown (%v)", err)
			}
			add("%s keeps exiting, and its last error is: %s; see `slipway logs %s %[1]s`", name, lastError, m.Name)
		case !u.Active:
			add("%s is not running; `slipway up` starts it", name)
		}
	}
	if reported.Units[facts.BackupUnit].Failed {
		add("its last scheduled backup failed; see `slipway logs %s %s`", m.Name, facts.BackupUnit)
	}
	return problems
}

// nodeProblems returns what a kubelet says is wrong with its node, which may be nil.
func nodeProblems(host string, node *corev1.Node) (problems []string) {
	if ready, why := facts.NodeReady(node); !ready {
		problems = append(problems, fmt.Sprintf("%s: not Ready: %s; see `slipway logs %[1]s kubelet`", host, why))
	}
	if node == nil {
		return problems
	}
	shortages := map[corev1.NodeConditionType]string{
		corev1.NodeDiskPressure: "disk space", corev1.NodeMemoryPressure: "memory",
		corev1.NodePIDPressure: "process IDs",
	}
	for _, condition := range node.Status.Conditions {
		if lacks := shortages[condition.Type]; lacks != "" && condition.Status == corev1.ConditionTrue {
			problems = append(problems, fmt.Sprintf("%s: it is short of %s, so its kubelet evicts pods; "+
				"see `kubectl describe node %s`", host, lacks, node.Name))
		}
	}
	return problems
}
