package remote

import (
	"container/list"
	"sync"
)

// maxIdle leaves room for the busy connections under the lowest usual limit on open files, 4,096.
const maxIdle = 1000

// idleHosts bounds the connections that nothing is using, by closing the one that has waited longest.
type idleHosts struct {
	mu    sync.Mutex
	limit int
	queue list.List // of *Host
}

// A usage is a host's standing with idleHosts, whose lock guards it.
type usage struct {
	users int
	place *list.Element
}

// hold keeps the host's connection open until release is called.
func (h *Host) hold() (release func()) {
	idle := &h.dialer.idle
	idle.mu.Lock()
	defer idle.mu.Unlock()
	h.usage.users++
	idle.remove(h)
	return sync.OnceFunc(func() {
		idle.mu.Lock()
		defer idle.mu.Unlock()
		if h.usage.users--; h.usage.users == 0 {
			idle.add(h)
		}
	})
}

func (idle *idleHosts) add(h *Host) {
	h.usage.place = idle.queue.PushBack(h)
	if idle.queue.Len() > idle.limit {
		oldest := idle.queue.Front().Value.(*Host)
		idle.remove(oldest)
		oldest.Close()
	}
}

func (idle *idleHosts) remove(h *Host) {
	if h.usage.place != nil {
		idle.queue.Remove(h.usage.place)
		h.usage.place = nil
	}
}
