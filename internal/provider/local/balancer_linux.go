package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/progress"
	"slipway/internal/provider"
)

// balancerName is one that no machine can have.
const balancerName = "_balancer"

// Members are added through the socket and never by a reload, after which the old process would keep its
// sessions but stop its checks, and so never drop those of a member that froze.
const balancerConfig = `global
	user haproxy
	group haproxy
	nbthread 1
	fd-hard-limit 20000
	stats socket /run/balancer/socket mode 600 level admin

listen api
	bind :%d
	mode tcp
	balance roundrobin
	retries 3
	option redispatch 1
	option httpchk GET %s
	http-check expect status 200
	timeout connect 1s
	timeout check 2s
	timeout client 24h
	timeout server 24h
	timeout client-fin 30s
	timeout server-fin 30s
`

const memberOptions = "check check-ssl verify none inter 1s fastinter 250ms downinter 200ms rise 1 fall 3 on-marked-down shutdown-sessions"

var validCheckPath = regexp.MustCompile(`^/[\w./?&=-]*$`)

func checkBalancer(b provider.Balancer) error {
	none := b.Port == 0 && b.CheckPath == "" && len(b.Members) == 0
	if !none && (b.Port < 1 || b.Port > 65535 || !validCheckPath.MatchString(b.CheckPath)) {
		return fmt.Errorf("a balancer needs a port and a plain path to check, not %d and %q", b.Port, b.CheckPath)
	}
	return nil
}

func (c *cluster) balancer() container {
	return container{cluster: c, name: balancerName, dir: c.path(balancerName), address: c.endpoint()}
}

// serving returns what the balancer was last told, or zero if it is not running.
func (c *cluster) serving() provider.Balancer {
	var b provider.Balancer
	if ct := c.balancer(); ct.pid() == 0 || readJSON(ct.runPath("serving.json"), &b) != nil {
		return provider.Balancer{}
	}
	return b
}

func (c *cluster) applyBalancer(ctx context.Context, want provider.Balancer, report progress.Reporter) error {
	ct, have := c.balancer(), c.serving()
	if want.Port == 0 {
		if err := ct.stop(ctx); err != nil {
			return err
		}
		return discard(ct.dir)
	}
	running := have.Port == want.Port && have.CheckPath == want.CheckPath
	if running && slices.Equal(have.Members, want.Members) {
		return nil
	}
	return progress.Do(report, "balancer", "serve "+c.endpoint().String(), func(progress.Task) error {
		var err error
		if running {
			// Until the change is whole it claims no members, so that any next Apply sets them again.
			have.Members = nil
			err = writeJSON(ct.runPath("serving.json"), have)
		} else {
			err = c.startBalancer(ctx, want)
		}
		if err == nil {
			err = c.setMembers(ctx, want)
		}
		if err != nil {
			return fmt.Errorf("set up the balancer: %w", err)
		}
		return writeJSON(ct.runPath("serving.json"), want)
	})
}

func (c *cluster) startBalancer(ctx context.Context, want provider.Balancer) error {
	ct := c.balancer()
	if err := errors.Join(makeDir(ct.dir, 0o700),
		os.WriteFile(ct.path("haproxy.cfg"), fmt.Appendf(nil, balancerConfig, want.Port, want.CheckPath), 0o600)); err != nil {
		return err
	}
	config := ct.config("balancer", []string{"CAP_NET_BIND_SERVICE", "CAP_SETUID", "CAP_SETGID"}, "haproxy", "-db", "-q", "-f", "/run/haproxy.cfg")
	config.Mounts = append(config.Mounts, bind(ct.path("haproxy.cfg"), "/run/haproxy.cfg"), bind(ct.runPath(), "/run/balancer"))
	if err := ct.start(ctx, config); err != nil {
		return err
	}
	err := poll(ctx, 30*time.Second, func() error {
		_, err := c.askBalancer(ctx, "show version")
		return err
	})
	if err != nil {
		return ct.withConsole(err)
	}
	return nil
}

// setMembers adds what is wanted and drains the rest, which keep their sessions for as long as they are healthy.
func (c *cluster) setMembers(ctx context.Context, want provider.Balancer) error {
	table, err := c.askBalancer(ctx, "show servers conn api")
	if err != nil {
		return err
	}
	known := slices.DeleteFunc(strings.Fields(table), func(field string) bool { return !strings.HasPrefix(field, "api/") })
	var wanted, commands []string
	for _, name := range want.Members {
		m, _ := c.machine(name)
		server := "api/" + m.Address.String()
		wanted = append(wanted, server)
		if !slices.Contains(known, server) {
			commands = append(commands, fmt.Sprintf("add server %s %s:%d %s", server, m.Address, want.Port, memberOptions))
		}
		commands = append(commands, "enable health "+server, "set server "+server+" state ready")
	}
	for _, server := range known {
		if !slices.Contains(wanted, server) {
			commands = append(commands, "set server "+server+" state drain")
		}
	}
	for _, command := range commands {
		answer, err := c.askBalancer(ctx, command)
		if err != nil {
			return err
		}
		if answer != "" && answer != "New server registered." {
			return fmt.Errorf("HAProxy refused %q: %s", command, answer)
		}
	}
	return nil
}

func (c *cluster) askBalancer(ctx context.Context, command string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", c.balancer().runPath("socket"))
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	if _, err := io.WriteString(conn, command+"\n"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	return strings.TrimSpace(string(answer)), err
}
