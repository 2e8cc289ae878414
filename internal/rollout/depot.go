package rollout

import (
	"context"
	_ "embed"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/progress"
	"slipway/internal/topology"
)

// worthSharing is the size from which a program goes to one host, and from there to the others.
const worthSharing = 256 << 10

//go:embed share.sh
var shareFunctions string

// A depot knows which hosts have which programs, so that the operator sends each only once.
type depot struct {
	mu     sync.Mutex
	stocks map[string]*stock
	// lenders has each host that has been asked to serve, and how many files it is serving.
	lenders map[*topology.Host]int
	// shut are those that a host could not reach.
	shut map[*topology.Host]bool
	// serving ends with the rollout.
	serving context.Context
}

type stock struct {
	holders []*topology.Host
	// arrived is closed once the first holder has it, or has failed to get it.
	arrived chan struct{}
}

// divide returns the programs that the host gets from the operator, and those that another host has or is about to.
func (r *Rollout) divide(h *topology.Host, programs []plan.Program) (sent, borrowed []plan.Program) {
	r.depot.mu.Lock()
	defer r.depot.mu.Unlock()
	for _, p := range programs {
		if p.Size < worthSharing || !h.Is(ports.Sharers()...) {
			sent = append(sent, p)
			continue
		}
		if r.depot.stocks[p.Path] == nil {
			s := &stock{arrived: make(chan struct{}), holders: slices.DeleteFunc(slices.Clone(r.Topology.Hosts), func(other *topology.Host) bool {
				return other.Facts == nil || !other.Is(ports.Sharers()...) || other.Facts.Software[p.Path].Size != p.Size || other.Facts.Software[p.Path].SHA256 != ""
			})}
			if r.depot.stocks[p.Path] = s; len(s.holders) == 0 {
				sent = append(sent, p)
				continue
			}
			close(s.arrived)
		}
		borrowed = append(borrowed, p)
	}
	return sent, borrowed
}

// arrived ends the wait for the programs, and with ok makes the host one that has them.
func (d *depot) arrived(h *topology.Host, programs []plan.Program, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range programs {
		s := d.stocks[p.Path]
		if s == nil || !h.Is(ports.Sharers()...) {
			continue
		}
		if ok {
			s.holders = append(s.holders, h)
		}
		select {
		case <-s.arrived:
		default:
			close(s.arrived)
		}
	}
}

// lender chooses the holder that is least busy, and has it serve. It returns nil if there is none.
func (r *Rollout) lender(p plan.Program) *topology.Host {
	d := &r.depot
	d.mu.Lock()
	defer d.mu.Unlock()
	holders := slices.DeleteFunc(slices.Clone(d.stocks[p.Path].holders), func(h *topology.Host) bool { return d.shut[h] })
	if len(holders) == 0 {
		return nil
	}
	h := slices.MinFunc(holders, func(a, b *topology.Host) int { return d.lenders[a] - d.lenders[b] })
	if _, serves := d.lenders[h]; !serves {
		go func() {
			// It serves until its input ends, which a lost connection brings about too.
			input, end := io.Pipe()
			context.AfterFunc(d.serving, func() { _ = end.Close() })
			_, _ = r.Hosts[h.Name].Run(context.WithoutCancel(d.serving), r.shareScript()+"serve "+netip.AddrPortFrom(h.Internal, ports.Share).String(), input) // a borrower notices
		}()
	}
	d.lenders[h]++
	return h
}

func (r *Rollout) shareScript() string {
	return fmt.Sprintf("software=%s suffix=%s port=%d software_time=%d\n%s", layout.SoftwareDir, r.suffix, ports.Share, layout.SoftwareTime, shareFunctions)
}

// borrow has the host fetch programs from others, and returns those that it could not.
func (r *Rollout) borrow(ctx context.Context, h *topology.Host, programs []plan.Program, task progress.Task) (missed []plan.Program, err error) {
	for _, p := range programs {
		task.Update("waiting until another host has " + p.Ref.Component)
		r.depot.mu.Lock()
		arrived := r.depot.stocks[p.Path].arrived
		r.depot.mu.Unlock()
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
	if err := r.transfers.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.transfers.Release(1)
	task.Update("fetching from other hosts")
	s, from := new(script), make([]*topology.Host, len(programs))
	s.raw(r.shareScript())
	for i, p := range programs {
		if from[i] = r.lender(p); from[i] != nil {
			s.run("fetch", from[i].Internal.String(), p.Path, p.SHA256)
		}
	}
	out, err := r.shell(h).Run(ctx, s.String(), nil)
	var got []plan.Program
	r.depot.mu.Lock()
	for i, p := range programs {
		if strings.Contains(string(out), "got "+p.Path+"\n") {
			got = append(got, p)
		} else {
			missed = append(missed, p)
		}
		if lender := from[i]; lender != nil {
			r.depot.lenders[lender]--
			r.depot.shut[lender] = r.depot.shut[lender] || strings.Contains(string(out), "shut "+lender.Internal.String()+"\n")
		}
	}
	r.depot.mu.Unlock()
	r.depot.arrived(h, got, true)
	return missed, err
}
