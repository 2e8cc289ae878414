package observe

import (
	"context"
	"time"

	"slipway/internal/progress"
	"slipway/internal/world"
)

// cloudInitLimit allows for user-data that updates all packages.
const cloudInitLimit = 15 * time.Minute

// awaitCloudInit waits for a new host's first boot to end, and then asks again for its facts.
// Until then cloud-init may rename the host, grow its disk, install packages or reboot it.
func (l *look) awaitCloudInit(ctx context.Context, m *world.Machine) {
	if reported, err := m.Facts.Get(); err != nil || !reported.CloudInitRuns {
		return
	}
	if l.Lock == nil {
		l.Progress.Note("%s: cloud-init is still running, so this host may yet change; `up` will wait for it", m.Name)
		return
	}
	reader := l.Site.Reader(m)
	l.Progress.Note("%s: waiting for cloud-init to finish", m.Name)
	waiting, cancel := context.WithTimeout(ctx, cloudInitLimit)
	defer cancel()
	_ = progress.Do(l.Progress, m.Name, "wait for cloud-init", func(progress.Task) error {
		if err := reader.AwaitCloudInit(waiting); err != nil {
			return reader.Await(waiting) // It may have rebooted the host.
		}
		return nil
	})
	if waiting.Err() != nil && ctx.Err() == nil {
		l.Progress.Note("%s: going on, although cloud-init has not finished after %s; "+
			"see `cloud-init status --long` there", m.Name, cloudInitLimit)
	}
	l.ask(ctx, m, nil)
}
