# What is in place before Slipway's clock starts.
. "${0%/*}/common.sh"

# preload gives a worker what kubeadm's has before it joins: a running containerd with its images.
# Slipway refuses a containerd that is not its own, so the host also gets the cluster's stamp and a list of those files.
preload() {
	on "$1" "tar -xPf -; systemctl enable --quiet slipway-kernel containerd; $import_images" <runtime.tar
	on "$1" 'cat >/var/lib/slipway/manifest' <runtime.list
	on "$first" 'cat /var/lib/slipway/stamp.json' | sed "s/$(cat "$first.name")/$(cat "$1.name")/" |
		on "$1" 'cat >/var/lib/slipway/stamp.json'
}

case $1 in
place) all place_software $MASTERS $WORKERS $NEWCOMERS ;;
preload) all preload $NEWCOMERS ;;
esac
