package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// An outcome is what a command line must give in the folder of one of the cases.
type outcome struct {
	folder, line string
	code         int
	// stdout and stderr are regular expressions that must each match. One that starts with ! must not.
	stdout, stderr []string
}

func (want outcome) check(t *testing.T) {
	cases := must(filepath.Abs("testdata/convert"))
	inEmptyFolder(t)
	if err := os.CopyFS(".", os.DirFS(filepath.Join(cases, want.folder))); err != nil {
		t.Fatal(err)
	}
	var stdout, stderr strings.Builder
	code := Run(t.Context(), strings.Fields(want.line), Streams{Out: &stdout, Err: &stderr})
	if code != want.code {
		t.Errorf("it exits with %d, not %d:\n%s", code, want.code, &stderr)
	}
	wantMatches(t, stdout.String(), want.stdout)
	wantMatches(t, stderr.String(), want.stderr)
	if code == 0 && strings.HasPrefix(want.line, "convert") {
		saveFile(t, "converted.yaml", stdout.String())
		slipway(t, 0, "config validate -f converted.yaml")
	}
}

func wantMatches(t *testing.T, text string, patterns []string) {
	t.Helper()
	for _, pattern := range patterns {
		bare, forbidden := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile(bare).MatchString(text) == forbidden {
			t.Errorf("%q does not hold of:\n%s", pattern, text)
		}
	}
}

func all(patterns ...string) []string { return patterns }

func TestConversionsLoseNothingSilently(t *testing.T) {
	const convert = "convert hosts.ini"
	for _, want := range []outcome{
		{"01-implicit-k8s-cluster", convert, 0,
			all("serviceCIDR: 198.51.100.192/26", "dnsDomain: inside.example.com", "maxPods: 60", "metrics: {}"), nil},
		{"01-implicit-k8s-cluster", "inventory -i hosts.ini --list", 0,
			all("kube_node", "!k8s_cluster", "!dns_domain"), nil},
		{"02-default-router-registry", convert, 0, all("router: {}", "registry: {}"), nil},
		{"03-unknown-version", convert, 1, nil, all(`group_vars/all.yml:1: kube_version`, `1\.34`)},
		{"04-two-control-planes", convert, 0, all(`(?s)n1.*pool: master-etcd-worker.*n2.*pool: master-etcd-worker`),
			nil},
		{"05-plain-reference", convert, 0,
			all("user: deploy", "publicName: api.lab.example.com", "internalAddress: 198.51.100.11",
				"internalAddress: 198.51.100.22"),
			all("!site_zone", "!login_name")},
		{"06-wrong-no-such-setting", convert, 0,
			all("auditLog: true", "event-ttl: 3h0m0s", "feature-gates: ImageVolume=true",
				"featureGates: {ImageVolume: true}",
				"enable-admission-plugins: NodeRestriction,AlwaysPullImages"),
			all("Secrets are always encrypted", "podIPv6CIDR.*serviceIPv6CIDR", "!no such setting")},
		{"07-patches-folder", "convert inventory", 0, all("cp1", "work1", "work2"),
			all(`patches/kube-scheduler\+merge.yaml:1: skipped`)},
		{"08-noisy-defaults", convert, 0, nil,
			all(`^group_vars/all.yml:2: metallb_enabled.*\n.*defaults differ.*\n.*default: 17 of the variables\n$`)},
		{"09-other-group-names", "convert master-node.ini", 0, all(`cp1.*master-etcd`, `work1.*worker`), nil},
		{"09-other-group-names", "convert server-agent.yml", 0, all(`cp1.*master-etcd`, `work1.*worker`), nil},
		{"10-other-installers", "convert k0sctl.yaml", 1, nil, all("a k0sctl file.*Ansible inventories.*slipway init")},
		{"10-other-installers", "convert kubeone.yaml", 1, nil,
			all("a KubeOne file.*Ansible inventories.*slipway init")},
		{"10-other-installers", "convert kubeadm.yaml", 1, nil,
			all("a kubeadm file.*Ansible inventories.*slipway init")},
		{"11-oidc-prefix", convert, 0, nil, all(`usernamePrefix to "".*groupsPrefix to ""`)},
		{"12-mirror-ca-header", convert, 0,
			all("ca: /etc/pki/cache-ca.pem", "clientCertificate: {fromFile: /etc/pki/node.pem}",
				"clientKey: {fromFile: /etc/pki/node.key}", "Authorization: {fromEnv: ", "!placeholder"),
			all("export it as SLIPWAY_CACHE_EXAMPLE_COM_5000_AUTHORIZATION", "!placeholder")},
		{"13-repeated-flag", convert, 0,
			all(`service-account-issuer: \['https://new.example.com', 'https://old.example.com'\]`), nil},
		{"13-repeated-flag", "config validate", 0, all("is valid"), nil},
		{"17-old-group-names", convert, 0, all(`worker: {roles: \[worker\], taints: \['example.com/batch=true`), nil},
		{"18-repeated-kubelet-flag", convert, 0, all(`feature-gates: \[ImageVolume=true, KubeletPSI=true\]`), nil},
		{"19-mirror-without-scheme", convert, 0,
			all(`insecure: \[images.example.com\]`, `images.example.com: \['https://images.example.com'\]`), nil},
		{"20-other-defaults", convert, 0, nil, all("api.port to 8443.*10.128.0.0/14.*172.30.0.0/16")},
	} {
		t.Run(want.folder+"/"+want.line, want.check)
	}
}

func TestValidateRefusesWhatCannotWork(t *testing.T) {
	const (
		contradictions = "14-contradictions"
		tooSmall       = "15-pod-range-too-small"
		flags          = "16-flags-that-stop-a-component"
	)
	for _, c := range []struct {
		folder, file string
		code         int
		stderr       string
	}{
		{contradictions, "same-address", 1,
			"work1.example.com and work2.example.com are both reached at 198.51.100.21"},
		{contradictions, "same-internal-address", 1, "work1.example.com and work2.example.com both have 198.51.100.50"},
		{contradictions, "virtual-address-taken", 1, "taken.yaml:1: api.virtualAddress.*work1.example.com"},
		{contradictions, "hosts-in-service-range", 1, "kubernetes.serviceCIDR.*198.51.100.11.*cp1.example.com"},
		{contradictions, "api-on-etcd-port", 1, "api.port: 2379 is the port of etcd"},
		{contradictions, "registry-outside-node-ports", 1, "service-node-port-range.*30500"},
		{contradictions, "cluster", 0, "^$"},
		{tooSmall, "too-many-nodes", 1, "podCIDR.*room for 2 nodes.*there are 3"},
		{tooSmall, "too-many-pods", 0, "admits 200 pods, but its /26 has addresses for only 61"},
		{flags, "anonymous-auth", 1, "anonymous-auth.yaml:1: .*exits on this flag"},
		{flags, "oidc-flag", 1, "oidc-signing-algs.*use api.oidc"},
		{flags, "role-label", 1, "node-role.kubernetes.io/worker; put it under labels"},
	} {
		line := "config validate -f cluster.yaml -f " + c.file + ".yaml"
		t.Run(c.file, outcome{c.folder, line, c.code, nil, all(c.stderr)}.check)
	}
}

// These are the neighbours of the cases above that do work.
func TestValidateAcceptsWhatOnlyLooksWrong(t *testing.T) {
	const work2, apiFlags = "hosts: {work2.example.com: ", "settings: {apiServer: {flags: "
	base := must(filepath.Abs("testdata/convert/14-contradictions/cluster.yaml"))
	inEmptyFolder(t)
	saveFile(t, "cluster.yaml", string(must(os.ReadFile(base))))
	for _, overlay := range []string{
		work2 + "{address: 198.51.100.21, ssh: {port: 2222}}}",
		work2 + "{address: 198.51.100.21, ssh: {bastion: gate.example.com}}}",
		work2 + "{pool: store}}\napi: {port: 2379}\npools: {control: {roles: [control-plane]}, store: {roles: [etcd]}}",
		"api: {port: 443}\nservices: {router: {}}",
		apiFlags + "{anonymous-auth: false, authentication-config: /etc/own.yaml}}}",
		apiFlags + "{authorization-config: /etc/own.yaml, authorization-mode: []}}}",
		apiFlags + "{service-node-port-range: 30600-32000}}}\nservices: {registry: {port: 31000}}",
		"settings: {kubelet: {flags: {node-labels: [topology.kubernetes.io/zone=a, " +
			"'node.kubernetes.io/b=c,k8s.io=d']}}}",
	} {
		saveFile(t, "overlay.yaml", overlay)
		slipway(t, 0, "config validate -f cluster.yaml -f overlay.yaml")
	}
}
