# The automated control-plane, etcd and node checks of the CIS Kubernetes Benchmark 1.12, with the conditions that kube-bench
# publishes for them. A unit file stands for a pod specification. Prints "ID|RESULT|WHAT" for a control-plane host.
check() { if eval "$3" >/dev/null 2>&1; then echo "$1|pass|$2"; else echo "$1|fail|$2"; fi; }
private() { [ -e "$1" ] && [ $((0$(stat -c %a "$1") & ~0$2)) = 0 ]; }
owner() { [ -e "$1" ] && [ -z "$(find "$1" ! -user "$2" -o ! -group "$2")" ]; }
file() {
	check "$1" "\`$3\` has mode 600" "private $4 600"
	check "$2" "\`$3\` is root's" "owner $4 root"
}

# value FLAG prints it from the running process of $unit.
value() { tr '\0' '\n' <"/proc/$(systemctl show -P MainPID "$unit")/cmdline" | sed -n "s/^--$1=//p"; }
given() { id=$1 && shift && check "$id" "$unit has $(printf '`--%s` ' "$@")" "$(printf '[ -n "$(value %s)" ] && ' "$@") true"; }
has() { check "$1" "$unit's \`--$2\` has \`$3\`" "value $2 | tr , '\n' | grep -qx $3"; }
lacks() { check "$1" "$unit's \`--$2\` is not \`$3\`" "systemctl is-active $unit && ! value $2 | tr , '\n' | grep -qx '$3'"; }
least() { check "$1" "$unit's \`--$2\` is at least $3" "[ \"\$(value $2)\" -ge $3 ]"; }
# kubelet ID WHAT TEST tries a Python expression on the running kubelet's configuration, c.
kubelet() {
	check "$1" "the kubelet $2" "/opt/slipway/bin/kubectl --kubeconfig $k/admin.conf get --raw /api/v1/nodes/$(hostname)/proxy/configz |
		python3 -c 'import json, sys; c = json.load(sys.stdin)[\"kubeletconfig\"]; assert $3'"
}

k=/etc/kubernetes units=/etc/systemd/system
file 1.1.1 1.1.2 kube-apiserver.service $units/kube-apiserver.service
file 1.1.3 1.1.4 kube-controller-manager.service $units/kube-controller-manager.service
file 1.1.5 1.1.6 kube-scheduler.service $units/kube-scheduler.service
file 1.1.7 1.1.8 etcd.service $units/etcd.service
check 1.1.11 "etcd's data has mode 700" "private /var/lib/etcd 700"
check 1.1.12 "etcd's data is the user etcd's" "owner /var/lib/etcd etcd"
file 1.1.13 1.1.14 admin.conf $k/admin.conf
file 1.1.15 1.1.16 scheduler.conf $k/scheduler.conf
file 1.1.17 1.1.18 controller-manager.conf $k/controller-manager.conf
check 1.1.19 "all under \`pki\` is root's" "owner $k/pki root"

unit=kube-apiserver
check 1.2.2 "$unit has no \`--token-auth-file\`" '[ -z "$(value token-auth-file)" ]'
given 1.2.4 kubelet-client-certificate kubelet-client-key
given 1.2.5 kubelet-certificate-authority
lacks 1.2.6 authorization-mode AlwaysAllow
has 1.2.7 authorization-mode Node
has 1.2.8 authorization-mode RBAC
lacks 1.2.10 enable-admission-plugins AlwaysAdmit
lacks 1.2.12 disable-admission-plugins ServiceAccount
lacks 1.2.13 disable-admission-plugins NamespaceLifecycle
has 1.2.14 enable-admission-plugins NodeRestriction
has 1.2.15 profiling false
given 1.2.16 audit-log-path
least 1.2.17 audit-log-maxage 30
least 1.2.18 audit-log-maxbackup 10
least 1.2.19 audit-log-maxsize 100
lacks 1.2.21 service-account-lookup false
given 1.2.22 service-account-key-file
given 1.2.23 etcd-certfile etcd-keyfile
given 1.2.24 tls-cert-file tls-private-key-file
given 1.2.25 client-ca-file
given 1.2.26 etcd-cafile
has 1.2.30 service-account-extend-token-expiration false

unit=kube-controller-manager
has 1.3.2 profiling false
has 1.3.3 use-service-account-credentials true
given 1.3.4 service-account-private-key-file
given 1.3.5 root-ca-file
lacks 1.3.6 feature-gates RotateKubeletServerCertificate=false
has 1.3.7 bind-address 127.0.0.1

unit=kube-scheduler
has 1.4.1 profiling false
has 1.4.2 bind-address 127.0.0.1

unit=etcd
given 2.1 cert-file key-file
has 2.2 client-cert-auth true
lacks 2.3 auto-tls true
given 2.4 peer-cert-file peer-key-file
has 2.5 peer-client-cert-auth true
lacks 2.6 peer-auto-tls true

file 4.1.1 4.1.2 kubelet.service $units/kubelet.service
file 4.1.5 4.1.6 kubelet.conf $k/kubelet.conf
file 4.1.9 4.1.10 config.yaml /var/lib/kubelet/config.yaml
kubelet 4.2.1 "refuses anonymous calls" 'not c["authentication"]["anonymous"]["enabled"]'
kubelet 4.2.2 "does not allow everything" 'c["authorization"]["mode"] != "AlwaysAllow"'
kubelet 4.2.3 "has a client CA" 'c["authentication"]["x509"]["clientCAFile"]'
kubelet 4.2.6 "keeps its iptables chains" 'c["makeIPTablesUtilChains"]'
kubelet 4.2.10 "rotates its certificate" 'c["rotateCertificates"]'
check 4.3.1 "kube-proxy's metrics are on loopback only" '[ "$(ss -Hltn sport 10249 | tr -s " " | cut -d" " -f4)" = 127.0.0.1:10249 ]'
