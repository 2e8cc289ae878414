package release

// Versions of the hosted services, which both sources share.
const (
	traefik       = "3.7.1"
	registry      = "3.1.3"
	registryImage = "3.1.2" // for the upstream source
	metricsServer = "0.8.1"
	localPath     = "0.0.37"
	busybox       = "1.37.0"
	helm          = "4.2.0"
)

// services is what a cluster gets only when its spec asks. Each compiled one has its own build module.
func services(p Platform) map[string]entry {
	const (
		distribution = "github.com/distribution/distribution/v3"
		auth         = distribution + "/registry/auth/"
		driver       = distribution + "/registry/storage/driver/"
		busyboxDeb   = "busybox-static_" + busybox + "-6+b9_amd64.deb"
	)
	rootCAs := Extra{
		"etc/ssl/certs/ca-certificates.crt", "ssl/cacert.pem", "ca-certificates", "2026.7.22", "hbd8a1cb_0",
		"0a0544cf95f64394fe4959286f5c71f5444ad58feb0602e53becb27448d24da6",
	}
	loader := Extra{
		"lib64/ld-linux-x86-64.so.2", "x86_64-conda-linux-gnu/sysroot/lib64/ld-linux-x86-64.so.2", "sysroot_linux-64", "2.28", "h4ee821c_9",
		"c47299fe37aebb0fcf674b3be588e67e4afb86225be4b0d452c7eb75c086b851",
	}
	// This build uses no library, but is position-independent and so needs glibc's loader.
	packagedTraefik := conda("traefik", traefik, "bin")
	packagedTraefik.Root = &Root{Extras: []Extra{loader, rootCAs}}
	helmDir := p.OS + "-" + p.Arch
	helmURL := "https://get.helm.sh/helm-v" + helm + "-" + helmDir + ".tar.gz"

	coreDNSTar := "coredns_" + coreDNS + "_linux_" + p.Arch + ".tgz"
	return map[string]entry{
		NameServer: {
			files:    []string{"coredns"},
			upstream: github("coredns/coredns", coreDNS, coreDNSTar, coreDNSTar+".sha256", ""),
			packages: packagedCoreDNS(),
		},
		Traefik: {
			files: []string{"traefik"}, image: true,
			upstream: Recipe{Version: traefik, Pull: &Pull{"docker.io/library/traefik:v" + traefik}},
			packages: packagedTraefik,
		},
		Registry: {
			files: []string{"registry"}, image: true,
			upstream: Recipe{Version: registryImage, Pull: &Pull{"docker.io/library/registry:" + registryImage}},
			packages: Recipe{
				Version: registry,
				Root:    &Root{Extras: []Extra{rootCAs}, Env: []string{"OTEL_TRACES_EXPORTER=none"}},
				Build: &Build{
					Module:   "registry",
					Packages: []string{distribution + "/cmd/registry"},
					Stamps:   []string{distribution + "/version.version=v" + registry},
					Without: []string{
						"net/http/pprof", auth + "silly", auth + "token", driver + "azure", driver + "gcs", driver + "inmemory",
						driver + "middleware/cloudfront", driver + "middleware/redirect", driver + "middleware/rewrite",
					},
				},
			},
		},
		MetricsServer: {
			files: []string{"metrics-server"}, image: true,
			upstream: Recipe{Version: metricsServer, Pull: &Pull{"registry.k8s.io/metrics-server/metrics-server:v" + metricsServer}},
			packages: Recipe{Version: metricsServer, Build: &Build{
				Module:   "metrics-server",
				Packages: []string{"sigs.k8s.io/metrics-server/cmd/metrics-server"},
				Stamps:   []string{"k8s.io/client-go/pkg/version.gitVersion=v" + metricsServer},
			}},
		},
		LocalPath: {
			files: []string{"local-path-provisioner"}, image: true,
			upstream: Recipe{Version: localPath, Pull: &Pull{"docker.io/rancher/local-path-provisioner:v" + localPath}},
			// Upstream's image has no entrypoint, so a pod names the program, which must be on the PATH.
			packages: Recipe{Version: localPath, Root: &Root{}, Build: &Build{
				Module:   "local-path",
				Packages: []string{"github.com/rancher/local-path-provisioner"},
				Stamps:   []string{"main.VERSION=v" + localPath},
			}},
		},
		Busybox: {
			files: []string{"busybox"}, image: true,
			upstream: Recipe{Version: busybox, Pull: &Pull{"docker.io/library/busybox:" + busybox}},
			packages: Recipe{
				Version: busybox, Dir: "usr/bin",
				Root: &Root{Commands: []string{
					"cat", "chmod", "chown", "cp", "date", "echo", "env", "false", "grep", "head", "hostname", "httpd", "id", "ip",
					"ls", "mkdir", "mv", "nc", "nslookup", "ping", "printf", "ps", "rm", "sed", "seq", "sh", "sleep", "tail",
					"test", "timeout", "touch", "true", "wget",
				}},
				Debian: &Debian{
					// The archive drops a package once a point release replaces it. The snapshots keep it, by SHA-1.
					URLs: []string{
						"http://deb.debian.org/debian/pool/main/b/busybox/" + busyboxDeb,
						"https://snapshot.debian.org/file/3827ed7fbd1b3928d5cb45bbe390c27862193e70",
					},
					SHA256: "598a3fd92bdafc34cd81196b2952ad36e910e47a4ecf162f8ce5e8e262598e53",
				},
			},
		},
		Helm: {
			files:    []string{"helm"},
			upstream: Recipe{Version: helm, Dir: helmDir, Download: &Download{URL: helmURL, Sums: helmURL + ".sha256sum"}},
			packages: conda("kubernetes-helm", helm, "bin"),
		},
	}
}
