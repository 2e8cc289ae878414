package release

import "strings"

// This file has the components that every cluster runs.

func kubernetesProgram(name, condaPackage string) entry {
	return entry{
		files: []string{name}, versionKey: Kubernetes,
		upstream: func(version string, p Platform) Recipe {
			url := "https://dl.k8s.io/release/v" + version + "/bin/" + p.String() + "/" + name
			return Recipe{Download: &Download{URL: url, Sums: url + ".sha256"}}
		},
		packages: func(version, module string) Recipe {
			if module == "" {
				return conda(condaPackage, version, "bin")
			}
			return compiled(module, Build{
				Packages: []string{"k8s.io/kubernetes/cmd/" + name},
				Stamps:   kubernetesStamps(version),
			})
		},
	}
}

// kubernetesStamps make a program report its version, both as a server and as a client.
func kubernetesStamps(version string) []string {
	major, minor, _ := strings.Cut(MinorOf(version), ".")
	var stamps []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		stamps = append(stamps,
			pkg+".gitVersion=v"+version, pkg+".gitMajor="+major, pkg+".gitMinor="+minor,
			// A module has no commit. Unstamped, this would be a placeholder of Git's.
			pkg+".gitCommit=", pkg+".gitTreeState=archive")
	}
	return stamps
}

func etcd() entry {
	return entry{
		files: []string{"etcd", "etcdutl"},
		upstream: func(version string, p Platform) Recipe {
			dir := "etcd-v" + version + "-linux-" + p.Arch
			return github("etcd-io/etcd", version, dir+".tar.gz", "SHA256SUMS", dir)
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{"go.etcd.io/etcd/server/v3", "go.etcd.io/etcd/etcdutl/v3"},
				Stamps:   []string{"go.etcd.io/etcd/api/v3/version.GitSHA=v" + version},
			})
		},
	}
}

func containerd() entry {
	const root = "github.com/containerd/containerd/v2"
	return entry{
		files: []string{"containerd", "containerd-shim-runc-v2", "ctr"},
		upstream: func(version string, p Platform) Recipe {
			file := "containerd-static-" + version + "-linux-" + p.Arch + ".tar.gz"
			return github("containerd/containerd", version, file, file+".sha256sum", "bin")
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{root + "/cmd/containerd", root + "/cmd/containerd-shim-runc-v2", root + "/cmd/ctr"},
				Stamps:   []string{root + "/version.Version=v" + version},
			})
		},
	}
}

func runc() entry {
	return entry{
		files: []string{"runc"},
		upstream: func(version string, p Platform) Recipe {
			return github("opencontainers/runc", version, "runc."+p.Arch, "runc.sha256sum", "")
		},
		packages: func(version, _ string) Recipe {
			// This build does not start with libseccomp 2.5, which Debian 12 has.
			return conda("runc", version, "bin", Library{
				"libseccomp.so.2", "libseccomp", "2.6.0", "hb03c661_0",
				"5702c323cc6e1b9327f4f2aad32269301a4189944cdc847ee3ac9d6f96694d24",
			})
		},
	}
}

// Bandwidth is the CNI plugin that limits a pod's traffic. The first release did not ship it.
const Bandwidth = "bandwidth"

func cniPlugins() entry {
	return entry{
		files: []string{"bridge", "host-local", "loopback", "portmap", Bandwidth},
		upstream: func(version string, p Platform) Recipe {
			file := "cni-plugins-linux-" + p.Arch + "-v" + version + ".tgz"
			return github("containernetworking/plugins", version, file, file+".sha256", "")
		},
		packages: func(version, _ string) Recipe { return conda("cni-plugins", version, "lib/cni") },
	}
}

func flannel() entry {
	const (
		root    = "github.com/flannel-io/flannel"
		backend = root + "/pkg/backend/"
	)
	return entry{
		files: []string{"flanneld"},
		// Its release files come without checksums; its image has digests.
		upstream: func(version string, _ Platform) Recipe {
			recipe := pull("ghcr.io/flannel-io/flannel:v" + version)
			recipe.Dir = "opt/bin"
			return recipe
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{root},
				Stamps:   []string{root + "/pkg/version.Version=v" + version},
				Without: []string{
					backend + "alloc", backend + "extension", backend + "hostgw", backend + "ipip",
					backend + "ipsec", backend + "tencentvpc", backend + "udp", backend + "wireguard",
				},
			})
		},
	}
}

func kubeRouter() entry {
	const stamped = "github.com/cloudnativelabs/kube-router/v2/pkg/version"
	return entry{
		files: []string{"kube-router"},
		upstream: func(version string, p Platform) Recipe {
			file := "kube-router_" + version + "_linux_" + p.Arch + ".tar.gz"
			return github("cloudnativelabs/kube-router", version, file, "checksums.txt", "")
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{"./kube-router"},
				Stamps:   []string{stamped + ".Version=v" + version, stamped + ".BuildDate=demand"},
			})
		},
	}
}

func pause() entry {
	return entry{
		files: []string{"pause"}, image: true,
		upstream: func(version string, _ Platform) Recipe { return pull("registry.k8s.io/pause:" + version) },
		packages: func(_, module string) Recipe { return compiled(module, Build{Packages: []string{"./pause"}}) },
	}
}

func coreDNS() entry {
	return entry{
		files: []string{"coredns"}, image: true,
		upstream: func(version string, _ Platform) Recipe {
			return pull("registry.k8s.io/coredns/coredns:v" + version)
		},
		packages: func(_, module string) Recipe { return compiled(module, Build{Packages: []string{"./coredns"}}) },
	}
}
