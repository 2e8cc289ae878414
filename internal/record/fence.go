package record

import (
	"fmt"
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

// A Fence is when a host must stop obeying a run. It is in the host's own uptime, so a worker needs
// no lease of its own, and a change that was delayed on its way is refused too.
type Fence struct {
	BootID string
	Until  time.Duration
}

// Fence returns the lease's end on the clock of one host, or ErrLockLost if that has passed.
func (l *Lock) Fence(clock Clock) (Fence, error) {
	ends := l.Ends()
	if lapsed(ends) {
		return Fence{}, ErrLockLost
	}
	return Fence{BootID: clock.BootID, Until: clock.Uptime + ends.Sub(clock.Seen)}, nil
}

// Script returns the lines that end a script on a host that is past the fence.
func (f Fence) Script() string {
	return fmt.Sprintf(`read -r now _ </proc/uptime
read -r boot </proc/sys/kernel/random/boot_id
[ "$boot" = %s ] || { echo 'the host has rebooted during this run; run it again' >&2; exit 1; }
[ "${now%%.*}" -lt %d ] || { echo %s >&2; exit 1; }
`, remote.Quote(f.BootID), int64(f.Until.Seconds()), remote.Quote(ErrLockLost.Error()))
}
