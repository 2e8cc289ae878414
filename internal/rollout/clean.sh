# Undoes Slipway on a host. The stamp goes last, so that a run that stops early can be repeated.
[ -d "$state_dir" ] || { rm -rf "$run_dir"; exit 0; }
exclusive
touch "$manifest" "$folders"
ours() { grep -qxF "$unit_dir/$1.service" "$manifest"; }

# mounts_under prints the mount points beneath a folder, deepest first.
mounts_under() {
	while read -r _ _ _ _ point _; do
		case $point in "$1"/*) printf '%b\n' "$point" ;; esac
	done </proc/self/mountinfo | sort -r
}

# unmount_under fails, naming the mount, rather than let anything be deleted through it.
unmount_under() {
	mounts_under "$1" | while IFS= read -r point; do umount "$point" 2>/dev/null || true; done
	busy=$(mounts_under "$1")
	[ -z "$busy" ] || {
		printf 'still mounted, so nothing was deleted there; end what uses it, unmount it and run this again:\n%s\n' "$busy" >&2
		exit 1
	}
}

# empty deletes a folder, or only its content if it is a mount point itself.
empty() {
	[ -d "$1" ] || return 0
	folder=$(readlink -f "$1")
	unmount_under "$folder"
	for entry in "$folder"/* "$folder"/.[!.]*; do
		[ "$entry" = "$folder/lost+found" ] || rm -rf --one-file-system "$entry"
	done
	[ -L "$1" ] || rmdir "$1" 2>/dev/null || true
}

end_pods() {
	systemctl start containerd 2>/dev/null || return 0
	for task in $("$ctr" -n k8s.io tasks ls -q); do
		"$ctr" -n k8s.io tasks rm -f "$task" >/dev/null 2>&1 &
	done
	wait
	# The shims outlive containerd by design, and are in its unit.
	systemctl kill --signal KILL containerd
	retire containerd
}

# forget_rules deletes the cluster's own chains and the rules that jump to them, and leaves every other rule.
forget_rules() {
	chains='(KUBE-|FLANNEL-|CNI-HOSTPORT-|CNI-DN-)'
	for table in filter nat mangle raw; do
		rules=$("$1" -w -t $table -S 2>/dev/null) || continue
		{
			echo "*$table"
			printf '%s\n' "$rules" | grep -Ev "^-[NA] $chains" | grep -E -- "-j $chains|--comment \"(KUBE-ROUTER|rule to explicitly ACCEPT traffic that comply to network policies)" |
				while read -r _ rule; do printf '%s\n' "-D $rule"; done
			own=$(printf '%s\n' "$rules" | grep -E "^-N $chains" | cut -d' ' -f2)
			for chain in $own; do echo "-F $chain"; done
			for chain in $own; do echo "-X $chain"; done
			echo COMMIT
		} | "$1-restore" -w --noflush
	done
}

forget_network() {
	for link in cni0 flannel.1; do ip link del $link 2>/dev/null || true; done
	for namespace in /run/netns/cni-*; do ip netns del "${namespace##*/}" 2>/dev/null || true; done
	forget_rules iptables
	forget_rules ip6tables
	for set in $(ipset list -n 2>/dev/null | grep -E '^(inet6:)?(KUBE-|kube-router-)'); do ipset destroy "$set" || true; done
}

if ours kubelet; then
	retire kubelet
	end_pods
fi
for file in $(tac "$manifest"); do
	case $file in "$unit_dir"/*.service) name=${file##*/} && retire "${name%.service}" ;; esac
done
if ours kubelet; then
	forget_network
	for folder in "$kubelet_dir" /run/containerd "$containerd_dir" /run/flannel /var/lib/cni /var/log/pods /var/log/containers; do empty "$folder"; done
fi
! ours etcd || empty "$etcd_data"

for file in $(cat "$manifest"); do disown "$file"; done
empty "$software"
for folder in $(sort -ru "$folders"); do rmdir "$folder" 2>/dev/null || true; done
systemctl daemon-reload
rm -rf --one-file-system "$run_dir" "$good" "$originals" "$state_dir/record.json"
empty "$state_dir"
