# Undoes Slipway on a host. The stamp goes last, so that a run that stops early can be repeated.
export LC_ALL=C

# key_in_use prints the text that marks, in authorized_keys, the line that this run logged in with.
# If the run may use any key, that is the mark that all of Slipway's lines have.
key_in_use() {
	if [ "$login_key_sum" = "$unknown_key" ]; then
		printf '%s' "$key_mark"
		return
	fi
	[ -e "$state_dir/keys.applied" ] || return 0
	while read -r key _; do
		[ "$(printf '%s' "$key" | base64 -d | sha256sum)" != "$login_key_sum  -" ] || printf '%s\n' "$key"
	done <"$state_dir/keys.applied" | sort -u
}

# mounts_under prints the mount points beneath a folder, deepest first, escaped as the kernel has them.
mounts_under() {
	prefix=$(readlink -m "$1" | sed 's/\\/\\134/g; s/ /\\040/g; s/\t/\\011/g')
	cut -d' ' -f5 /proc/self/mountinfo | sort -r | while read -r point; do
		case $point in "$prefix"/*) printf '%s\n' "$point" ;; esac
	done
}

# each_mount runs a command on each of them. The zero keeps %b from taking a name's digit for part of an escape.
each_mount() {
	mounts=$(mounts_under "$1" | sed 's/\\/\\0/g')
	shift
	printf '%s\n' "$mounts" | while read -r point; do
		[ -z "$point" ] || "$@" "$(printf '%b' "$point")" || true
	done
}

# release unmounts the pods' mounts. They are made slaves first, or unmounting
# within a bound volume would also unmount what the user has at its source.
release() {
	each_mount "$1" timeout 30 mount --make-slave 2>/dev/null
	each_mount "$1" timeout 30 umount 2>/dev/null
}

# refuse_mounts fails, naming the mounts, rather than let anything be deleted through one.
refuse_mounts() {
	busy=$(for folder; do each_mount "$folder" printf '%s\n'; done)
	[ -z "$busy" ] || {
		printf 'still mounted, so nothing was deleted there; end what uses it, unmount it and run this again:\n%s\n' "$busy" >&2
		exit 1
	}
}

# empty deletes folders, or only the content of one that is a mount point or a link.
empty() {
	for top; do
		[ -d "$top" ] || continue
		refuse_mounts "$top"
		for entry in "$top"/..?* "$top"/.[!.]* "$top"/*; do
			case $entry in "$top/lost+found" | "$state_dir/stamp.json") ;; *) rm -rf --one-file-system "$entry" ;; esac
		done
		rmdir "$top" 2>/dev/null || true
	done
}

# end_pods asks runc and not containerd, which may be unable to start.
end_pods() {
	for container in /run/containerd/runc/k8s.io/*; do
		[ ! -d "$container" ] || "${ctr%/*}/runc" --root "${container%/*}" delete --force "${container##*/}" &
	done
	wait
	# The shims outlive containerd by design, and are in its unit.
	systemctl kill --signal KILL containerd 2>/dev/null || true
	retire containerd
	systemctl stop kubepods.slice 2>/dev/null || true
}

# forget_rules deletes the cluster's own chains and the rules that jump to them, and leaves every other rule.
forget_rules() {
	for table in filter nat mangle raw; do
		rules=$("$1" -w -t $table -S 2>/dev/null) || continue
		chains="KUBE-|$network_chains|CNI-HOSTPORT-|CNI-DN-"
		# Another runtime's published ports share portmap's chains.
		if printf '%s\n' "$rules" | grep 'dnat name: ' | grep -qvF 'name: \"slipway\"'; then
			chains="KUBE-|$network_chains"$(printf '%s\n' "$rules" | sed -n 's/.*name: \\"slipway\\".* -j /|/p' | tr -d '\n')
		fi
		own=$(printf '%s\n' "$rules" | grep -E "^-N ($chains)" | cut -d' ' -f2)
		[ -n "$own" ] || continue
		{
			echo "*$table"
			printf '%s\n' "$rules" | grep -Ev "^-[NA] ($chains)" |
				grep -E -- "-j ($chains)|--comment \"(KUBE-ROUTER|rule to explicitly ACCEPT traffic that comply to network policies)" | sed 's/^-A/-D/'
			for chain in $own; do echo "-F $chain"; done
			for chain in $own; do echo "-X $chain"; done
			echo COMMIT
		} | "$1-restore" -w --noflush
	done
}

forget_network() {
	for link in $(ip -brief link | sed 's/[@ ].*//' | grep -Ex "$network_links"); do ip link del "$link" 2>/dev/null || true; done
	for namespace in /run/netns/cni-*; do
		[ -n "$(ip netns pids "${namespace##*/}" 2>/dev/null)" ] || ip netns del "${namespace##*/}" 2>/dev/null || true
	done
	! ip -6 rule del priority "$network_routes" table "$network_routes" 2>/dev/null ||
		ip -6 route flush table "$network_routes"
	forget_rules iptables
	forget_rules ip6tables
	printf '%s\n' "ip kube-proxy" "ip6 kube-proxy" "$network_tables" | while read -r family name; do
		nft delete table "$family" "$name" 2>/dev/null || true
	done
	for set in $(ipset list -n 2>/dev/null | grep -E "^(inet6:)?(KUBE-|$network_sets)"); do ipset destroy "$set" || true; done
	rm -f /var/lib/cni/results/slipway-* /var/lib/cni/results/cni-loopback-*
}

# restore_sysctls puts back the values from before the cluster, but not one that something else may have come to need.
restore_sysctls() {
	[ -e "$state_dir/sysctl.before" ] || return 0
	while read -r key _ value; do
		! grep -qs "^[[:space:]-]*${key}[[:space:]]*=" /etc/sysctl.conf /etc/sysctl.d/*.conf /run/sysctl.d/*.conf || continue
		case $key in
		net.ipv4.ip_forward | net.ipv6.* | net.bridge.*)
			! ip -d -o link show | grep -Eq '\\ +(bridge|veth|tun|wireguard|ppp|gre|ipip|vxlan|vti|xfrm) ' || continue
			;;
		esac
		sysctl -qw "$key=$value" 2>/dev/null || true
	done <"$state_dir/sysctl.before"
}

# delete_clear_backups deletes the backups that are not encrypted, and so give away the cluster's keys.
delete_clear_backups() {
	for file in "$backups"/*.backup "$backups"/.partial*; do
		[ ! -f "$file" ] || head -c 18 "$file" | grep -qxF age-encryption.org || rm -f "$file"
	done
	rmdir "$backups" 2>/dev/null || true
}

[ -d "$state_dir" ] || { empty "$run_dir"; exit 0; }
exclusive
touch "$manifest" "$folders"

# The positional parameters are the folders to delete.
set -- "$software"
! ours etcd || set -- "$@" "$etcd_data"
if ours kubelet; then
	set -- "$@" "$kubelet_dir" /run/containerd "$containerd_dir" /var/log/pods /var/log/containers
	for folder in $network_folders; do set -- "$@" "$folder"; done
	retire kubelet
	end_pods
fi
retire_all
if ours kubelet; then
	for folder in "$kubelet_dir" /run/containerd "$containerd_dir"; do release "$folder"; done
fi
refuse_mounts "$@" "$run_dir" "$state_dir"

undo_scripts
! grep -qxF /etc/slipway/keys.sh "$manifest" || [ ! -e /etc/slipway/keys.sh ] || sh /etc/slipway/keys.sh remove "$(key_in_use)"
if ours kubelet; then
	forget_network
	rm -f /run/nri/nri.sock
	rmdir /run/nri /var/lib/cni/results /var/lib/cni /usr/libexec/kubernetes/kubelet-plugins/volume/exec \
		/usr/libexec/kubernetes/kubelet-plugins/volume /usr/libexec/kubernetes/kubelet-plugins /usr/libexec/kubernetes 2>/dev/null || true
fi
empty "$@"
[ "$delete_backups" = false ] || delete_clear_backups
! ours etcd || [ ! -d "$etcd_data" ] || chown -R root: "$etcd_data/." # a mount point stays
forget_etcd_user
forget_kubeadm

sort -u "$manifest" | while IFS= read -r file; do remove_ours "$file"; done
restore_sysctls
sort -ru "$folders" | while IFS= read -r folder; do rmdir "$folder" 2>/dev/null || true; done
systemctl daemon-reload
empty "$run_dir" "$state_dir"
rm -f "$state_dir/stamp.json"
rmdir "$state_dir" 2>/dev/null || true
