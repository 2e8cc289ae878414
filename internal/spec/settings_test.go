package spec

import (
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
)

func TestSettingsThatCannotWork(t *testing.T) {
	const runtime = "settings: {containerd: {config: {plugins: {io.containerd.cri.v1.runtime: "
	for layer, want := range map[string]string{
		"settings: {kubelet: {config: {maxPod: 5}}}": `1.yaml:1:39: settings.kubelet.config.maxPod: unknown field`,

		"settings: {kubelet: {config: {maxpods: 5}}}":                             `unknown field "maxpods"`,
		"settings: {kubelet: {config: {maxPods: many}}}":                          "cannot unmarshal string",
		"settings: {kubelet: {config: {shutdownGracePeriod: soon}}}":              "invalid duration",
		"settings: {kubelet: {config: {cgroupDriver: cgroupfs}}}":                 "cgroupDriver: Slipway must own",
		"settings: {kubelet: {config: {authorization: null}}}":                    "mode: Slipway must own",
		"settings: {kubelet: {config: {kind: KubeProxyConfiguration}}}":           "kind KubeletConfiguration",
		"pools: {compute: {settings: {kubeProxy: {config: {ipvs: {a: 1}}}}}}":     `unknown field "ipvs.a"`,
		"settings: {scheduler: {config: {leaderElection: {leaderElect: false}}}}": "leaderElect: Slipway must own",
		"settings: {containerd: {config: {version: 2}}}":                          "with version 3",
		runtime + "null}}}}": "SystemdCgroup: Slipway must own",

		"settings: {containerd: {config: {plugins: {io.containerd.grpc.v1.cri: {cni: {a: b}}}}}}": "containerd 1",

		"settings: {files: {/etc/a: {}}}":                               "exactly one of text, path and secret",
		"settings: {files: {etc/a: {text: a}}}":                         "absolute path",
		"settings: {files: {/etc/../run/a: {text: a}}}":                 "as /run/a",
		"settings: {files: {/var/lib/slipway/record.json: {text: a}}}":  "choose another folder",
		"settings: {files: {/etc/systemd/system/a.service: {text: a}}}": "with a hook",
		"settings: {files: {/etc/a: {text: a, mode: 999}}}":             "in octal",
		"settings: {files: {/etc/a: {text: a, restarts: [kublet]}}}":    `did you mean "kubelet"`,
		"settings: {files: {/etc/a: {secret: hunter2}}}":                "a secret is not written in the spec",
		`settings: {etcd: {flags: {v: [a, "b\nc"]}}}`:                   "line end or NUL",

		"services: {dns: {stubZones: {corp.test: []}}}":                                 "at least one name server",
		"services: {dns: {stubZones: {'corp test': [10.0.0.1]}}}":                       "not a DNS name",
		"services: {dns: {stubZones: {Corp.Test.: [10.0.0.1], corp.test: [10.0.0.2]}}}": "the same zone",
		"services: {dns: {stubZones: {cluster.local: [10.0.0.1]}}}":                     "the cluster's own zone",
		"services: {loadBalancer: {addresses: [10.0.0.9-10.0.0.1]}}":                    "not a range of addresses",
		"services: {loadBalancer: {addresses: [10.96.0.0/28]}}":                         "the cluster's own range",
		"services: {loadBalancer: {addresses: [10.0.0.0/28, 10.0.0.7]}}":                "list each address once",
		"kubernetes: {kubeProxy: false}":                                                "podNetwork: none",
		"api: {serviceAccountIssuer: 'http://id.test'}":                                 "not an issuer",
	} {
		_, err := Load(layers(layer), nil)
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "\n") {
			t.Errorf("want one problem, got %v", err)
		}
	}
}

func TestAFlagsListAndAFileReplaceALowerLayers(t *testing.T) {
	c := load(t, layers(
		"settings: {etcd: {flags: {a: [1, 2], b: [1, 2], c: 1}}, files: {/etc/a: {text: a, mode: 600}}}",
		"pools: {master: {settings: {etcd: {flags: {a: [3], b: 3, c: []}}, files: {/etc/a: {path: /a}}}}}",
	), "settings.etcd.flags.d=[::1]:80")
	host, err := c.Host("master-1", "", "")
	must(t, err)
	same(t, host.Settings.Etcd.Flags, map[string]Flag{"a": {"3"}, "b": {"3"}, "c": {}, "d": {"[::1]:80"}})
	same(t, host.Settings.Files, map[string]File{"/etc/a": {Path: "/a"}})
	same(t, c.HostFilePaths(), []Path{"/a"})
	// A single value is shown as the first release showed it.
	if text := shown(t, c); !strings.Contains(text, `"c": "1"`) {
		t.Errorf("got %s", text)
	}
}

func TestARangeHoldsWhatItsPrefixDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	address := func() netip.Addr { return netip.AddrFrom4([4]byte{10, 0, byte(random.IntN(3)), byte(random.Int())}) }
	for range 2000 {
		prefix, other := netip.PrefixFrom(address(), 22+random.IntN(11)).Masked(), address()
		var fromPrefix, fromEnds AddressRange
		must(t, fromPrefix.UnmarshalText([]byte(prefix.String())))
		must(t, fromEnds.UnmarshalText([]byte(fromPrefix.String())))
		if fromEnds != fromPrefix || fromEnds.Contains(other) != prefix.Contains(other) {
			t.Fatalf("%s gives %s and then %s, and is asked for %s", prefix, fromPrefix, fromEnds, other)
		}
	}
}
