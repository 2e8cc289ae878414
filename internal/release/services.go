package release

import "strings"

// This file has the components that a cluster gets only when its spec asks.

// Files from conda-forge that some images need beside their program.
var (
	rootCAs = Extra{
		"etc/ssl/certs/ca-certificates.crt", "ssl/cacert.pem", "ca-certificates", "2026.7.22", "hbd8a1cb_0",
		"0a0544cf95f64394fe4959286f5c71f5444ad58feb0602e53becb27448d24da6",
	}
	glibcLoader = Extra{
		"lib64/ld-linux-x86-64.so.2", "x86_64-conda-linux-gnu/sysroot/lib64/ld-linux-x86-64.so.2",
		"sysroot_linux-64", "2.28", "h4ee821c_9",
		"c47299fe37aebb0fcf674b3be588e67e4afb86225be4b0d452c7eb75c086b851",
	}
)

// nameServer is CoreDNS as a program, for hosts with the role dns.
func nameServer() entry {
	return entry{
		files: []string{"coredns"}, versionKey: CoreDNS,
		upstream: func(version string, p Platform) Recipe {
			file := "coredns_" + version + "_linux_" + p.Arch + ".tgz"
			return github("coredns/coredns", version, file, file+".sha256", "")
		},
		packages: coreDNS().packages,
	}
}

func traefik() entry {
	return entry{
		files: []string{"traefik"}, image: true,
		upstream: func(version string, _ Platform) Recipe { return pull("docker.io/library/traefik:v" + version) },
		packages: func(version, _ string) Recipe {
			recipe := conda("traefik", version, "bin")
			// This build uses no library, but is position-independent and so needs glibc's loader.
			recipe.Root = &Root{Extras: []Extra{glibcLoader, rootCAs}}
			return recipe
		},
	}
}

func registry() entry {
	const (
		root   = "github.com/distribution/distribution/v3"
		auth   = root + "/registry/auth/"
		driver = root + "/registry/storage/driver/"
	)
	return entry{
		files: []string{"registry"}, image: true,
		upstream: func(version string, _ Platform) Recipe { return pull("docker.io/library/registry:" + version) },
		packages: func(version, module string) Recipe {
			recipe := compiled(module, Build{
				Packages: []string{root + "/cmd/registry"},
				Stamps:   []string{root + "/version.version=v" + version},
				Without: []string{
					"net/http/pprof", auth + "silly", auth + "token",
					driver + "azure", driver + "gcs", driver + "inmemory",
					driver + "middleware/cloudfront", driver + "middleware/redirect", driver + "middleware/rewrite",
				},
			})
			recipe.Root = &Root{Extras: []Extra{rootCAs}, Env: []string{"OTEL_TRACES_EXPORTER=none"}}
			return recipe
		},
	}
}

func metricsServer() entry {
	return entry{
		files: []string{"metrics-server"}, image: true,
		upstream: func(version string, _ Platform) Recipe {
			return pull("registry.k8s.io/metrics-server/metrics-server:v" + version)
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{"sigs.k8s.io/metrics-server/cmd/metrics-server"},
				Stamps:   []string{"k8s.io/client-go/pkg/version.gitVersion=v" + version},
			})
		},
	}
}

func localPath() entry {
	return entry{
		files: []string{"local-path-provisioner"}, image: true,
		upstream: func(version string, _ Platform) Recipe {
			return pull("docker.io/rancher/local-path-provisioner:v" + version)
		},
		packages: func(version, module string) Recipe {
			recipe := compiled(module, Build{
				Packages: []string{"github.com/rancher/local-path-provisioner"},
				Stamps:   []string{"main.VERSION=v" + version},
			})
			// Upstream's image has no entrypoint, so a pod names the program, which must be on the PATH.
			recipe.Root = &Root{}
			return recipe
		},
	}
}

func busybox() entry {
	return entry{
		files: []string{"busybox"}, image: true,
		upstream: func(version string, _ Platform) Recipe {
			// Kubernetes numbers its copies, such as 1.37.0-1. An older cluster keeps the one from Docker Hub.
			if strings.Contains(version, "-") {
				return pull("registry.k8s.io/e2e-test-images/busybox:" + version)
			}
			return pull("docker.io/library/busybox:" + version)
		},
		packages: func(version, _ string) Recipe {
			if version != "1.37.0" {
				return Recipe{}
			}
			return Recipe{
				Dir: "usr/bin",
				Root: &Root{Commands: []string{
					"cat", "chmod", "chown", "cp", "date", "echo", "env", "false", "grep", "head", "hostname",
					"httpd", "id", "ip", "ls", "mkdir", "mv", "nc", "nslookup", "ping", "printf", "ps", "rm",
					"sed", "seq", "sh", "sleep", "tail", "test", "timeout", "touch", "true", "wget",
				}},
				Debian: &Debian{
					// The archive drops a package once a point release replaces it. The snapshots keep it, by SHA-1.
					URLs: []string{
						"http://deb.debian.org/debian/pool/main/b/busybox/busybox-static_1.37.0-6+b9_amd64.deb",
						"https://snapshot.debian.org/file/3827ed7fbd1b3928d5cb45bbe390c27862193e70",
					},
					SHA256: "598a3fd92bdafc34cd81196b2952ad36e910e47a4ecf162f8ce5e8e262598e53",
				},
			}
		},
	}
}

func helm() entry {
	return entry{
		files: []string{"helm"},
		upstream: func(version string, p Platform) Recipe {
			dir := p.OS + "-" + p.Arch
			url := "https://get.helm.sh/helm-v" + version + "-" + dir + ".tar.gz"
			return Recipe{Dir: dir, Download: &Download{URL: url, Sums: url + ".sha256sum"}}
		},
		packages: func(version, _ string) Recipe { return conda("kubernetes-helm", version, "bin") },
	}
}

func crictl() entry {
	return entry{
		files: []string{"crictl"},
		upstream: func(version string, p Platform) Recipe {
			file := "crictl-v" + version + "-linux-" + p.Arch + ".tar.gz"
			return github("kubernetes-sigs/cri-tools", version, file, file+".sha256", "")
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{"sigs.k8s.io/cri-tools/cmd/crictl"},
				Stamps:   []string{"sigs.k8s.io/cri-tools/pkg/version.Version=v" + version},
			})
		},
	}
}

func etcdctl() entry {
	return entry{
		files:    []string{"etcdctl"},
		upstream: etcd().upstream,
		packages: func(_, module string) Recipe {
			return compiled(module, Build{Packages: []string{"go.etcd.io/etcd/etcdctl/v3"}})
		},
	}
}

const (
	metalLBKey    = "metallb"
	metalLBModule = "go.universe.tf/metallb"
)

// metalLB is the image of its controller or its speaker.
func metalLB(program string) entry {
	return entry{
		files: []string{program}, image: true, versionKey: metalLBKey,
		upstream: func(version string, _ Platform) Recipe {
			return pull("quay.io/metallb/" + program + ":v" + version)
		},
		packages: func(version, module string) Recipe {
			return compiled(module, Build{
				Packages: []string{metalLBModule + "/" + program},
				Stamps:   []string{metalLBModule + "/internal/version.version=" + version},
			})
		},
	}
}
