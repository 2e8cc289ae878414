# The steps of Kubernetes' page "Upgrading kubeadm clusters", to the capture in NEXT. To be quick, the script copies
# all files at once first, runs no `upgrade plan` and no preflight, and leaves etcd and the certificates as they are.
. "${0%/*}/common.sh"
quick='--skip-phases=preflight,addon --etcd-upgrade=false --certificate-renewal=false'

# A new kubelet restarts the static pods, and the first API server is the only one that this cluster's clients know.
retry() {
	until "$@"; do
		[ $SECONDS -lt 600 ]
		sleep 0.2
	done
}

copy() {
	cat "$NEXT/kubelet.tar" "$NEXT/kubeadm.tar" | on "$1" 'tar -xiPf -'
	is_master "$1" || return 0
	on "$1" 'tar -xPf -; for image in /opt/slipway/kube-*/image/image.tar; do
		/opt/slipway/bin/ctr -n k8s.io images import --local "$image" >/dev/null; done' <"$NEXT/images.tar"
}

# kube-proxy is a unit here, and so is upgraded with the kubelet.
upgrade_kubelet() {
	local node
	node=$(cat "$1.name")
	retry "$KUBECTL" --kubeconfig admin.conf drain "$node" --ignore-daemonsets
	on "$1" "tar -xPf -; ln -sf /opt/slipway/kubelet/$VERSION-*/kubelet /usr/local/bin
		systemctl daemon-reload; systemctl restart kubelet kube-proxy" <"$NEXT/$1.units.tar"
	# This is `kubectl uncordon`, which exits with 0 even if its request fails.
	retry "$KUBECTL" --kubeconfig admin.conf patch node "$node" -p '{"spec": {"unschedulable": false}}'
}

all copy $MASTERS $WORKERS
on "$first" "kubeadm upgrade apply --yes v$VERSION $quick" >&2
for master in ${MASTERS#* }; do on "$master" "kubeadm upgrade node $quick" >&2; done
for master in $MASTERS; do upgrade_kubelet "$master"; done
for worker in $WORKERS; do
	retry on "$worker" "kubeadm upgrade node $quick" >&2
	upgrade_kubelet "$worker"
done
