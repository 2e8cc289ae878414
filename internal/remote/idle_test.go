package remote

import (
	"fmt"
	"io"
	"testing"
)

func TestIdleConnectionsAreBounded(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	d := newDialer(t, Options{})
	d.idle.limit = 2
	hosts := make([]*Host, 8)
	for i := range hosts {
		target := s.target("root")
		target.Name = fmt.Sprint("web-", i)
		hosts[i] = d.Host(target)
	}
	wantOpen := func(want ...int) {
		t.Helper()
		var got []int
		for i, h := range hosts {
			h.link.mu.Lock()
			if h.link.current != nil {
				got = append(got, i)
			}
			h.link.mu.Unlock()
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("connections are open to %v, want %v", got, want)
		}
	}

	tunnel := must(hosts[0].Dial(t.Context(), "tcp", s.hostPort()))
	stdin, feed := io.Pipe()
	ran := make(chan string)
	go func() { ran <- string(must(hosts[1].Run(t.Context(), "cat", stdin))) }()
	must(io.WriteString(feed, "before, "))
	for _, h := range hosts[2:] {
		wantOutput(t, h, "echo hello", "hello\n")
	}
	wantOpen(0, 1, 6, 7)

	must(io.WriteString(feed, "after"))
	check(feed.Close())
	if got := <-ran; got != "before, after" {
		t.Errorf("the busy host's script printed %q", got)
	}
	check(tunnel.Close())
	wantOpen(0, 1)

	together(40, func(i int) { wantOutput(t, hosts[i%len(hosts)], "echo again", "again\n") })
}
