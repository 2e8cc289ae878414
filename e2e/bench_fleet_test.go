//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"strings"
	"testing"
	"time"
)

const (
	fleetSize = 200
	roundTrip = 50 * time.Millisecond
)

// ansible has pipelining, 50 forks, no search for Python, and one connection to the bastion.
func ansible(t *testing.T, addresses, bastion, module string) *process {
	options := "-F /dev/null -i " + siteKey() + " -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
	args := options
	if bastion != "" {
		shared := options + " -o ControlMaster=auto -o ControlPath=" + siteKey() + ".bastion -o ControlPersist=30 ops@" + bastion
		here(t, "ssh "+shared+" true").ok(t)
		args += fmt.Sprintf(" -o 'ProxyCommand=ssh -W %%h:%%p %s'", shared)
	}
	return command{args: []string{"ansible", "all", "-i", strings.ReplaceAll(addresses, " ", ",") + ",", "-u", "ops", "-f", "50", "-T", "60", "-m", module},
		env: []string{"ANSIBLE_SSH_ARGS=" + args, "ANSIBLE_HOST_KEY_CHECKING=false"}}.start(t)
}

func (s samples) fleet(t *testing.T) {
	names := []string{"bastion"}
	for i := range fleetSize {
		names = append(names, fmt.Sprint("host-", i))
	}
	r := newRack(t, names...)
	var addresses []string
	hosts := map[string][]string{}
	for i, name := range names[1:] {
		address, pool := r.servers[name].address, map[bool]string{true: "master", false: "compute"}[i < 3]
		addresses = append(addresses, address)
		hosts["direct"] = append(hosts["direct"], fmt.Sprintf("  %s: {pool: %s, address: %s}\n", name, pool, address))
		for way, delay := range map[string]time.Duration{"relayed": 0, "delayed": roundTrip / 2} {
			hosts[way] = append(hosts[way], fmt.Sprintf("  %s: {pool: %s, address: 127.0.0.1, ssh: {port: %d}}\n", name, pool, relay(t, address+":22", delay)))
		}
	}
	hosts["bastion"] = hosts["direct"]
	// The whole fleet keeps the processors busy, which hides the delay. Three hosts do not.
	hosts["three relayed"], hosts["three delayed"] = hosts["relayed"][:3], hosts["delayed"][:3]
	c, bastion := r.cluster(t, "pools: {master: {roles: [control-plane, etcd]}, compute: {roles: [worker]}}\n"), r.servers["bastion"].address
	// The first round pins the host keys, and does not count.
	for round := range *runs + 1 {
		for _, way := range []string{"direct", "bastion", "relayed", "delayed", "three relayed", "three delayed"} {
			via, args := "", []string{"plan"}
			if c.configure(t, "hosts:\n"+strings.Join(hosts[way], "")); way == "bastion" {
				via, args = bastion, append(args, "--set", "ssh.bastion=ops@"+bastion)
			}
			if round == 0 {
				c.slipway(t, args...).ok(t)
				continue
			}
			s.take(t, "slipway "+way, func() *process { return c.start(t, args...) }, nil)
			if way == "direct" || way == "bastion" {
				s.take(t, "ansible "+way, func() *process { return ansible(t, strings.Join(addresses, " "), via, "setup") }, nil)
			}
		}
	}
}

// relay returns a port that leads to an address, with a delay each way and one round trip for the connection. This kernel need not have netem.
func relay(t *testing.T, address string, delay time.Duration) int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				time.Sleep(2 * delay)
				if far, err := net.Dial("tcp", address); err == nil {
					go carry(near, far, delay)
					carry(far, near, delay)
				}
				_ = near.Close()
			}()
		}
	}()
	return listener.Addr().(*net.TCPAddr).Port
}

func carry(from, to net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, 256)
	go func() {
		defer close(line)
		for buffer := make([]byte, 32<<10); ; {
			n, err := from.Read(buffer)
			if line <- (packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}); err != nil {
				return
			}
		}
	}()
	for p := range line {
		time.Sleep(time.Until(p.due))
		_, _ = to.Write(p.data) // the other direction sees the end
	}
	_ = to.Close()
}
