package ansible

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

//go:embed defaults.yaml
var defaultsYAML []byte

// defaults returns the installers' own values, by variable. The tests fail on a file that cannot be read.
var defaults = sync.OnceValue(func() (values map[string]string) {
	_ = yaml.Unmarshal(defaultsYAML, &values)
	return values
})

// derived are the variables that kubespray's sample computes from others. Any template counts as the sample's.
var derived = []string{
	"credentials_dir", "default_kubelet_config_dir", "dynamic_kubelet_configuration_dir", "kube_apiserver_ip",
	"kube_cert_dir", "kube_manifest_dir", "kube_proxy_nodeport_addresses", "kube_script_dir", "kube_token_dir",
	"kubeadm_certificate_key", "kubeadm_patches_dir", "metallb_speaker_enabled", "skydns_server",
	"skydns_server_secondary",
}

// isDefault reports whether a variable has the value that its installer gives it.
func isDefault(variable string, value any) bool {
	if template, isText := value.(string); isText && isJinja(template) {
		return slices.Contains(derived, variable)
	}
	want, known := defaults()[variable]
	if !known {
		return false
	}
	if want == "true" || want == "false" {
		on, err := boolean(value)
		return err == nil && on == (want == "true")
	}
	switch value := decoded(value).(type) {
	case map[string]any:
		// Before 2.26, kubeadm_patches was a map with a switch in it.
		return want == "" && (len(value) == 0 || value["enabled"] == false)
	case []any:
		got, err := texts(value)
		return err == nil && strings.Join(got, ",") == want
	}
	got, err := text(value)
	return err == nil && got == want
}

// otherDefaults names the old installer's defaults that Slipway's differ from, where the inventory sets nothing.
// They are not written, since a cluster that `up -i` has made cannot change them.
func otherDefaults(cluster keys, hosts []*host) []string {
	var installer string
	var old [][2]string
	switch {
	case slices.ContainsFunc(hosts, func(h *host) bool { return h.roles.kubespray }):
		installer = "kubespray"
		old = [][2]string{{"kubernetes.podCIDR", "10.233.64.0/18"}, {"kubernetes.serviceCIDR", "10.233.0.0/18"}}
	case slices.ContainsFunc(hosts, func(h *host) bool { return h.In("OSEv3") }):
		installer = "openshift-ansible"
		old = [][2]string{
			{"api.port", "8443"}, {"kubernetes.podCIDR", "10.128.0.0/14"}, {"kubernetes.nodePrefix", "23"},
			{"kubernetes.serviceCIDR", "172.30.0.0/16"},
		}
	}
	var unset []string
	for _, pair := range old {
		if _, isSet := cluster[parseKey(pair[0])]; !isSet {
			unset = append(unset, pair[0]+" to "+pair[1])
		}
	}
	if len(unset) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("Slipway's defaults differ from %s's; if a balancer, a firewall or a route "+
		"depends on the old ones, set %s", installer, strings.Join(unset, ", "))}
}
