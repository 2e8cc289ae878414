package rollout

import (
	"context"
	"net/netip"
	"slices"
	"sync"

	"slipway/internal/host"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/topology"
)

// worthSharing is the size from which a program goes to one host, and from there to the others.
const worthSharing = 256 << 10

// A peerCache knows which hosts have which programs, so that the operator sends each only once.
type peerCache struct {
	hosts []*topology.Host
	// serve has a host offer its programs until the rollout ends.
	serve func(*topology.Host)

	mu    sync.Mutex
	files map[string]*cachedFile
	// load has the address of each host that has been asked to serve, and how many files it is serving.
	load map[netip.Addr]int
	// unreachable are the addresses that some host could not reach.
	unreachable map[netip.Addr]bool
}

type cachedFile struct {
	sources []*topology.Host
	// settled is closed once the first host has the file, or has failed to get it.
	settled chan struct{}
}

func newPeerCache(hosts []*topology.Host, serve func(*topology.Host)) *peerCache {
	return &peerCache{
		hosts: hosts, serve: serve,
		files: map[string]*cachedFile{}, load: map[netip.Addr]int{}, unreachable: map[netip.Addr]bool{},
	}
}

// divide returns the programs that a host gets from the operator, and those that another host has or is about to.
func (c *peerCache) divide(h *topology.Host, programs []plan.Program) (fromOperator, fromPeers []plan.Program) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range programs {
		if p.Size >= worthSharing && h.Is(ports.Sharers()...) && c.hasOrExpects(p) {
			fromPeers = append(fromPeers, p)
		} else {
			fromOperator = append(fromOperator, p)
		}
	}
	return fromOperator, fromPeers
}

// hasOrExpects is false only for the first host that asks for a program which none has. The others wait for that one.
func (c *peerCache) hasOrExpects(p plan.Program) bool {
	if c.files[p.Path] != nil {
		return true
	}
	file := &cachedFile{settled: make(chan struct{})}
	c.files[p.Path] = file
	for _, h := range c.hosts {
		if h.Facts == nil || !h.Is(ports.Sharers()...) {
			continue
		}
		// A file is hashed only when it is in doubt.
		if have := h.Facts.Software[p.Path]; have.Size == p.Size && have.SHA256 == "" {
			file.sources = append(file.sources, h)
		}
	}
	if len(file.sources) == 0 {
		return false
	}
	close(file.settled)
	return true
}

// arrived ends the wait for some programs, and with ok makes the host a source of them.
func (c *peerCache) arrived(h *topology.Host, programs []plan.Program, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range programs {
		file := c.files[p.Path]
		if file == nil || !h.Is(ports.Sharers()...) {
			continue
		}
		if ok {
			file.sources = append(file.sources, h)
		}
		select {
		case <-file.settled:
		default:
			close(file.settled)
		}
	}
}

func (c *peerCache) await(ctx context.Context, p plan.Program) error {
	c.mu.Lock()
	settled := c.files[p.Path].settled
	c.mu.Unlock()
	select {
	case <-settled:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// offers chooses for each program the source that is least busy, and has that serve. A program may have none.
func (c *peerCache) offers(programs []plan.Program) (offers []host.Offer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isUnreachable := func(h *topology.Host) bool { return c.unreachable[h.Internal] }
	byLoad := func(a, b *topology.Host) int { return c.load[a.Internal] - c.load[b.Internal] }
	for _, p := range programs {
		sources := slices.DeleteFunc(slices.Clone(c.files[p.Path].sources), isUnreachable)
		if len(sources) == 0 {
			continue
		}
		source := slices.MinFunc(sources, byLoad)
		if _, serves := c.load[source.Internal]; !serves {
			go c.serve(source)
		}
		c.load[source.Internal]++
		offers = append(offers, host.Offer{Program: p, From: source.Internal})
	}
	return offers
}

// ended notes that some offers have been taken up, and which of their sources could not be reached.
func (c *peerCache) ended(offers []host.Offer, unreachable []netip.Addr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, offer := range offers {
		c.load[offer.From]--
	}
	for _, address := range unreachable {
		c.unreachable[address] = true
	}
}
