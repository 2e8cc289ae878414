package release

import "maps"

// The components.
const (
	KubeAPIServer         = "kube-apiserver"
	KubeControllerManager = "kube-controller-manager"
	KubeScheduler         = "kube-scheduler"
	Kubelet               = "kubelet"
	KubeProxy             = "kube-proxy"
	Kubectl               = "kubectl"
	Etcd                  = "etcd"
	Containerd            = "containerd"
	Runc                  = "runc"
	CNI                   = "cni-plugins"
	Flannel               = "flannel"
	KubeRouter            = "kube-router"
	Pause                 = "pause"
	CoreDNS               = "coredns"
	NameServer            = "name-server"
	Traefik               = "traefik"
	Registry              = "registry"
	MetricsServer         = "metrics-server"
	LocalPath             = "local-path-provisioner"
	Busybox               = "busybox"
	Helm                  = "helm"
)

// Versions that both sources share. Whatever is compiled must match its build module's go.mod.
const (
	etcd       = "3.6.17"
	containerd = "2.1.9"
	flannel    = "0.28.11"
)

// Versions for the upstream source alone.
const (
	runc       = "1.4.4"
	cni        = "1.9.1"
	kubeRouter = "2.11.1"
	pause      = "3.10.1"
	coreDNS    = "1.14.6"
)

type minor struct {
	name string
	// packaged are the patches that conda-forge has. The first is the default for both sources.
	packaged []string
}

func minors() []minor {
	return []minor{
		{"1.34", []string{"1.34.3", "1.34.0"}},
		{"1.33", []string{"1.33.4"}},
	}
}

type entry struct {
	files              []string
	image              bool
	upstream, packages Recipe
}

// catalog is the one table of components.
func catalog(kubernetes string, p Platform) map[string]entry {
	all := core(kubernetes, p)
	maps.Copy(all, services(p))
	return all
}

// core is what every cluster runs.
func core(kubernetes string, p Platform) map[string]entry {
	kube := func(name, condaPackage string) entry {
		url := "https://dl.k8s.io/release/v" + kubernetes + "/bin/" + p.String() + "/" + name
		return entry{
			files:    []string{name},
			upstream: Recipe{Version: kubernetes, Download: &Download{URL: url, Sums: url + ".sha256"}},
			packages: conda(condaPackage, kubernetes, "bin"),
		}
	}
	etcdDir := "etcd-v" + etcd + "-linux-" + p.Arch
	containerdTar := "containerd-static-" + containerd + "-linux-" + p.Arch + ".tar.gz"
	cniTar := "cni-plugins-linux-" + p.Arch + "-v" + cni + ".tgz"
	const (
		containerdModule = "github.com/containerd/containerd/v2"
		flannelModule    = "github.com/flannel-io/flannel"
		flannelBackend   = flannelModule + "/pkg/backend/"
	)
	return map[string]entry{
		KubeAPIServer:         kube(KubeAPIServer, "kubernetes-server"),
		KubeControllerManager: kube(KubeControllerManager, "kubernetes-server"),
		KubeScheduler:         kube(KubeScheduler, "kubernetes-server"),
		Kubelet:               kube(Kubelet, "kubernetes-node"),
		KubeProxy:             kube(KubeProxy, "kubernetes-node"),
		Kubectl:               kube(Kubectl, "kubernetes-client"),
		Etcd: {
			files:    []string{"etcd", "etcdutl"},
			upstream: github("etcd-io/etcd", etcd, etcdDir+".tar.gz", "SHA256SUMS", etcdDir),
			packages: Recipe{Version: etcd, Build: &Build{
				Module:   "core",
				Packages: []string{"go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/etcdutl/v3"},
				Stamps:   []string{"go.etcd.io/etcd/api/v3/version.GitSHA=v" + etcd},
			}},
		},
		Containerd: {
			files:    []string{"containerd", "containerd-shim-runc-v2", "ctr"},
			upstream: github("containerd/containerd", containerd, containerdTar, containerdTar+".sha256sum", "bin"),
			packages: Recipe{Version: containerd, Build: &Build{
				Module: "core",
				Packages: []string{
					containerdModule + "/cmd/containerd",
					containerdModule + "/cmd/containerd-shim-runc-v2",
					containerdModule + "/cmd/ctr",
				},
				Stamps: []string{containerdModule + "/version.Version=v" + containerd},
			}},
		},
		Runc: {
			files:    []string{"runc"},
			upstream: github("opencontainers/runc", runc, "runc."+p.Arch, "runc.sha256sum", ""),
			// This build does not start with libseccomp 2.5, which Debian 12 has.
			packages: conda("runc", "1.4.1", "bin", Library{
				"libseccomp.so.2", "libseccomp", "2.6.0", "hb03c661_0",
				"5702c323cc6e1b9327f4f2aad32269301a4189944cdc847ee3ac9d6f96694d24",
			}),
		},
		CNI: {
			files:    []string{"bridge", "host-local", "loopback", "portmap"},
			upstream: github("containernetworking/plugins", cni, cniTar, cniTar+".sha256", ""),
			packages: conda("cni-plugins", "1.3.0", "lib/cni"),
		},
		Flannel: {
			files: []string{"flanneld"},
			// Its release files come without checksums; its image has digests.
			upstream: Recipe{Version: flannel, Dir: "opt/bin", Pull: &Pull{"ghcr.io/flannel-io/flannel:v" + flannel}},
			packages: Recipe{Version: flannel, Build: &Build{
				Module:   "core",
				Packages: []string{flannelModule},
				Stamps:   []string{flannelModule + "/pkg/version.Version=v" + flannel},
				Without: []string{
					flannelBackend + "alloc", flannelBackend + "extension", flannelBackend + "hostgw",
					flannelBackend + "ipip", flannelBackend + "ipsec", flannelBackend + "tencentvpc",
					flannelBackend + "udp", flannelBackend + "wireguard",
				},
			}},
		},
		KubeRouter: {
			files: []string{"kube-router"},
			upstream: github("cloudnativelabs/kube-router", kubeRouter,
				"kube-router_"+kubeRouter+"_linux_"+p.Arch+".tar.gz", "checksums.txt", ""),
			packages: Recipe{Version: "2.1.0", Build: &Build{
				Module:   "core",
				Packages: []string{"./kube-router"},
				Stamps: []string{
					"github.com/cloudnativelabs/kube-router/v2/pkg/version.Version=v2.1.0",
					"github.com/cloudnativelabs/kube-router/v2/pkg/version.BuildDate=demand",
				},
			}},
		},
		Pause: {
			files: []string{"pause"}, image: true,
			upstream: Recipe{Version: pause, Pull: &Pull{"registry.k8s.io/pause:" + pause}},
			packages: Recipe{Version: "1.0.0", Build: &Build{Module: "core", Packages: []string{"./pause"}}},
		},
		CoreDNS: {
			files: []string{"coredns"}, image: true,
			upstream: Recipe{Version: coreDNS, Pull: &Pull{"registry.k8s.io/coredns/coredns:v" + coreDNS}},
			packages: packagedCoreDNS(),
		},
	}
}

// packagedCoreDNS is the last version on client-go 0.34, which the rest of the module compiles anyway.
func packagedCoreDNS() Recipe {
	return Recipe{Version: "1.13.2", Build: &Build{Module: "core", Packages: []string{"./coredns"}}}
}

func github(repo, version, file, sums, dir string) Recipe {
	base := "https://github.com/" + repo + "/releases/download/v" + version + "/"
	return Recipe{Version: version, Dir: dir, Download: &Download{URL: base + file, Sums: base + sums}}
}

func conda(name, version, dir string, libraries ...Library) Recipe {
	pin := map[string]struct{ build, sha256 string }{
		"cni-plugins 1.3.0":        {"ha8f183a_0", "0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245"},
		"kubernetes-client 1.33.4": {"hc050d84_0", "70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1"},
		"kubernetes-client 1.34.0": {"h6950dcc_0", "a6ea465425d8789a5210839c2ebfc1c8fbd6af5b99c786881229ca8b8d2e579e"},
		"kubernetes-client 1.34.3": {"h6950dcc_0", "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e"},
		"kubernetes-helm 4.2.0":    {"h519d9b9_0", "3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b"},
		"kubernetes-node 1.33.4":   {"hc050d84_0", "9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa"},
		"kubernetes-node 1.34.0":   {"h6950dcc_0", "464c7f3aa374e023cdb066b32e1715141a8c41c71a9c4c21e3a3e31199cda5cf"},
		"kubernetes-node 1.34.3":   {"h6950dcc_0", "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16"},
		"kubernetes-server 1.33.4": {"hc050d84_0", "a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9"},
		"kubernetes-server 1.34.0": {"h6950dcc_0", "4c17b091d4a19ee33caf4bb0a693f200acdef2509956cbdf400f7fce4b35852a"},
		"kubernetes-server 1.34.3": {"h6950dcc_0", "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907"},
		"runc 1.4.1":               {"hc050d84_0", "6966bf948a415cb97c4858720245dfe7083d9ecbd3a5260671bb65f92c891250"},
		"traefik 3.7.1":            {"h1266ff2_0", "3b807f754028a8c3df7e3f3abc88c441b33dc6d85601ec14faaca91b106a448a"},
	}[name+" "+version]
	return Recipe{Version: version, Dir: dir, Conda: &Conda{Package: name, Build: pin.build, SHA256: pin.sha256, Libraries: libraries}}
}
