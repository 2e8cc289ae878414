package host

import (
	"context"
	_ "embed"
	"io"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/ports"
)

//go:embed share.sh
var shareFunctions string

// An Offer is a program that another host serves.
type Offer struct {
	plan.Program
	From netip.Addr
}

// Fetched is what came of some offers.
type Fetched struct {
	// Paths are those of the programs that arrived whole.
	Paths []string
	// Unreachable are the hosts that could not be reached.
	Unreachable []netip.Addr
}

func sharing(suffix string) *script {
	s := new(script)
	s.set(map[string]string{
		"software": layout.SoftwareDir, "software_time": strconv.Itoa(layout.SoftwareTime),
		"suffix": suffix, "port": strconv.Itoa(ports.Share),
	})
	s.raw(shareFunctions)
	return s
}

func (w *writer) Serve(ctx context.Context, address netip.Addr, suffix string) {
	// It serves until its input ends, which a lost connection brings about too.
	input, end := io.Pipe()
	context.AfterFunc(ctx, func() { _ = end.Close() })
	s := sharing(suffix)
	s.run("serve", netip.AddrPortFrom(address, ports.Share).String())
	_, _ = w.output(context.WithoutCancel(ctx), "serve programs", s.String(), input) // A host that fetches notices.
}

func (w *writer) Fetch(ctx context.Context, offers []Offer, suffix string) (fetched Fetched, err error) {
	s := sharing(suffix)
	for _, o := range offers {
		s.run("fetch", o.From.String(), o.Path, o.SHA256)
	}
	out, err := w.output(ctx, "fetch programs", s.String(), nil)
	lines := strings.Split(string(out), "\n")
	for _, o := range offers {
		if slices.Contains(lines, "got "+o.Path) {
			fetched.Paths = append(fetched.Paths, o.Path)
		}
		if slices.Contains(lines, "shut "+o.From.String()) {
			fetched.Unreachable = append(fetched.Unreachable, o.From)
		}
	}
	return fetched, err
}
