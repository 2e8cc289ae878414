//go:build e2e

package e2e

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"
)

// commandLimit ends a command that hangs, while there is still time to clean up.
const commandLimit = 15 * time.Minute

// A command is a program to run. Its env is added to the test's own.
type command struct {
	args       []string
	dir, stdin string
	env        []string
	// limit, if set, replaces commandLimit.
	limit time.Duration
}

// A process is a command that has started. It does not outlive its test.
type process struct {
	cmd            *exec.Cmd
	stdout, stderr buffer
	done           chan struct{}
}

// A result is how a process ended. The code is -1 after a signal.
type result struct {
	command, stdout, stderr string
	code                    int
}

func (c command) start(t *testing.T) *process {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(c.limit, commandLimit))
	p := &process{cmd: exec.CommandContext(ctx, c.args[0], c.args[1:]...), done: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.WaitDelay = c.dir, append(os.Environ(), c.env...), time.Second
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = strings.NewReader(c.stdin), &p.stdout, &p.stderr
	if err := p.cmd.Start(); err != nil {
		cancel()
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // The result has the exit code.
		close(p.done)
	}()
	t.Cleanup(func() {
		cancel()
		<-p.done
	})
	return p
}

func (c command) run(t *testing.T) result {
	t.Helper()
	return c.start(t).wait()
}

func (p *process) String() string {
	return strings.Join(append([]string{filepath.Base(p.cmd.Path)}, p.cmd.Args[1:]...), " ")
}

func (p *process) wait() result {
	<-p.done
	return result{p.String(), p.stdout.String(), p.stderr.String(), p.cmd.ProcessState.ExitCode()}
}

// mustBeRunning fails the test if the process has ended.
func (p *process) mustBeRunning(t *testing.T) {
	t.Helper()
	select {
	case <-p.done:
		r := p.wait()
		t.Fatalf("%s ended too soon, with code %d:\n%s", p, r.code, lastLines(r.stderr))
	default:
	}
}

// stop sends a signal, and waits for the end.
func (p *process) stop(t *testing.T, signal os.Signal) result {
	t.Helper()
	p.mustBeRunning(t)
	check(t, p.cmd.Process.Signal(signal))
	return p.wait()
}

func (r result) err() error {
	if r.code == 0 {
		return nil
	}
	return fmt.Errorf("%s: exit code %d\n%s\n%s", r.command, r.code, lastLines(r.stdout), lastLines(r.stderr))
}

// ok demands success, and returns the trimmed output.
func (r result) ok(t *testing.T) string {
	t.Helper()
	check(t, r.err())
	return strings.TrimSpace(r.stdout)
}

// fails demands exit code 1, and a message with each of the parts.
func (r result) fails(t *testing.T, parts ...string) {
	t.Helper()
	if r.code != 1 {
		t.Fatalf("%s: exit code %d, want 1\n%s", r.command, r.code, lastLines(r.stderr))
	}
	wantText(t, r.stderr, parts...)
}

// A shell runs a script somewhere, and stops it at the first command that fails.
type shell func(t *testing.T, script string) result

// here is the shell of the machine, inside the tests' network namespace.
func here(t *testing.T, script string) result {
	t.Helper()
	return command{args: []string{"sh", "-ec", script}}.run(t)
}

// A buffer can be read while a process writes to it.
type buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *buffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(data)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
