package record

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/internal/layout"
	"slipway/internal/remote"
)

// A folderHost runs the real scripts in a folder, with an uptime and a boot ID that the test sets.
type folderHost struct {
	name, root string
	down       atomic.Bool
}

type folderHosts map[string]*folderHost

func newHosts(t *testing.T, names ...string) folderHosts {
	t.Parallel()
	hosts := folderHosts{}
	for _, name := range names {
		h := &folderHost{name: name, root: t.TempDir()}
		if err := os.Mkdir(h.root+"/run", 0o700); err != nil {
			t.Fatal(err)
		}
		h.set(t, "uptime", "1000.50 0.00")
		h.set(t, "boot_id", "first")
		hosts[name] = h
	}
	return hosts
}

func (h *folderHost) set(t *testing.T, file, line string) {
	t.Helper()
	if err := os.WriteFile(h.root+"/"+file, []byte(line+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (h *folderHost) Run(ctx context.Context, script string, stdin io.Reader) ([]byte, error) {
	if h.down.Load() {
		return nil, &remote.UnreachableError{Host: h.name, Err: errors.New("it is off")}
	}
	cmd := exec.CommandContext(ctx, "sh", "-c", strings.NewReplacer(
		layout.RunDir, h.root+layout.RunDir, layout.StateDir, h.root+layout.StateDir,
		"/proc/uptime", h.root+"/uptime", "/proc/sys/kernel/random/boot_id", h.root+"/boot_id").Replace(script))
	var stderr strings.Builder
	cmd.Stdin, cmd.Stderr = stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w: %s", h.name, err, &stderr)
	}
	return out, nil
}

func (h *folderHost) Lease(ctx context.Context, r LeaseRequest) error { return RunLease(ctx, h, r) }

func (h *folderHost) WriteRecord(ctx context.Context, r *Record) error {
	_, err := h.Run(ctx, WriteScript(layout.Record, r.Encode()), nil)
	return err
}

func (hosts folderHosts) runners() map[string]Leaser {
	runners := map[string]Leaser{}
	for name, h := range hosts {
		runners[name] = h
	}
	return runners
}

func (hosts folderHosts) find(name string) (Writer, bool) { return hosts[name], hosts[name] != nil }
