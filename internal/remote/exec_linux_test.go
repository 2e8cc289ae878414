package remote

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestExec(t *testing.T) {
	t.Parallel()
	h := newDialer(t, Options{}).Host(startServer(t, serverOptions{}).target("asked"))
	var stdout, stderr strings.Builder
	code, err := h.Exec(t.Context(), Command{Line: "id -un; cat >&2; exit 7", Stdin: strings.NewReader("in"), Stdout: &stdout, Stderr: &stderr})
	if code != 7 || err != nil || stdout.String() != "asked\n" || stderr.String() != "in" {
		t.Errorf("got %d, %v, %q, %q", code, err, &stdout, &stderr)
	}

	master := must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	fd := int(master.Fd())
	check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	terminal := must(os.OpenFile(fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(fd, unix.TIOCGPTN))), os.O_RDWR|syscall.O_NOCTTY, 0))
	defer func() { _, _ = terminal.Close(), master.Close() }()
	cooked := func() bool { return must(unix.IoctlGetTermios(fd, unix.TCGETS)).Lflag&unix.ICANON != 0 }
	check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 30, Col: 100}))

	screen, shown := io.Pipe()
	wasRaw := make(chan bool, 1)
	go func() {
		for lines := bufio.NewScanner(screen); lines.Scan(); {
			if strings.HasSuffix(lines.Text(), "30 100") {
				wasRaw <- !cooked()
				check(unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 40, Col: 120}))
				check(syscall.Kill(os.Getpid(), syscall.SIGWINCH))
			}
		}
	}()
	typed := `stty size; for i in $(seq 500); do [ "$(stty size)" = "40 120" ] && exit 5; sleep 0.01; done; exit 1` + "\n"
	must(master.WriteString(typed))
	code, err = h.Exec(t.Context(), Command{Stdin: terminal, Stdout: shown, Terminal: terminal})
	check(shown.Close())
	if code != 5 || err != nil || !<-wasRaw || !cooked() {
		t.Errorf("got %d, %v; restored: %t", code, err, cooked())
	}
}
