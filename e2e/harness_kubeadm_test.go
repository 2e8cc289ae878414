//go:build e2e

package e2e

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// kubeadmsDNS is the CoreDNS of kubeadm 1.33. The newer one that can be built here gets this tag,
// since `kubeadm upgrade plan` refuses a version that it has not heard of.
const kubeadmsDNS = "1.12.0"

// A kubeadmSite is servers on which real kubeadm makes a cluster, with a registry and a load balancer beside them.
// No upstream registry can be reached, so its programs and images are those of a cluster that Slipway makes first.
type kubeadmSite struct {
	rack
	*cluster
	// vendor is a folder with the programs, and driver the hosts' cgroup driver.
	vendor, registry, driver string
	versions                 map[string]string
}

// newKubeadmSite makes nodes of the named servers. One more, extra, is left empty.
func newKubeadmSite(t *testing.T, names ...string) kubeadmSite {
	r := newRack(t, append(names, "extra")...)
	k := kubeadmSite{rack: r, vendor: t.TempDir()}
	k.cluster = r.cluster(t, "kubernetes: {version: 1.33.4}\npools: {all: {roles: [control-plane, etcd]}}\n"+
		"hosts: {extra: {pool: all, address: ${extra}}}\n")
	k.up(t)
	k.versions = k.healthy(t).Versions
	k.copyPrograms(t, r.servers["extra"])
	k.registry = k.serveImages(t, r.servers["extra"])
	k.slipway(t, "down", "--yes").ok(t)

	k.onEach(t, names, func(s server) string {
		return s.feed(k.vendor+".tar", "mkdir /opt/vendor; tar -xf - -C /opt/vendor; "+
			fmt.Sprintf("echo %s %s >>/etc/hosts; registry=%s driver=%s\n", s.address, s.name, k.registry, k.driver)+
			readFile(t, "testdata/adopt/node.sh"))
	})
	return k
}

// feed returns this machine's command that runs a script on the server, with a file as its input.
func (s server) feed(file, script string) string {
	return fmt.Sprintf("runc --root %s exec --env PATH=/usr/sbin:/usr/bin %s sh -ec %s <%s",
		s.runcRoot, s.name, quote(script), file)
}

// onEach runs a command of this machine for each of the servers at once.
func (r rack) onEach(t *testing.T, names []string, script func(server) string) {
	t.Helper()
	var running []*process
	for _, name := range names {
		running = append(running, command{args: []string{"sh", "-ec", script(r.servers[name])}}.start(t))
	}
	for _, p := range running {
		p.wait().ok(t)
	}
}

func (k *kubeadmSite) copyPrograms(t *testing.T, from server) {
	k.driver = from.sh(t, "sed -n 's/^cgroupDriver: //p' /var/lib/kubelet/config.yaml").ok(t)
	check(t, tarball.WriteToFile(k.vendor+"/busybox.tar", name.MustParseReference("slipway.invalid/busybox:test"),
		busyboxImage(t)))
	const programs = "containerd runc cni-plugins kubelet kubectl etcd pause coredns"
	here(t, from.feed("/dev/null", "tar -cf - -C /opt/slipway "+programs)+
		fmt.Sprintf(` | tar -xf - -C %[1]s; cp -L "$SLIPWAY_TEST_KUBEADM" %[1]s
			tar -cf %[1]s.tar -C %[1]s .`, k.vendor)).ok(t)
	t.Cleanup(func() { _ = os.Remove(k.vendor + ".tar") })
}

// serveImages returns the address of a registry with all that kubeadm pulls, and an image of kubectl.
func (k kubeadmSite) serveImages(t *testing.T, from server) (address string) {
	address = serveHTTP(t, k.thisMachine(), nil, registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	push := func(tag string, image v1.Image) {
		ref, err := name.ParseReference(address+"/"+tag, name.Insecure)
		check(t, err)
		check(t, remote.Write(ref, image))
	}
	// wrap gives a program the shell, and whatever it and further programs of the host load.
	wrap := func(program string, more ...string) v1.Image {
		layer := from.sh(t, fmt.Sprintf(`cd /; set -- $(ls -d /opt/slipway/%s/*/%[1]s %s)
			libraries=$(find "$@" -type f -o -type l | xargs ldd 2>/dev/null |
				sed -n 's|^\t[^/]*\(/[^ ]*\) (.*|\1|p' | sort -u)
			tar -chf - --hard-dereference --transform 's|^opt/.*/|usr/local/bin/|;s|^lib/|usr/lib/|' \
				"$@" $libraries /lib64/ld-linux-x86-64.so.2`,
			program, strings.Join(more, " ")))
		layer.ok(t)
		image, err := mutate.AppendLayers(busyboxImage(t),
			static.NewLayer([]byte(layer.stdout), types.DockerUncompressedLayer))
		check(t, err)
		image, err = mutate.Config(image, v1.Config{Env: []string{"PATH=/usr/local/bin:/usr/sbin:/bin"}})
		check(t, err)
		return image
	}
	for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		push(program+":v1.33.4", wrap(program))
	}
	push("etcd:"+k.versions["etcd"]+"-0", wrap("etcd"))
	push("kubectl:1", wrap("kubectl"))
	push("kube-proxy:v1.33.4", wrap("kube-proxy",
		"/usr/sbin/ip*tables /usr/sbin/ip*tables-save /usr/sbin/ip*tables-restore",
		"/usr/lib/*/xtables /etc/protocols"))
	// kubeadm's health check runs `pause -v` and waits for it to end, which Slipway's own pause never does.
	ends, err := mutate.Config(busyboxImage(t), v1.Config{Entrypoint: []string{"/bin/true"}})
	check(t, err)
	push("pause:3.10.1", ends)
	for component, tag := range map[string]string{"pause": "sandbox", "coredns": "v" + kubeadmsDNS} {
		archives, err := filepath.Glob(filepath.Join(k.vendor, component, "*", "image.tar"))
		check(t, err)
		image, err := tarball.ImageFromPath(archives[0], nil)
		check(t, err)
		push(component+":"+tag, image)
	}
	return address
}

func (k kubeadmSite) thisMachine() string { return k.rack.operator.String() }

// file returns one of testdata/adopt, with the site's own values in it.
func (k kubeadmSite) file(t *testing.T, name string) string {
	return strings.NewReplacer("REGISTRY", k.registry, "DRIVER", k.driver, "ETCD_VERSION", k.versions["etcd"],
		"DNS_VERSION", kubeadmsDNS).Replace(k.fill(readFile(t, "testdata/adopt/"+name)))
}

// install has kubeadm make the cluster, with more of its ClusterConfiguration. kubectl then uses its admin.conf.
func (k kubeadmSite) install(t *testing.T, more string, controlPlane, workers []string) {
	k.balance(t, controlPlane)
	first := k.servers[controlPlane[0]]
	first.sh(t, "printf '%s\n' "+quote(k.file(t, "init.yaml")+k.file(t, more))+" >/root/init.yaml\n"+
		"kubeadm init --config /root/init.yaml --upload-certs").ok(t)
	writeFile(t, k.kubeconfig(), first.sh(t, "cat /etc/kubernetes/admin.conf").ok(t))
	k.apply(t, k.file(t, "network.yaml"))

	join := "kubeadm join " + k.thisMachine() + ":6443 --token abcdef.0123456789abcdef " +
		"--discovery-token-unsafe-skip-ca-verification --skip-phases=preflight"
	k.onEach(t, workers, func(s server) string { return s.feed("/dev/null", join) })
	for _, name := range controlPlane[1:] {
		k.servers[name].sh(t, fmt.Sprintf("%s --control-plane --certificate-key %064d", join, 1)).ok(t)
	}
	k.awaitSystem(t)
}

// awaitSystem waits until every Node, and every pod of kubeadm's and of the pod network, is ready.
func (k kubeadmSite) awaitSystem(t *testing.T) {
	t.Helper()
	eventually(t, 4*time.Minute, "kubeadm's cluster is ready", func() error {
		if err := k.kubectl(t, "wait", "--for=condition=Ready", "nodes", "--all", "--timeout=10s").err(); err != nil {
			return fmt.Errorf("%w\n%s", err, k.kubectl(t, "get", "pods", "-A", "-o", "wide").stdout)
		}
		return k.kubectl(t, "wait", "--for=condition=Ready", "pods", "--all", "-n", "kube-system",
			"--timeout=10s").err()
	})
}

// balance is the site's own load balancer: it takes the servers in turn, and passes over one that refuses.
func (k kubeadmSite) balance(t *testing.T, names []string) {
	listener, err := net.Listen("tcp", k.thisMachine()+":6443")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for turn := 0; ; turn++ {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer func() { _ = client.Close() }()
				for i := range names {
					next := k.servers[names[(turn+i)%len(names)]]
					if server, err := net.Dial("tcp", next.address+":6443"); err == nil {
						end := sync.OnceFunc(func() { _ = server.Close() })
						go func() { _, _ = io.Copy(server, client); end() }()
						_, _ = io.Copy(client, server)
						end()
						return
					}
				}
			}()
		}
	}()
}

// containers returns the ID and the restart count of each container that is not of kubeadm's control plane.
func (k kubeadmSite) containers(t *testing.T) string {
	t.Helper()
	const each = `{range .items[*]}{.metadata.name}` +
		`{range .status.containerStatuses[*]} {.containerID} {.restartCount}{end}{"\n"}{end}`
	return k.kubectl(t, "get", "pods", "-A", "-l", "tier!=control-plane", "-o", "jsonpath="+each).ok(t)
}

// describe runs `slipway adopt`, and makes its result the spec. Only the source of the software is added.
func (k kubeadmSite) describe(t *testing.T, args ...string) result {
	t.Helper()
	described := k.slipway(t, append([]string{"adopt", "--name", "site"}, args...)...)
	k.spec = "source: packages\n" + described.ok(t) + "\n"
	k.configure(t, "")
	t.Logf("the spec is:\n%s\n%s", k.spec, described.stderr)
	return described
}

// edit replaces a part of the spec's file.
func (k kubeadmSite) edit(t *testing.T, old, replacement string) {
	t.Helper()
	text := readFile(t, k.specFile())
	wantText(t, text, old)
	writeFile(t, k.specFile(), strings.Replace(text, old, replacement, 1))
}
