package record

import (
	"context"
	"fmt"
	"io"
	"time"

	"slipway/internal/remote"
)

// A Clock ties a host's uptime to this machine's time.
type Clock struct {
	BootID string
	Uptime time.Duration
	// Seen is when the reading arrived, so no earlier than it was taken.
	Seen time.Time
}

// Fence returns a Runner whose scripts the host refuses once the lease has run out.
// The deadline is in the host's own uptime, so a worker needs no lease of its own,
// and a script that was delayed on its way is refused too.
func (l *Lock) Fence(host Runner, clock Clock) Runner { return fenced{l, host, clock} }

type fenced struct {
	lock  *Lock
	host  Runner
	clock Clock
}

func (f fenced) Run(ctx context.Context, script string, stdin io.Reader) ([]byte, error) {
	ends := f.lock.Ends()
	if lapsed(ends) {
		return nil, ErrLockLost
	}
	deadline := f.clock.Uptime + ends.Sub(f.clock.Seen)
	guard := fmt.Sprintf(`read -r now _ </proc/uptime
read -r boot </proc/sys/kernel/random/boot_id
[ "$boot" = %s ] || { echo 'the host has rebooted during this run; run it again' >&2; exit 1; }
[ "${now%%.*}" -lt %d ] || { echo %s >&2; exit 1; }
`, remote.Quote(f.clock.BootID), int64(deadline.Seconds()), remote.Quote(ErrLockLost.Error()))
	return f.host.Run(ctx, guard+script, stdin)
}
