package openssh

import (
	"context"
	"io"
	"net"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

// maxMessages is how many of a program's last lines are kept for an error.
const maxMessages = 20

// A Process is a program on the operator's machine that carries a connection: a ProxyCommand, or ssh itself.
// As a net.Conn it is the program's stdin and stdout, and closing it ends the program.
type Process struct {
	net.Conn
	// exited is closed when the program has ended. Only then may messages be read.
	exited   chan struct{}
	messages []string
}

// StartProxy runs a ProxyCommand in the operator's shell, as ssh does.
// show gets each line that it writes to stderr, which may say where to sign in.
func StartProxy(ctx context.Context, command string, show func(line string)) (*Process, error) {
	return start(ctx, show, `exec "${SHELL:-/bin/sh}" -c "exec $1"`, command)
}

// Messages waits for the program to end, and returns the last of what it wrote to stderr.
func (p *Process) Messages() string {
	<-p.exited
	return strings.Join(p.messages, "\n")
}

// keepLast adds a line to messages, and drops the oldest beyond maxMessages.
func keepLast(messages []string, line string) []string {
	return append(messages[max(0, len(messages)+1-maxMessages):], line)
}

// start runs a shell script. show gets each line of stderr.
func start(ctx context.Context, show func(line string), script string, args ...string) (*Process, error) {
	near, far := net.Pipe()
	p := &Process{Conn: near, exited: make(chan struct{})}
	ctx, stop := context.WithCancel(ctx)
	// Ctrl-C goes to every process on the terminal, but Slipway still needs the connection to release its lock.
	cmd := exec.CommandContext(ctx, "/bin/sh", append([]string{"-c", "trap '' INT; " + script, "sh"}, args...)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = time.Second
	cmd.Stdout = far
	cmd.Stderr = &lineWriter{do: func(line string) {
		show(line)
		p.messages = keepLast(p.messages, line)
	}}
	stdin, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(stdin, far)
		_ = stdin.Close()
		stop()
	}()
	go func() {
		_ = cmd.Wait() // Its messages say more than its status.
		close(p.exited)
		_ = far.Close()
	}()
	return p, nil
}

// A lineWriter calls do for each line that is not blank.
type lineWriter struct {
	do      func(string)
	pending string
}

func (w *lineWriter) Write(p []byte) (int, error) {
	lines := strings.Split(w.pending+string(p), "\n")
	w.pending = lines[len(lines)-1]
	for _, line := range lines[:len(lines)-1] {
		if line = strings.TrimSpace(line); line != "" {
			w.do(line)
		}
	}
	return len(p), nil
}
