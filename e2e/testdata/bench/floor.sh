# The floor: Slipway's own units, files and keys, in place beforehand, and each layer started on all hosts at once.
. "${0%/*}/common.sh"

place() {
	place_software "$1"
	on "$1" "tar -xPf -; $import_images; systemctl stop containerd; mkdir -p /run/slipway; [ ! -e /etc/kubernetes/pki/etcd ] || systemctl start slipway-etcd-user" <"$1.files.tar"
}

servers() {
	if is_master "$1"; then
		on "$1" "echo 'ETCD_INITIAL_CLUSTER_STATE=new
ETCD_INITIAL_CLUSTER=$MEMBERS' >/run/slipway/etcd-join.env; systemctl start etcd kube-apiserver containerd"
	else
		on "$1" "systemctl start containerd"
	fi
}

agents() {
	on "$1" 'cd /etc/systemd/system; systemctl start kube*.service flanneld'
}

case $1 in
place) all place $MASTERS $WORKERS ;;
start)
	all servers $MASTERS $WORKERS
	until curl -fsk -o /dev/null "https://$first:6443/readyz"; do sleep 0.1; done
	"$KUBECTL" --server "https://$first:6443" --insecure-skip-tls-verify --client-certificate root.crt --client-key root.key create --validate=false -f access.json -f nodes.json
	all agents $MASTERS $WORKERS
	;;
esac
