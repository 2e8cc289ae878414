package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// examples are the lines that each command's help shows, by the command's path.
var examples = map[string][]string{
	"slipway": {"slipway init && slipway up"},
	"slipway adopt": {
		"slipway adopt 10.0.0.11 --user ops --name prod > cluster.yaml",
		"slipway up --adopt",
	},
	"slipway backup": {`slipway backup prod.age --recipient "$(cat ~/.ssh/id_ed25519.pub)"`},
	"slipway bundle": {
		"slipway bundle create prod.bundle",
		"slipway up --bundle prod.bundle",
	},
	"slipway bundle create": {"slipway bundle create prod.bundle --arch amd64,arm64"},
	"slipway bundle list":   {"slipway bundle list prod.bundle"},
	"slipway cache":         {"slipway cache fill"},
	"slipway cache fill":    {"slipway cache fill -f prod.yaml"},
	"slipway cache path":    {"slipway cache path kubectl"},
	"slipway certs": {
		"slipway certs",
		"slipway certs rotate ca",
	},
	"slipway certs rotate":                     {"slipway certs rotate encryption-key"},
	"slipway certs rotate ca":                  {"slipway certs rotate ca --stop-after trust"},
	"slipway certs rotate encryption-key":      {"slipway certs rotate encryption-key --yes"},
	"slipway certs rotate service-account-key": {"slipway certs rotate service-account-key --yes"},
	"slipway certs rotate-ca":                  {"slipway certs rotate-ca --stop-after trust"},
	"slipway certs rotate-encryption-key":      {"slipway certs rotate-encryption-key --yes"},
	"slipway certs rotate-service-account-key": {"slipway certs rotate-service-account-key --yes"},
	"slipway cluster":                          {"slipway cluster create aws demo"},
	"slipway cluster add-nodes":                {"slipway cluster add-nodes aws demo --nodes 2 --infra 0"},
	"slipway cluster config":                   {"slipway cluster config aws demo"},
	"slipway cluster create":                   {"slipway cluster create aws demo --masters 3 --nodes 4"},
	"slipway cluster list":                     {"slipway cluster list aws"},
	"slipway cluster service":                  {"slipway cluster service aws demo restarted"},
	"slipway cluster terminate":                {"slipway cluster terminate aws demo --force"},
	"slipway cluster update":                   {"slipway cluster update aws demo"},
	"slipway config":                           {"slipway config validate"},
	"slipway config origin":                    {"slipway config origin settings.kubelet.maxPods --host compute-1"},
	"slipway config schema":                    {"slipway config schema > cluster.schema.json"},
	"slipway config show":                      {"slipway config show -f cluster.yaml -f prod.yaml"},
	"slipway config validate":                  {"slipway config validate -f prod.yaml"},
	"slipway convert":                          {"slipway convert hosts.ini --name prod > cluster.yaml"},
	"slipway down":                             {"slipway down -f staging.yaml"},
	"slipway etcd":                             {"slipway etcd status"},
	"slipway etcd defrag":                      {"slipway etcd defrag --yes"},
	"slipway etcd status":                      {"slipway etcd status --output json"},
	"slipway exec":                             {"slipway exec --role worker -- uptime"},
	"slipway history":                          {"slipway history --output json"},
	"slipway init":                             {"slipway init prod --provider ssh"},
	"slipway inventory":                        {"slipway inventory --list"},
	"slipway kubeconfig": {
		"slipway kubeconfig --merge",
		"slipway kubeconfig --user developer --group team --ttl 8h > developer.kubeconfig",
	},
	"slipway list": {
		"slipway list",
		"slipway list -f cluster.yaml",
	},
	"slipway logs": {
		"slipway logs compute-1 kubelet --since 10m",
		"slipway logs --role control-plane kube-apiserver -f",
	},
	"slipway node":         {"slipway node replace master-2"},
	"slipway node join":    {"slipway node join 10.0.0.24 --pool compute --name compute-4"},
	"slipway node remove":  {"slipway node remove compute-2"},
	"slipway node replace": {"slipway node replace master-2"},
	"slipway patch":        {"slipway patch --limit compute --reboot"},
	"slipway plan": {
		"slipway plan",
		"slipway plan --out change.plan && slipway up --plan change.plan",
	},
	"slipway reboot":  {"slipway reboot --limit compute-1"},
	"slipway render":  {"slipway render --out rendered"},
	"slipway restore": {"slipway restore prod.age --identity ~/.ssh/id_ed25519"},
	"slipway ssh": {
		"slipway ssh master-1",
		"slipway ssh compute-1 -- df -h /var/lib",
	},
	"slipway status": {
		"slipway status",
		"slipway status --deep",
	},
	"slipway support-bundle": {"slipway support-bundle support.tar.gz"},
	"slipway unlock":         {"slipway unlock"},
	"slipway up": {
		"slipway up",
		"slipway up --set pools.compute.count=5 --yes",
	},
	"slipway version": {"slipway version --kubernetes"},
}

// addExamples gives a command, and all below it, their examples.
func addExamples(cmd *cobra.Command) {
	cmd.Example = "  " + strings.Join(examples[cmd.CommandPath()], "\n  ")
	for _, sub := range cmd.Commands() {
		addExamples(sub)
	}
}
