//go:build e2e

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// companySSHD listens only on loopback, takes only a certificate, and forwards nothing.
const companySSHD = `echo %s >/etc/ssh/company.pub
printf '%%s\n' 'ListenAddress 127.0.0.1' 'TrustedUserCAKeys /etc/ssh/company.pub' 'AuthorizedKeysFile none' \
	'DisableForwarding yes' 'MaxSessions 4' >/etc/ssh/sshd_config.d/00-company.conf
systemctl restart ssh`

// companyConfig reaches a host by its instance name, as with AWS's session manager.
const companyConfig = `Match host i-* exec "test -e ~/.ssh/site-cert.pub"
	User ops
	IdentityFile ~/.ssh/site
	ProxyCommand sh ~/.ssh/session-manager %h %p
`

// sessionManager stands for a cloud's agent, which connects to sshd from within the host.
const sessionManager = `pid=$(cat "$HOME/$1.pid") && exec nsenter -t "$pid" -n busybox nc 127.0.0.1 "$2"`

func TestCoreCompanyLogins(t *testing.T) {
	r := newRack(t, "master", "worker")
	home := os.Getenv("HOME")
	authority := here(t, `cd "$HOME"; ssh-keygen -q -t ed25519 -N '' -f company
		ssh-keygen -q -s company -I operator -n ops -V +1h .ssh/site.pub; cat company.pub`).ok(t)
	writeFile(t, filepath.Join(home, ".ssh/config"), companyConfig)
	writeFile(t, filepath.Join(home, ".ssh/session-manager"), sessionManager)
	for name, s := range r.servers {
		s.sh(t, fmt.Sprintf(companySSHD, quote(authority))).ok(t)
		writeFile(t, filepath.Join(home, "i-"+name+".pid"), fmt.Sprint(s.state(t).PID))
		if conn, err := net.DialTimeout("tcp", s.address+":22", time.Second); err == nil {
			_ = conn.Close()
			t.Fatalf("%s admits SSH without the script", name)
		}
	}
	before := r.state(t)
	c := r.cluster(t, ownPools+`hosts:
  master: {pool: master, address: i-master}
  worker: {pool: compute, address: i-worker}
`)
	c.spec = strings.Replace(c.spec, "ssh: {user: ops, keyFile: ~/.ssh/site}\n", "", 1)
	c.configure(t, "")

	c.step(t, "the built-in client installs", func(t *testing.T, c *cluster) {
		c.up(t)
		c.wantReady(t, 2)
		c.wantEmptyPlan(t)
		wantText(t, r.servers["master"].sh(t, "journalctl -u ssh -o cat").ok(t), "ED25519-CERT")
	})
	c.step(t, "OpenSSH changes etcd, the API server and a Node", func(t *testing.T, c *cluster) {
		c.configure(t, "ssh: {client: openssh}\n"+
			"settings: {etcd: {flags: {snapshot-count: '5000'}}, apiServer: {flags: {v: '1'}}, kubelet: {maxPods: 99}}")
		wantText(t, c.up(t, "--yes").stderr, "restart etcd", "restart kube-apiserver")
		c.healthyNow(t)
		c.kubectl(t, "wait", "node/worker", "--for=jsonpath={.status.capacity.pods}=99").ok(t)
		wantText(t, c.ssh(t, "worker", "id -un").ok(t), "ops")
	})
	c.step(t, "a script that fails is quoted", func(t *testing.T, c *cluster) {
		c.slipway(t, "status", "--set", "hosts.master.address=i-gone").fails(t, "i-gone.pid: No such file")
	})
	c.step(t, "down", func(t *testing.T, c *cluster) {
		c.slipway(t, "down", "--yes").ok(t)
		r.wantCleaned(t, before)
	})
}
