package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAwait(t *testing.T) {
	t.Parallel()
	key := newKey()
	target := Target{Name: "web-1", Address: "127.0.0.2", Port: freePort("127.0.0.2"), User: "root", KeyFile: key.save(t.TempDir()+"/key", "")}
	d := newDialer(t, Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	err := d.Host(target).Await(ctx)
	if !healable(err) || !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "connection refused") {
		t.Errorf("got %v", err)
	}

	d.pulse = 100 * time.Millisecond
	result := make(chan error, 1)
	go func() { result <- d.Host(target).Await(t.Context()) }()
	s := startServer(t, serverOptions{address: target.Address, port: target.Port, setup: `ln -sf "$1"/keys /etc/test_keys`})
	eventually(t, "a login is refused", func() bool { return s.logged("Failed publickey") > 0 })
	write(s.dir+"/keys", key.public())
	if err := <-result; err != nil {
		t.Fatal(err)
	}

	impostor, keyless := target, target
	impostor.HostKeys, keyless.KeyFile = []string{newKey().public()}, s.dir+"/missing"
	_ = wantError[*HostKeyError](t, d.Host(impostor).Await(t.Context()), "provider vouches")
	_ = wantError[*UnreachableError](t, d.Host(keyless).Await(t.Context()), "/missing")
}

func TestMuteServerTimesOut(t *testing.T) {
	t.Parallel()
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer func() { check(l.Close()) }()
	target := Target{Address: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port, KeyFile: newKey().save(t.TempDir()+"/key", "")}
	err := tryRun(t, newDialer(t, Options{Timeout: 200 * time.Millisecond}).Host(target))
	_ = wantError[*UnreachableError](t, err, "within 200ms")
}

// A trigger is an endless stdin that calls do once the script has read from it.
type trigger struct {
	sent int
	do   func()
}

func (r *trigger) Read(p []byte) (int, error) {
	if r.sent += len(p); r.sent > 8<<20 {
		r.do()
	}
	return len(p), nil
}

func TestDrops(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{})
	for _, route := range []string{"direct", "bastion", "OpenSSH"} {
		t.Run(route, func(t *testing.T) {
			w, target := newWire(t, s), s.target("root")
			if target.OpenSSH = route == "OpenSSH"; route != "bastion" {
				target.Port = w.port
			} else {
				target.Bastion = fmt.Sprintf("127.0.0.1:%d", w.port)
			}
			d := newDialer(t, Options{})
			d.pulse = 100 * time.Millisecond
			h := d.Host(target)
			check(h.Await(t.Context()))
			if route == "bastion" {
				wantOutput(t, h, "sleep 1.6; echo quiet is not dead", "quiet is not dead\n")
			}
			w.cut()
			wantOutput(t, h, "echo again", "again\n")
			h.Close()

			_, err := h.Run(t.Context(), "echo ran >>/run/"+route+"; cat >/dev/null", &trigger{do: w.cut})
			_ = wantError[*UnreachableError](t, err, "web-1", "connection lost")
			wantOutput(t, h, "cat /run/"+route, "ran\n")

			_, err = h.Run(t.Context(), "cat >/dev/null", &trigger{do: func() { w.frozen.Store(true) }})
			_ = wantError[*UnreachableError](t, err, "stopped answering")
			d.Close()
			_ = wantError[*UnreachableError](t, h.Await(t.Context()), "closed by Slipway")
		})
	}
}

func TestMaxSessions(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 2, 10} {
		s := startServer(t, serverOptions{config: fmt.Sprint("MaxSessions ", limit)})
		h := newDialer(t, Options{}).Host(s.target("root"))
		together(25, func(i int) { wantOutput(t, h, fmt.Sprint("sleep 0.01; echo ", i), fmt.Sprintln(i)) })
		if n := s.logged("Accepted publickey"); n != 1 {
			t.Errorf("MaxSessions %d: %d logins", limit, n)
		}
	}
}

func TestBastions(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{config: "MaxStartups 6"})
	outer := startServer(t, serverOptions{})
	inner := startServer(t, serverOptions{user: s.user})
	d := newDialer(t, Options{})
	write(d.opts.Home+"/.ssh/config", fmt.Sprintf("Host gate\nHostName 127.0.0.1\nPort %d\nUser nologin\nIdentityFile %s\n", outer.port, outer.keyFile))
	together(12, func(i int) {
		target := s.target("root")
		target.Name, target.Bastion = fmt.Sprint("web-", i), "gate,"+inner.hostPort()
		wantOutput(t, d.Host(target), "echo in", "in\n")
	})
	if outer.logged("Accepted publickey for nologin") != 1 || inner.logged("Accepted publickey for root") != 1 || s.logged("MaxStartups") != 0 {
		t.Error("the bastions were not shared, or MaxStartups was reached")
	}

	target := s.target("root")
	target.Bastion = "stranger@" + inner.hostPort()
	_ = wantError[*UnreachableError](t, tryRun(t, d.Host(target)), "web-1", "bastion 127.0.0.1", "as stranger")
	target.Bastion, target.Port = "gate", freePort("127.0.0.1")
	_ = wantError[*UnreachableError](t, tryRun(t, d.Host(target)), "from bastion gate", "refused")
}

func TestLowMaxStartups(t *testing.T) {
	t.Parallel()
	s := startServer(t, serverOptions{config: "MaxStartups 2"})
	d := newDialer(t, Options{})
	together(4, func(i int) {
		target := s.target("root")
		target.Name = fmt.Sprint("web-", i)
		wantOutput(t, d.Host(target), "echo in", "in\n")
	})
}

func TestIPv6(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "[::1]:0")
	need(t, err == nil, "IPv6 on loopback")
	check(l.Close())
	s := startServer(t, serverOptions{address: "::1"})
	d, target := newDialer(t, Options{}), s.target("root")
	target.Bastion = "free@" + s.hostPort()
	wantOutput(t, d.Host(target), "echo ${SSH_CLIENT%% *}", "::1\n")
	target.Strict = true
	wantOutput(t, d.Host(target), "echo pinned", "pinned\n")
}

func TestDial(t *testing.T) {
	t.Parallel()
	for _, forwarding := range []string{"yes", "no"} {
		s := startServer(t, serverOptions{config: "AllowTcpForwarding " + forwarding, setup: banners})
		for _, user := range []string{"free", "bash", "tcsh", "fish"} {
			t.Run(user+" with forwarding "+forwarding, func(t *testing.T) {
				target := s.target(user)
				target.OpenSSH = user == "bash"
				testDial(t, newDialer(t, Options{}).Host(target))
			})
		}
	}
}

func testDial(t *testing.T, h *Host) {
	web := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
	web.EnableHTTP2, web.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	web.StartTLS()
	defer web.Close()
	client, address := web.Client(), web.Listener.Addr().String()
	client.Transport.(*http.Transport).DialContext = h.Dial
	body := string(noise(3 << 20))
	response, err := client.Post(web.URL, "", strings.NewReader(body))
	check(err)
	if got := must(io.ReadAll(response.Body)); string(got) != body || response.ProtoMajor != 2 {
		t.Errorf("%d bytes came back over %s", len(got), response.Proto)
	}
	check(response.Body.Close())

	ctx, cancel := context.WithCancel(t.Context())
	conn := must(h.Dial(ctx, "tcp", address))
	cancel() // must not end the connection
	check(conn.SetReadDeadline(time.Now().Add(20 * time.Millisecond)))
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("read past the deadline: %v", err)
	}
	check(conn.Close())

	for _, bad := range []string{fmt.Sprint("127.0.0.1:", freePort("127.0.0.1")), "no port"} {
		if _, err := h.Dial(t.Context(), "tcp", bad); err == nil || healable(err) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
	check(h.CheckDial(t.Context()))
}

func TestALoginIsOverdueOnlyOnceTheOthersStop(t *testing.T) {
	for others, want := range map[int]time.Duration{0: 10 * time.Second, 2: 10 * time.Second, 20: 25 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			d, began := &Dialer{opts: Options{Timeout: defaultTimeout}}, time.Now()
			go func() {
				for range others {
					time.Sleep(time.Second)
					d.lastLogin.Store(new(time.Now()))
				}
			}()
			if overdue := d.overdue(t.Context(), defaultTimeout); !overdue || time.Since(began) != want {
				t.Errorf("beside %d logins, one a second: overdue is %t after %s, want true after %s", others, overdue, time.Since(began), want)
			}
		})
	}
}
