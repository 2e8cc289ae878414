//go:build e2e

package e2e

import (
	"strings"
	"testing"
)

const ownPools = `pools:
  master: {roles: [control-plane, etcd]}
  compute: {roles: [worker]}
  front: {roles: [lb]}
`

func TestCorePreflight(t *testing.T) {
	r := newRack(t, "master", "used", "twin", "taken", "no-sudo")
	r.servers["master"].sh(t, "ip route add 10.244.7.0/24 via "+r.operator.String()).ok(t)
	r.servers["used"].sh(t, `printf '[Service]\nExecStart=sleep infinity\n' >/etc/systemd/system/kubelet.service
		touch /var/lib/kubelet/config.yaml
		echo 'Port 22
		Port 10250' >/etc/ssh/sshd_config.d/00-ports.conf
		systemctl daemon-reload; systemctl restart ssh`).ok(t)
	r.servers["twin"].sh(t, "hostname USED").ok(t)
	mendTunnels := r.servers["twin"].breakTunnels(t)
	r.servers["taken"].sh(t, `mkdir /var/lib/slipway
		echo '{"format": 1, "uid": "1234", "cluster": "other", "host": "taken"}' >/var/lib/slipway/stamp.json`).ok(t)
	r.servers["no-sudo"].sh(t, "rm /etc/sudoers.d/ops").ok(t)
	before := r.state(t)

	c := r.cluster(t, ownPools+`hosts:
  master: {pool: master, address: "${master}"}
  master-again: {pool: compute, address: "${master}"}
  used: {pool: compute, address: "${used}"}
  twin: {pool: compute, address: "${twin}"}
  taken: {pool: compute, address: "${taken}"}
  no-sudo: {pool: compute, address: "${no-sudo}"}
  absent: {pool: compute, address: "${used}", ssh: {port: 2222}}
`)
	c.step(t, "one report has every problem", func(t *testing.T, c *cluster) {
		c.slipway(t, "up", "--yes").fails(t, "nothing was changed",
			"master and master-again are one machine",
			"master: kubernetes.podCIDR 10.244.0.0/16 overlaps its network 10.244.7.0/24",
			"used: port 10250/tcp, for kubelet, is in use by sshd",
			"used: it already has kubelet", "used: there are files in /var/lib/kubelet",
			"twin and used would both be Node used",
			"twin: sshd forbids forwarding",
			"taken: it belongs to another cluster (other, UID 1234)",
			"no-sudo: ops cannot become root",
			"absent: unreachable")
		r.wantState(t, before)
	})
	c.step(t, "a control-plane host without sudo hides no other problem", func(t *testing.T, c *cluster) {
		moved := []string{"--yes", "--set", "hosts.no-sudo.pool=master", "--set", "hosts.taken.pool=master"}
		c.slipway(t, append([]string{"up"}, moved...)...).fails(t, "no-sudo: ops cannot become root", "used: it already has kubelet")
		c.slipway(t, append([]string{"down"}, moved...)...).fails(t, "no-sudo: ops cannot become root", "nothing was removed")
		r.wantState(t, before)
	})
	c.step(t, "down leaves what is not the cluster's", func(t *testing.T, c *cluster) {
		c.slipway(t, "down", "--yes").fails(t, "taken belongs to another cluster", "were not cleaned")
		r.wantState(t, before)
	})
	c.step(t, "a changed host key stops the run", func(t *testing.T, c *cluster) {
		head, _, _ := strings.Cut(c.spec, "  master-again:")
		c.spec = head + r.fill(`  twin: {pool: compute, address: "${twin}"}`) + "\n"
		c.configure(t, "")
		r.servers["master"].sh(t, "ip route del 10.244.7.0/24").ok(t)
		mendTunnels()
		r.servers["twin"].sh(t, `cd /etc/ssh; rm ssh_host_ed25519_key*
			ssh-keygen -q -t ed25519 -N '' -f ssh_host_ed25519_key; systemctl restart ssh`).ok(t)
		before := r.state(t)
		c.slipway(t, "up", "--yes").fails(t, "nothing was changed", "twin: host key changed", "ssh-keygen -R")
		c.slipway(t, "down", "--yes").fails(t, "nothing was removed", "twin: host key changed")
		r.wantState(t, before)
	})
}
