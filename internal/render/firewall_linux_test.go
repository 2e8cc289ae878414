//go:build e2e

package render

import (
	"fmt"
	"strings"
	"testing"
)

// A userFirewall admits SSH and nothing else.
type userFirewall struct {
	name, start string
	// list prints the rules, reload loads the user's again, and flush removes some of ours.
	list, reload, flush string
	// persists is set when our rules outlive a reload without help.
	persists bool
}

const startFirewalld = `cd /usr/share/polkit-1/actions; cp org.fedoraproject.FirewallD1.server.policy* org.fedoraproject.FirewallD1.policy
	mkdir /run/dbus; dbus-daemon --system; firewalld --nofork --nopid --log-target console >/run/firewalld.log 2>&1 &
	echo $! >/run/firewalld.pid
	timeout 60 sh -c 'until firewall-cmd --state 2>/dev/null; do sleep 0.2; done' || { cat /run/firewalld.log; exit 1; }`

func userFirewalls() []userFirewall {
	iptables := func(name, program, rules string) userFirewall {
		load := fmt.Sprintf("printf '*filter\\n%s\\nCOMMIT\\n' | %s-restore", rules, program)
		return userFirewall{name: name, start: load, reload: load, list: program + " -S", flush: program + " -F SLIPWAY-FORWARD"}
	}
	const ssh = `-A INPUT -p tcp --dport 22 -j ACCEPT`
	const nft = `nft 'flush ruleset; table inet mine {
		chain in { type filter hook input priority 0; policy drop; tcp dport 22 accept; }
		chain late { type filter hook input priority 5; tcp dport != 22 reject; }
		chain through { type filter hook forward priority 0; reject; }
	}'`
	return []userFirewall{
		iptables("iptables with a drop policy", "iptables-nft", `:INPUT DROP\n:FORWARD DROP\n`+ssh),
		iptables("legacy iptables with reject rules", "iptables-legacy", ssh+`\n-A INPUT -j REJECT\n-A FORWARD -j REJECT`),
		{name: "nftables", start: nft, reload: nft, list: "nft list ruleset", flush: "nft flush chain inet mine slipway-input"},
		{
			name: "ufw", start: "cp /usr/share/ufw/iptables/*.rules /usr/share/ufw/ufw.conf /etc/ufw; ufw allow 22/tcp; ufw logging off; ufw --force enable",
			list: "iptables -S | sort", reload: "ufw reload", persists: true, flush: "iptables -D INPUT -j SLIPWAY-INPUT",
		},
		{
			name: "firewalld", start: startFirewalld + `
				for mode in "" --permanent; do firewall-cmd $mode --add-rich-rule 'rule family=ipv4 port port=6443 protocol=tcp reject'; done`,
			list:   "firewall-cmd --list-all-zones; firewall-cmd --permanent --list-all-zones",
			reload: "firewall-cmd --reload", persists: true, flush: "firewall-cmd --zone trusted --remove-source 10.244.0.0/16",
		},
	}
}

func TestFirewallsOpenAndClose(t *testing.T) {
	for _, fw := range userFirewalls() {
		t.Run(fw.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.sh(fw.start)
			before := w.sh(fw.list)
			shut := []probe{{strangerAddr, hostAddr, 22, true}, {strangerAddr, hostAddr, 6443, false}, {podAddr, workerAddr, 80, false}}
			open := []probe{
				{strangerAddr, hostAddr, 22, true}, {strangerAddr, hostAddr, 6443, true}, {strangerAddr, hostAddr, 30500, true},
				{masterAddr, hostAddr, 2379, true}, {workerAddr, hostAddr, 2379, false},
				{workerAddr, hostAddr, 10250, true}, {strangerAddr, hostAddr, 10250, false}, {masterAddr, hostAddr, 10257, false},
				{workerAddr, hostAddr, udp + 8472, true}, {strangerAddr, hostAddr, udp + 8472, false},
				{masterAddr, hostAddr, vrrpPort, true}, {workerAddr, hostAddr, vrrpPort, false},
				{podAddr, hostAddr, 80, true}, {podAddr, workerAddr, 80, true}, {farPodAddr, podAddr, 80, true},
				{hostAddr, masterAddr, 2380, true}, {"127.0.0.1", "127.0.0.1", 6444, true},
			}
			w.expect(shut...)
			if !w.facts().Firewall {
				t.Fatal("the firewall was not seen")
			}

			w.install(workerAddr)
			w.sh(runScript + "open; " + runScript + "check")
			w.expect(open...)
			opened := w.sh(fw.list)
			w.sh(runScript + "open")
			same(t, w.sh(fw.list), opened)

			w.sh(fw.flush + "; if " + runScript + "check; then exit 1; fi; " + runScript + "open; " + runScript + "check")
			w.sh(fw.reload)
			if !fw.persists {
				w.sh("if " + runScript + "check; then exit 1; fi; " + runScript + "open")
			}
			w.sh(runScript + "check")
			w.expect(open...)

			w.install(strangerAddr)
			w.withoutGap(probe{masterAddr, hostAddr, 2379, true}, runScript+"open; "+runScript+"check")
			w.expect(probe{strangerAddr, hostAddr, 10250, true}, probe{workerAddr, hostAddr, 10250, false})

			w.sh(runScript + "close; " + runScript + "close")
			same(t, w.sh(fw.list), before)
			w.expect(shut...)
		})
	}
}

// The chains that kube-router, kube-proxy, flannel, portmap and the local provider make, in short.
const clusterRules = `for chain in KUBE-FIREWALL KUBE-ROUTER-FORWARD FLANNEL-FWD CNI-ADMIN; do iptables -N $chain; done
	iptables -A KUBE-FIREWALL -d 127.0.0.0/8 ! -s 127.0.0.0/8 -j DROP; iptables -I INPUT -j KUBE-FIREWALL
	iptables -A KUBE-ROUTER-FORWARD -p tcp --dport 81 -j REJECT; iptables -I FORWARD -j KUBE-ROUTER-FORWARD
	iptables -A FORWARD -j FLANNEL-FWD; iptables -A CNI-ADMIN -j DROP
	for table in kube-proxy slipway-0a1b2c3d; do
		nft "table ip $table { chain forward { type filter hook forward priority 0; ct state invalid drop; }; }"
	done`

func TestOnlyTheUsersRulesMakeAFirewall(t *testing.T) {
	w := newWorld(t)
	w.sh(clusterRules + "\nnft 'table inet filter { chain input { type filter hook input priority 0; }; }'")
	same(t, w.facts().Firewall, false)
	w.install(workerAddr)
	w.sh("iptables -P INPUT DROP; " + runScript + "open; iptables -P INPUT ACCEPT")
	same(t, w.facts().Firewall, false)
}

func TestNetworkPolicyComesFirst(t *testing.T) {
	w := newWorld(t)
	w.install(workerAddr)
	w.sh("iptables -A FORWARD -j REJECT\n" + clusterRules + "\n" + runScript + "open")
	policy := []probe{{farPodAddr, podAddr, 80, true}, {farPodAddr, podAddr, 81, false}}
	w.expect(policy...)

	w.sh("iptables -D FORWARD -j SLIPWAY-FORWARD; iptables -I FORWARD -j SLIPWAY-FORWARD; if " + runScript + "check; then exit 1; fi; " + runScript + "open")
	w.expect(policy...)
	same(t, strings.Count(w.sh("iptables -S FORWARD"), "SLIPWAY"), 1)
}

func TestFirewallUnitUnderSystemd(t *testing.T) {
	m := newMachine(t)
	m.sh(`echo 'flush ruleset; table inet mine { chain in { type filter hook input priority 0; policy drop; tcp dport 22 accept; }; }' >/etc/nftables.conf
		systemctl start nftables`)
	h := firewalledHost(t, workerAddr)
	for _, f := range h.out.Files {
		m.write(f.Path, f.Content)
		m.sh("mkdir -p /var/lib/slipway; echo " + f.Path + " >>/var/lib/slipway/manifest")
	}
	healthy := func() bool {
		u := m.facts().Units["slipway-firewall"]
		same(t, u.Pending, !u.Active)
		return u.Active
	}
	same(t, m.sh("systemd-analyze verify --man=no /etc/systemd/system/slipway-firewall*.service 2>&1"), "")
	m.sh("systemctl daemon-reload; systemctl start slipway-firewall")
	same(t, healthy(), true)

	m.sh("nft -f /etc/nftables.conf")
	same(t, healthy(), false)
	m.sh("systemctl restart slipway-firewall")
	same(t, healthy(), true)

	const mended = "timeout 60 sh -c 'until " + runScript + "check; do sleep 0.2; done'"
	m.sh("systemctl reload nftables; " + mended)
	m.sh("systemctl start slipway-firewall-watch; nft -f /etc/nftables.conf; " + mended)
	same(t, m.sh("systemctl stop slipway-firewall; nft list ruleset | grep -c slipway || true"), "0")
}

func TestStoppedFirewalldIsClosedToo(t *testing.T) {
	w := newWorld(t)
	w.install(workerAddr)
	const list = "firewall-offline-cmd --list-all-zones"
	w.sh(startFirewalld)
	before := w.sh(list)
	w.sh(runScript + `open; kill $(cat /run/firewalld.pid); timeout 60 sh -c 'while firewall-cmd --state; do sleep 0.2; done'`)
	same(t, strings.Contains(w.sh(list), "10.244.0.0/16"), true)
	w.sh(runScript + "close")
	same(t, w.sh(list), before)
}
