# kubeadm at its quickest: no preflight, ECDSA keys, no load balancer, and workers joining beside the control plane.
. "${0%/*}/common.sh"
token=abcdef.0123456789abcdef key=$(printf %064d 1)

place() {
	archives="node.tar $1.units.tar kubeadm.tar"
	if is_master "$1"; then archives="$archives images.tar"; else archives="$archives coredns.tar"; fi
	cat $archives | on "$1" "tar -xiPf -; ln -s /opt/slipway/kubelet/*/kubelet /usr/local/bin
		cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \$KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
END
		$import_images"
}

# These are the units and the CoreDNS that Slipway runs.
add_ons() {
	[ -n "${ADD_ONS:-}" ] || return 0
	# kubeadm may return before the kubelet has made its Node.
	until "$KUBECTL" --kubeconfig admin.conf patch node "$(cat "$1.name")" -p "{\"spec\": {\"podCIDR\": \"$(cat "$1.range")\"}}"; do
		[ $SECONDS -lt 300 ]
		sleep 0.2
	done
	on "$1" 'cat >/etc/kubernetes/network.conf; systemctl start kube-proxy flanneld kube-router' <admin.conf
}

join() {
	on "$1" "kubeadm join $first:6443 --token $token --discovery-token-unsafe-skip-ca-verification --skip-phases=preflight ${2:-}"
	add_ons "$1"
}

place_and_join() {
	place "$1"
	join "$1"
}

init() {
	on "$first" 'cat >/root/init.yaml; kubeadm init --config /root/init.yaml --upload-certs >&2; cat /etc/kubernetes/admin.conf' >admin.conf <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $token}]
certificateKey: "$key"
localAPIEndpoint: {advertiseAddress: $first}
skipPhases: [preflight, addon, show-join-command]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$VERSION
controlPlaneEndpoint: $first:6443
encryptionAlgorithm: ECDSA-P256
imageRepository: slipway.invalid
etcd: {local: {imageTag: v$VERSION}}
networking: {serviceSubnet: 10.96.0.0/16}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
$(grep -E '^(cgroupDriver|failCgroupV1|failSwapOn|oomScoreAdj|imageGCHigh|evictionHard|resolvConf)' kubelet.yaml)
END
}

case $1 in
place) all place $MASTERS $WORKERS ;;
place-newcomers) all place $NEWCOMERS ;;
join) all join $NEWCOMERS ;;
place-and-join) all place_and_join $NEWCOMERS ;;
start)
	init
	{ add_ons "$first"; [ -z "${ADD_ONS:-}" ] || "$KUBECTL" --kubeconfig admin.conf create --validate=false -f dns.json; } &
	dns=$!
	all join $WORKERS &
	workers=$!
	for master in ${MASTERS#* }; do join "$master" "--control-plane --certificate-key $key --apiserver-advertise-address $master"; done
	wait $dns
	wait $workers
	;;
esac
