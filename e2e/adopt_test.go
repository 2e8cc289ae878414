//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"
)

// TestAdoptKubeadm takes over a cluster that real kubeadm made, under traffic, and then runs it as Slipway's own.
func TestAdoptKubeadm(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	controlPlane, workers := []string{"cp1", "cp2", "cp3"}, []string{"w1", "w2"}
	k := newKubeadmSite(t, append(controlPlane, workers...)...)
	k.onEach(t, controlPlane, func(s server) string { return s.feed("/dev/null", k.file(t, "secured.sh")) })
	k.install(t, "secured.yaml", controlPlane, workers)
	k.onEach(t, workers, func(s server) string { return s.feed("/dev/null", "cp /usr/bin/kubectl /usr/local/bin") })
	k.startTraffic(t)
	k.apply(t, k.file(t, "data.yaml"))
	k.kubectl(t, "rollout", "status", "deployment/data", "--timeout=2m").ok(t)
	k.inPod(t, "deployment/data", "echo precious >/data/file").ok(t)
	k.kubectl(t, "create", "secret", "generic", "before", "--from-literal=k=hidden-before").ok(t)
	k.kubectl(t, "label", "node", "w1", "site/rack=r7").ok(t)
	k.kubectl(t, "taint", "node", "w2", "site/old=true:PreferNoSchedule").ok(t)

	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"describe", k.describesItsCluster},
		{"take over", k.takesOverUnderTraffic},
		{"add a worker", k.addsAWorker},
		{"upgrade", k.upgrades},
		{"restore", k.restores},
		{"move to Slipway's key, DNS and network", k.movesToSlipwaysOwn},
	} {
		if !k.step(t, step.name, func(t *testing.T, _ *cluster) { step.run(t) }) {
			return
		}
		wantText(t, k.kubectl(t, "get", "secret", "before", "-o", "yaml").ok(t), encode("hidden-before"))
	}
}

func (k kubeadmSite) describesItsCluster(t *testing.T) {
	login := []string{"--user", "ops", "--key-file", "~/.ssh/site"}
	k.slipway(t, append([]string{"adopt", k.servers["w1"].address}, login...)...).fails(t, "name a control-plane host")

	const stray = "/etc/kubernetes/manifests/etcd.yaml.orig"
	k.servers["w2"].sh(t, "printf 'kind: Pod\nmetadata: {name: etcd}\n' >"+stray).ok(t)
	refused := k.slipway(t, append([]string{"adopt", k.servers["cp2"].address}, login...)...)
	refused.fails(t, "w2: "+stray, "move it out of that folder")
	k.servers["w2"].sh(t, "rm "+stray).ok(t)

	described := k.describe(t, append(login, k.servers["cp2"].address)...)
	wantText(t, described.stdout, "version: 1.33.4", "serviceCIDR: 10.112.0.0/12", "podCIDR: 10.200.0.0/16",
		"publicName: "+k.thisMachine(), "api.site.test", "maxPods: 77", "max_container_log_line_size: 32768",
		"audit-log-path: /var/log/site/api.log", "kind: Policy", "site/rack: r7", "site/old=true:PreferNoSchedule")
	wantText(t, described.stderr, "left alone", "coredns, kube-proxy, site-network")
	wantNoText(t, described.stdout+described.stderr, "PRIVATE KEY", "c2l0ZS1rZXkt")

	k.slipway(t, "up", "--yes").fails(t, "cp1: it already has kubelet", "slipway up --adopt", "nothing was changed")
	k.slipway(t, "up", "--adopt").fails(t, "cp1: take over from kubeadm", "add --yes")
	k.slipway(t, "up", "--adopt", "--yes", "--set", "kubernetes.version=1.34.3").
		fails(t, "an adoption changes no version")
	k.edit(t, "audit-policy-file:", "audit-log-format:")
	k.slipway(t, "up", "--adopt", "--yes").
		fails(t, "settings.apiServer.flags.audit-policy-file now, which the spec lacks")
	k.configure(t, "")
	for name, s := range k.servers {
		if s.has(t, "/var/lib/slipway") || s.sh(t, "ls -A /opt/slipway").ok(t) != "" {
			t.Errorf("%s has files of Slipway's before any run was agreed to", name)
		}
	}
}

func (k kubeadmSite) takesOverUnderTraffic(t *testing.T) {
	const identities = `jsonpath={range .items[*]}{.metadata.uid} {.spec.podCIDR}{"\n"}{end}`
	containers, nodes := k.containers(t), k.kubectl(t, "get", "nodes", "-o", identities).ok(t)
	ca := k.servers["cp1"].sh(t, "cat /etc/kubernetes/pki/ca.crt").ok(t)
	token := k.kubectl(t, "create", "token", "default", "--duration=2h").ok(t)

	k.underTraffic(t, []host{k.servers["w1"].host, k.servers["w2"].host}, func(*writer) {
		began, run := time.Now(), k.start(t, "up", "--adopt", "--yes")
		eventually(t, 8*time.Minute, "cp2 has lost its API server", func() error {
			if run.mustBeRunning(t); k.servers["cp2"].has(t, "/etc/kubernetes/manifests/kube-apiserver.yaml") {
				return errors.New("it has its manifest")
			}
			return nil
		})
		run.stop(t, syscall.SIGKILL)
		k.slipway(t, "status").fails(t)
		k.slipway(t, "up", "--adopt", "--yes").ok(t)
		t.Logf("the adoption took %s", time.Since(began).Round(time.Second))
	})

	// kubectl still uses the admin.conf that kubeadm wrote.
	wantSame(t, "the containers", k.containers(t), containers)
	wantSame(t, "the Nodes", k.kubectl(t, "get", "nodes", "-o", identities).ok(t), nodes)
	wantSame(t, "the CA", k.servers["cp3"].sh(t, "cat /etc/kubernetes/pki/ca.crt").ok(t), ca)
	wantSame(t, "the pod's data", k.inPod(t, "deployment/data", "cat /data/file").ok(t), "precious")
	staticPods := k.kubectl(t, "get", "pods", "-A", "-l", "tier=control-plane", "-o", "name").ok(t)
	wantSame(t, "the static pods", staticPods, "")
	wantText(t, k.kubectl(t, "--kubeconfig", os.DevNull, "--server", "https://"+k.thisMachine()+":6443",
		"--insecure-skip-tls-verify", "--token", token, "auth", "whoami").ok(t),
		"system:serviceaccount:default:default")
	k.healthyNow(t)
	k.wantEmptyPlan(t)

	cp1 := k.servers["cp1"]
	k.kubectl(t, "--server", "https://"+cp1.address+":6443", "create", "secret", "generic", "after",
		"--from-literal=k=hidden-after").ok(t)
	cp1.sh(t, `grep -q '"name":"after"' /var/log/site/api.log`).ok(t)
	cp1.sh(t, "grep -rq secrets/default/after /var/lib/etcd; ! grep -rq hidden-after /var/lib/etcd").ok(t)
	k.edit(t, "protect: true\n", "")
	k.slipway(t, "down", "--yes").fails(t, "is protected")
}

func (k kubeadmSite) addsAWorker(t *testing.T) {
	extra := k.servers["extra"]
	k.slipway(t, "node", "join", extra.address, "--name", "extra", "--yes").ok(t)
	k.wantReady(t, 6)
	extra.sh(t, "grep -q 'maxPods: 77' /var/lib/kubelet/config.yaml").ok(t)
	k.importImage(t, "extra")
	here(t, extra.feed(os.Getenv(kubectlEnv), "cat >/usr/local/bin/kubectl; chmod +x /usr/local/bin/kubectl")).ok(t)
	eventually(t, time.Minute, "a pod on the new worker reaches the app by name", func() error {
		return k.kubectl(t, "run", "visitor", "--rm", "-i", "--restart=Never", "--image=slipway.invalid/busybox:test",
			`--overrides={"spec": {"nodeName": "extra"}}`,
			"--", "timeout", "5", "wget", "-qO-", "http://app/name").err()
	})
	k.slipway(t, "adopt", "--undo", "--yes").fails(t, "extra has come since the adoption")
}

func (k kubeadmSite) upgrades(t *testing.T) {
	k.edit(t, "version: 1.33.4", "version: "+prebuilt)
	k.slipway(t, "up", "--yes").ok(t)
	for _, h := range k.healthy(t).Hosts {
		wantSame(t, "the version of "+h.Name, h.Version, "v"+prebuilt)
	}
	k.wantEmptyPlan(t)
	k.slipway(t, "adopt", "--undo", "--yes").fails(t, "it stays Slipway's")
}

func (k kubeadmSite) restores(t *testing.T) {
	k.slipway(t, "backup", "saved").ok(t)
	k.kubectl(t, "delete", "secret", "before").ok(t)
	k.slipway(t, "restore", "saved", "--yes", "--set", "protect=false").ok(t)
	k.healthy(t)
	k.wantApp(t)
}

func (k kubeadmSite) movesToSlipwaysOwn(t *testing.T) {
	k.slipway(t, "certs", "rotate-encryption-key", "--yes").ok(t)
	k.servers["cp1"].sh(t, "! grep -Eq 'aescbc|identity' /etc/kubernetes/encryption.yaml").ok(t)

	k.kubectl(t, "delete", "-n", "kube-system", "daemonset/site-network", "daemonset/kube-proxy",
		"--cascade=foreground").ok(t)
	for _, s := range k.servers {
		s.sh(t, `rm /etc/cni/net.d/20-site.conflist; ip link del site0 || true
			ip route | grep '^10\.200\..* via ' | while read -r route; do ip route del $route; done`).ok(t)
	}
	k.edit(t, "  podNetwork: none\n  kubeProxy: false\n", "")
	k.slipway(t, "up").fails(t, "Slipway's takes the place of yours", "add --yes")
	k.slipway(t, "up", "--yes").ok(t)
	k.kubectl(t, "delete", "pods", "--all", "-A", "--wait=false").ok(t)
	k.edit(t, "  coreDNS: false\n", "")
	k.slipway(t, "up", "--yes").ok(t)
	k.wantApp(t)
	k.wantEmptyPlan(t)
}

func (k kubeadmSite) wantApp(t *testing.T) {
	t.Helper()
	eventually(t, 2*time.Minute, "a pod reaches the app by name", func() error {
		return k.inPod(t, "deployment/client", "timeout 5 wget -qO- http://app/name | grep ^app-").err()
	})
}

// TestAdoptKubespray has etcd on the hosts. A bad setting costs one host a takeover, and the whole is undone.
func TestAdoptKubespray(t *testing.T) {
	nodes := []string{"node1", "node2", "node3"}
	k := newKubeadmSite(t, nodes...)
	k.layOutAsKubespray(t, nodes)
	k.install(t, "kubespray.yaml", nodes[:2], nodes[2:])
	staticPod := quote(k.file(t, "static-pod.yaml"))
	k.servers["node3"].sh(t, "printf %s "+staticPod+" >/etc/kubernetes/manifests/helper.yml").ok(t)
	eventually(t, time.Minute, "the static pod runs", func() error {
		return k.kubectl(t, "wait", "--for=condition=Ready", "-n", "kube-system", "pod/helper-node3").err()
	})
	k.kubectl(t, "create", "secret", "generic", "before", "--from-literal=k=value").ok(t)
	containers, files := k.containers(t), k.installersFiles(t, nodes)

	writeFile(t, k.dir+"/inventory.ini", k.fill("node1 ansible_host=${node1}\nnode2 ansible_host=${node2}\n"+
		"[all:vars]\nansible_user=ops\nansible_ssh_private_key_file=~/.ssh/site\n"+
		"[kube_control_plane]\nnode1\nnode2\n[etcd]\nnode1\n[kube_node]\nnode2\n"))
	described := k.describe(t, "node2", "-i", "inventory.ini")
	wantText(t, described.stdout, `election-timeout: "5000"`, "/etc/kubernetes/manifests/helper.yml", "worker-etcd")

	k.slipway(t, "up", "--adopt", "--yes", "--set", "settings.apiServer.flags.no-such-flag=1").
		fails(t, "node1: take over from kubeadm", "no-such-flag", "it has kubeadm's files and static pods back")
	wantSame(t, "the installer's files after a failure", k.installersFiles(t, nodes), files)
	k.awaitSystem(t)

	k.slipway(t, "up", "--yes").ok(t)
	k.healthyNow(t)
	k.wantEmptyPlan(t)
	k.kubectl(t, "create", "secret", "generic", "meanwhile", "--from-literal=k=value").ok(t)
	k.apply(t, k.file(t, "data.yaml"))
	k.kubectl(t, "rollout", "status", "deployment/data", "--timeout=2m").ok(t)
	k.inPod(t, "deployment/data", "echo precious >/data/file").ok(t)

	k.slipway(t, "adopt", "--undo", "--yes").ok(t)
	k.awaitSystem(t)
	wantSame(t, "the installer's files", k.installersFiles(t, nodes), files)
	wantText(t, k.containers(t), strings.Split(containers, "\n")...)
	wantSame(t, "the data of a pod from meanwhile", k.inPod(t, "deployment/data", "cat /data/file").ok(t), "precious")
	k.kubectl(t, "get", "secret", "before", "meanwhile").ok(t)
	wantNoText(t, k.kubectl(t, "get", "clusterrolebindings", "-o", "name").ok(t), "slipway")
	for _, name := range nodes {
		k.servers[name].sh(t, "test ! -e /var/lib/slipway").ok(t)
	}
	wantText(t, k.servers["node1"].sh(t, "kubeadm upgrade plan v"+prebuilt).ok(t), "kubeadm upgrade apply v"+prebuilt)
}

func (k kubeadmSite) layOutAsKubespray(t *testing.T, nodes []string) {
	certs, hosts, members := t.TempDir(), "", ""
	for i, name := range nodes {
		hosts += " " + name + "=" + k.servers[name].address
		members += fmt.Sprintf(",etcd%d=https://%s:2380", i+1, k.servers[name].address)
	}
	here(t, "cd "+certs+"; set --"+hosts+"\n"+k.file(t, "kubespray-ca.sh")+"\ntar -cf all.tar *.pem").ok(t)
	k.onEach(t, nodes, func(s server) string {
		// Only a host that is no control-plane host keeps the key of etcd's CA.
		return s.feed(certs+"/all.tar", fmt.Sprintf(`mkdir -p /etc/ssl/etcd/ssl; tar -xf - -C /etc/ssl/etcd/ssl
			[ %s = node3 ] || rm /etc/ssl/etcd/ssl/ca-key.pem
			address=%s member=etcd%s members=%s
			%s`, s.name, s.address, strings.TrimPrefix(s.name, "node"), members[1:], k.file(t, "kubespray.sh")))
	})
}

// installersFiles returns a checksum of each file that kubeadm's components read, and of each enabled unit.
func (k kubeadmSite) installersFiles(t *testing.T, names []string) (all string) {
	for _, name := range names {
		listed := k.servers[name].sh(t, `find /etc/kubernetes /etc/containerd /etc/systemd/system \
			/etc/hosts /var/lib/kubelet/config.yaml \
			\( -type f -exec cksum {} + \) -o \( -type l -printf '%p %l\n' \) | sort`)
		all += name + ":\n" + listed.ok(t) + "\n"
	}
	return all
}

func wantSame(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s changed from\n%s\nto\n%s", what, want, got)
	}
}
