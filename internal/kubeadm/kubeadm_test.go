package kubeadm_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/facts"
	"slipway/internal/fixture"
	"slipway/internal/kubeadm"
	"slipway/internal/preflight"
	"slipway/internal/spec"
)

const (
	apiServer     = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	controllers   = "/etc/kubernetes/manifests/kube-controller-manager.yaml"
	etcd          = "/etc/kubernetes/manifests/etcd.yaml"
	kubeletConfig = "/var/lib/kubelet/config.yaml"
)

// A site is a survey that a test changes.
type site struct {
	*kubeadm.Survey
	t *testing.T
}

func newSite(t *testing.T) site {
	return site{fixture.Kubeadm(t, "master-1", "master-2", "master-3", "compute-1", "compute-2"), t}
}

// on returns the hosts whose names begin so.
func (s site) on(prefix string) []kubeadm.Host {
	return slices.DeleteFunc(slices.Clone(s.Hosts), func(h kubeadm.Host) bool {
		return !strings.HasPrefix(h.Name, prefix)
	})
}

func (s site) edit(prefix, path, old, replacement string) {
	s.t.Helper()
	for _, h := range s.on(prefix) {
		f := h.Files[path]
		if !bytes.Contains(f.Content, []byte(old)) {
			s.t.Fatalf("%s on %s has no %q", path, h.Name, old)
		}
		f.Content = bytes.Replace(f.Content, []byte(old), []byte(replacement), 1)
		h.Files[path] = f
	}
}

func (s site) write(prefix, path, content string) {
	for _, h := range s.on(prefix) {
		h.Files[path] = facts.File{Content: []byte(content), Mode: 0o644}
	}
}

func (s site) addFlags(prefix, manifest string, flags ...string) {
	s.t.Helper()
	s.edit(prefix, manifest, "\n    image:", "\n    - "+strings.Join(flags, "\n    - ")+"\n    image:")
}

// mount gives the API servers the host's /etc/site at /mounted.
func (s site) mount() {
	s.edit("master", apiServer, "    volumeMounts:\n", "    volumeMounts:\n    - {name: site, mountPath: /mounted}\n")
	s.edit("master", apiServer, "  volumes:\n", "  volumes:\n  - {name: site, hostPath: {path: /etc/site}}\n")
}

func (s site) editContainerd(prefix, old, replacement string) {
	for _, h := range s.on(prefix) {
		h.ContainerdConfig = bytes.Replace(h.ContainerdConfig, []byte(old), []byte(replacement), 1)
	}
}

// spec demands that nothing stands in the way, and that the result is valid and gives every host all that it has.
func (s site) spec() (text string, cfg *spec.Config, found *kubeadm.Cluster) {
	s.t.Helper()
	found = kubeadm.Read(*s.Survey)
	printed, err := found.Spec(kubeadm.Logins{Cluster: "site"})
	if err != nil || len(found.Obstacles) > 0 {
		s.t.Fatalf("%v; the obstacles are %q", err, found.Obstacles)
	}
	if cfg, err = spec.Load([]spec.Input{{Name: "/site/cluster.yaml", Data: printed}}, nil); err == nil {
		_, err = preflight.Offline(cfg)
	}
	if err != nil {
		s.t.Fatalf("%v in:\n%s", err, printed)
	}
	for _, m := range found.Members {
		h, _ := cfg.Host(m.Name, "", "")
		if lacking, changed := m.Settings.Compare(h.Settings); len(lacking)+len(changed) > 0 {
			s.t.Errorf("%s lacks %q, and has other values for %q, in:\n%s", m.Name, lacking, changed, printed)
		}
	}
	return string(printed), cfg, found
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if absent, isNegated := strings.CutPrefix(part, "!"); strings.Contains(text, absent) == isNegated {
			t.Errorf("%q does not hold of:\n%s", part, text)
		}
	}
}

func TestKubeadmsDefaultsMakeAShortSpec(t *testing.T) {
	s := newSite(t)
	s.Hosts = slices.Delete(s.Hosts, 1, 3)
	s.EtcdMembers = s.EtcdMembers[:1]
	delete(s.Nodes, "master-2")
	delete(s.Nodes, "master-3")
	const want = `apiVersion: slipway/v1
kind: Cluster
name: site
provider: {ssh: {}}
protect: true
kubernetes:
  version: 1.34.3
  podNetwork: none
  kubeProxy: false
  coreDNS: false
  podCIDR: 10.200.0.0/16
  nodePrefix: 24
  serviceCIDR: 10.96.0.0/12
  dnsDomain: cluster.local
api:
  port: 6443
  publicName: api.example.com
  extraNames:
    - old.example.com
settings:
  apiServer:
    flags:
      authentication-config: []
      enable-bootstrap-token-auth: "true"
  controllerManager:
    flags:
      controllers: '*,bootstrapsigner,tokencleaner'
      terminated-pod-gc-threshold: "12500"
  etcd:
    flags:
      feature-gates: InitialCorruptCheck=true
      snapshot-count: "10000"
pools:
  control-plane:
    roles: [control-plane, etcd]
  worker:
    roles: [worker]
hosts:
  compute-1:
    pool: worker
    address: 198.18.0.4
    nodeName: compute-1
  compute-2:
    pool: worker
    address: 198.18.0.5
    nodeName: compute-2
  master-1:
    pool: control-plane
    address: 198.18.0.1
    nodeName: master-1
`
	got, _, found := s.spec()
	if got != want {
		t.Errorf("the spec is:\n%s", got)
	}
	const versions = "map[containerd:2.0.5 etcd:3.5.21 kube-apiserver:1.34.3 kubelet:1.34.3]"
	if got := fmt.Sprint(found.Versions); got != versions {
		t.Errorf("the versions are %s", got)
	}
}

func TestWhatASiteHasChangedIsCarried(t *testing.T) {
	const encryption = "resources:\n- resources: [%s]\n  providers: [{aescbc: {keys: [{name: k, secret: aGlkZGVu}]}}]\n"
	for name, test := range map[string]struct {
		change func(site)
		want   []string
	}{
		"files behind a mount, and those that they name": {func(s site) {
			s.mount()
			s.addFlags("master", apiServer, "--admission-control-config-file", "/mounted/a.yaml",
				"--audit-log-path=/mounted/log")
			s.write("master", "/etc/site/a.yaml",
				"kind: AdmissionConfiguration\nplugins: [{path: b.yaml}, {path: /mounted/c}]")
			s.write("master", "/etc/site/b.yaml", "kind: PodSecurityConfiguration")
			s.write("master", "/etc/site/c", "kind: Config\nusers: [{user: {token: hidden}}]")
			s.write("master", "/etc/site/log", "hidden")
		}, []string{
			"/mounted/b.yaml:", "kind: PodSecurityConfiguration", "fromFile: files/master-1/mounted/c",
			"!master-2/mounted",
			"audit-log-path: /etc/site/log", "!hidden", "master-1: /etc/site/c may hold a secret",
		}},
		"keys for Secrets go into the record": {func(s site) {
			s.mount()
			s.addFlags("master", apiServer, "--encryption-provider-config=/mounted/e.yaml")
			s.write("master", "/etc/site/e.yaml", fmt.Sprintf(encryption, "secrets"))
		}, []string{"!encryption-provider-config", "!aGlkZGVu", "!unencrypted"}},
		"keys for more stay a file": {func(s site) {
			s.mount()
			s.addFlags("master", apiServer, "--encryption-provider-config=/mounted/e.yaml")
			s.write("master", "/etc/site/e.yaml", fmt.Sprintf(encryption, "secrets, configmaps"))
		}, []string{"encryption-provider-config: /mounted/e.yaml", "fromFile:", "!aGlkZGVu", "no backup holds it"}},
		"issuers, OIDC and structured authorization": {func(s site) {
			s.addFlags("master", apiServer, "--service-account-issuer=https://old.example.com", "--oidc-client-id=x",
				"--oidc-ca-file=/etc/kubernetes/pki/ca.crt")
			s.edit("master", apiServer, "authorization-mode=Node,RBAC",
				"authorization-config=/etc/kubernetes/pki/z.yaml")
			s.write("master", "/etc/kubernetes/pki/z.yaml", "kind: AuthorizationConfiguration")
		}, []string{"- https://old.example.com", "oidc-client-id: x", "authorization-mode: []", "!/pki/ca.crt:"}},
		"a closed API": {func(s site) { s.addFlags("master", apiServer, "--anonymous-auth=False") },
			[]string{"!authentication-config", "!anonymous-auth", "health checks without credentials"}},
		"metrics of etcd": {func(s site) {
			s.edit("master", etcd, "urls=http://127.0.0.1:2381", "urls=http://0.0.0.0:2381")
		},
			[]string{"listen-metrics-urls: http://0.0.0.0:2381\n"}},
		"a proxy": {func(s site) {
			s.edit("master", apiServer, "    image:",
				"    env: [{name: https_proxy, value: 'http://p:1/%41'}]\n    image:")
		}, []string{"kube-apiserver.service.d/adopted.conf", `Environment="https_proxy=http://p:1/%%41"`}},
		"a runtime on one node": {func(s site) {
			const table = "[plugins.'io.containerd.cri.v1.runtime'.containerd.runtimes."
			s.editContainerd("compute-2", table+"runc]",
				table+"gpu]\nruntime_type = 'gpu.v2'\nsandboxer = ''\n"+table+"runc]")
			s.editContainerd("compute", "bin_dir = ''", "bin_dir = '/usr/lib/cni'")
		}, []string{"runtime_type: gpu.v2", "!sandboxer", "bin_dirs:", "!bin_dir:"}},
		"registries": {func(s site) {
			s.write("", "/etc/containerd/certs.d/r.example.com:5000/hosts.toml", "server = 'http://r'")
			s.write("", "/etc/containerd/certs.d/s/hosts.toml", "[host.x.header]\nauthorization = 'hidden'")
		}, []string{"server = 'http://r'", "!hidden"}},
		"kubespray's proxy": {func(s site) {
			s.write("compute", "/etc/kubernetes/manifests/nginx-proxy.yml", "kind: Pod\nmetadata: {name: nginx-proxy}")
			s.write("compute", "/etc/nginx/nginx.conf", "stream {}")
		}, []string{"roles: [worker]\n    settings:\n      files:", "stream {}"}},
		"labels and taints": {func(s site) {
			node := s.Nodes["compute-1"]
			node.Labels = map[string]string{"rack": "r7", "gpu/count": "2", "kubernetes.io/os": "linux"}
			fields := metav1.NewFieldsV1(`{"f:metadata": {"f:labels": {"f:gpu/count": {}}}}`)
			node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "nfd-master", FieldsV1: fields}}
			node.Spec.Taints = []corev1.Taint{
				{Key: "db", Effect: "NoExecute"}, {Key: "node.kubernetes.io/unschedulable"},
			}
			s.Nodes["master-2"].Spec.Taints = nil
		}, []string{
			"rack: r7", "!gpu/count", "!kubernetes.io/os", "db:NoExecute", "!unschedulable", "schedulable: true",
		}},
		"a pod network with ranges of its own": {func(s site) {
			s.edit("master", controllers, "10.200.0.0/16", "10.200.0.0/22")
			for _, node := range s.Nodes {
				node.Spec.PodCIDR = ""
			}
		}, []string{"nodePrefix: 26", "gets one"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			test.change(s)
			text, _, found := s.spec()
			wantText(t, text+strings.Join(found.Notes, "\n"), test.want...)
		})
	}
}

func TestWhatIsNotUnderstoodIsRefused(t *testing.T) {
	otherCA := func(s site) string { return string(s.Hosts[0].Files["/etc/kubernetes/pki/etcd/ca.crt"].Content) }
	for want, change := range map[string]func(site){
		"master-2: kube-apiserver has --etcd-servers-overrides": func(s site) {
			s.addFlags("master-2", apiServer, "--etcd-servers-overrides=/events#https://e:2379")
		},
		"listens only on 198.18.0.9": func(s site) { s.addFlags("master", apiServer, "--bind-address=198.18.0.9") },
		"refuses anonymous health checks": func(s site) {
			s.addFlags("master", apiServer, "--anonymous-auth=false", "--oidc-client-id=x")
		},
		"has further containers": func(s site) {
			s.edit("master-3", etcd, "  containers:\n", "  containers:\n  - name: x\n")
		},
		"is not a Pod":               func(s site) { s.write("master-1", controllers, "{") },
		"is not tagged as a release": func(s site) { s.edit("master", apiServer, ":v1.34.3", ":v1.34.3-vendor.1") },
		"has the variable AWS_SECRET": func(s site) {
			s.edit("master", apiServer, "    image:", "    env: [{name: AWS_SECRET, value: hidden}]\n    image:")
		},
		"etcd's data is in /data/etcd": func(s site) {
			s.edit("master", etcd, "      path: /var/lib/etcd", "      path: /data/etcd")
		},
		"reaches etcd at https://etcd.example.com:2379": func(s site) {
			s.edit("master", apiServer, "https://127.0.0.1:2379", "https://etcd.example.com:2379")
		},
		"etcdctl member update": func(s site) { s.EtcdMembers[1].PeerURL = "https://master-2:2380" },
		"is a learner":          func(s site) { s.EtcdMembers[1].Learner = true },
		"move it to 3.5.11": func(s site) {
			s.EtcdVersions = map[string]string{"master-1": "3.5.9"}
		},
		"no host has the key of the cluster's CA": func(s site) { s.write("master", "/etc/kubernetes/pki/ca.key", "") },
		"does not hold exactly one root CA": func(s site) {
			s.edit("", "/etc/kubernetes/pki/ca.crt", "-----BEGIN", otherCA(s)+"-----BEGIN")
		},
		"compute-1: its kubelet trusts another CA": func(s site) {
			s.write("compute-1", "/etc/kubernetes/pki/ca.crt", otherCA(s))
		},
		"master-1 and master-2 differ in the range of Services": func(s site) {
			s.edit("master-2", apiServer, "10.96.0.0/12", "10.96.0.0/16")
		},
		"needs one IPv4 range first": func(s site) {
			s.edit("master", apiServer, "=10.96.0.0/12", "=fd00::/108")
		},
		"is not a /24": func(s site) { s.Nodes["compute-2"].Spec.PodCIDR = "10.200.8.0/25" },
		"Kubernetes 1.33.4 and 1.34.3": func(s site) {
			s.Nodes["compute-2"].Status.NodeInfo.KubeletVersion = "v1.33.4"
		},
		"it runs cri-o://1.34.0": func(s site) {
			s.Nodes["compute-2"].Status.NodeInfo.ContainerRuntimeVersion = "cri-o://1.34.0"
		},
		"its Node is not Ready": func(s site) { s.Nodes["compute-2"].Status.Conditions = nil },
		"older than 2.0":        func(s site) { s.editContainerd("compute", "version = 3", "version = 2") },
		"another cgroup driver": func(s site) {
			s.editContainerd("compute", "SystemdCgroup = true", "SystemdCgroup = false")
		},
		"has root set to /data": func(s site) {
			s.editContainerd("compute", "'/var/lib/containerd'", "'/data'")
		},
		"has authorization.mode set to AlwaysAllow": func(s site) {
			s.edit("", kubeletConfig, "mode: Webhook", "mode: AlwaysAllow")
		},
		"--root-dir=/data": func(s site) {
			s.Hosts[4].Services["kubelet"].Args = append(s.Hosts[4].Services["kubelet"].Args, "--root-dir", "/data")
		},
		"compute-2: no host that was read runs": func(s site) {
			s.Hosts, s.Unseen = s.Hosts[:4], map[string]error{"compute-2": errors.New("no route")}
		},
		"could not be asked (timeout)": func(s site) {
			s.Nodes, s.EtcdMembers, s.Unasked = nil, nil, errors.New("timeout")
		},
	} {
		s := newSite(t)
		change(s)
		found := kubeadm.Read(*s.Survey)
		wantText(t, strings.Join(found.Obstacles, "\n"), want, "!hidden")
		if _, err := found.Spec(kubeadm.Logins{Cluster: "site"}); err != nil {
			t.Errorf("%s: %v", want, err)
		}
	}
}

// Whichever hosts have a setting, each gets exactly its own from the spec. One that names a host stays that host's.
func TestEachHostKeepsItsOwnSettings(t *testing.T) {
	for seed := range uint64(30) {
		random, s, want := rand.New(rand.NewPCG(seed, 0)), newSite(t), map[string]string{}
		common := random.IntN(3)
		for i, h := range s.Hosts {
			n := []int{common, common, common, random.IntN(3)}[random.IntN(4)]
			want[h.Name] = fmt.Sprint([]any{nil, 1_000_000, 2_000_000}[n], " ", fixture.Address(i))
			fields := fmt.Sprintf("address: %s\n", fixture.Address(i))
			if n > 0 {
				fields += fmt.Sprintf("podPidsLimit: %d\n", n*1_000_000)
			}
			s.edit(h.Name, kubeletConfig, "kind:", fields+"kind:")
		}
		text, cfg, _ := s.spec()
		for name, settings := range want {
			h, _ := cfg.Host(name, "", "")
			config := h.Settings.Kubelet.Config
			if got := fmt.Sprint(config["podPidsLimit"], " ", config["address"]); got != settings {
				t.Fatalf("seed %d: %s gets %s, and has %s, in:\n%s", seed, name, got, settings, text)
			}
		}
	}
}

// A damaged file never crashes the reading, and no key ever reaches the spec or a message.
func TestDamagedFilesAreOnlyObstacles(t *testing.T) {
	for seed := range uint64(150) {
		random, s := rand.New(rand.NewPCG(seed, 0)), site{fixture.Kubeadm(t, "master-1", "compute-1"), t}
		h := s.Hosts[random.IntN(2)]
		paths := kubeadm.Wanted(h)
		for range 2 {
			path := paths[random.IntN(len(paths))]
			if f, found := h.Files[path]; found && random.IntN(3) > 0 {
				h.Files[path] = facts.File{Content: f.Content[:random.IntN(len(f.Content)+1)]}
			} else {
				delete(h.Files, path)
			}
		}
		found := kubeadm.Read(*s.Survey)
		text, err := found.Spec(kubeadm.Logins{Cluster: "site"})
		said := fmt.Sprint(string(text), found.Obstacles, found.Notes)
		if err != nil || strings.Contains(said, "PRIVATE") {
			t.Fatalf("seed %d: %v\n%s", seed, err, said)
		}
	}
}

func TestTheSurveyGrowsToTheWholeCluster(t *testing.T) {
	s := newSite(t)
	s.Hosts = s.Hosts[1:2]
	if got := fmt.Sprint(kubeadm.Unread(*s.Survey)); got != "[198.18.0.1 198.18.0.3 198.18.0.4 198.18.0.5]" {
		t.Errorf("the unread hosts are %s", got)
	}
	s.Nodes, s.EtcdMembers, s.Unasked = nil, nil, errors.New("no key")
	s.edit("master", apiServer, "https://127.0.0.1:2379", "https://127.0.0.1:2379,https://198.18.0.77:2379")
	if got := fmt.Sprint(kubeadm.Unread(*s.Survey)); got != "[198.18.0.77]" {
		t.Errorf("without an API, the unread hosts are %s", got)
	}
}
