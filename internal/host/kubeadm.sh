# Shell functions that take a host over from kubeadm, and hand it back. What they move away is under $previous.

# finish_anyway keeps a lost connection from leaving a host with neither kubeadm's servers nor ours.
finish_anyway() {
	trap '' TERM HUP PIPE
	exclusive
}

# within SECONDS COMMAND... succeeds as soon as the command does.
within() {
	tries=$(($1 * 5))
	shift
	until "$@"; do
		[ $((tries -= 1)) -gt 0 ] || return 1
		sleep 0.2
	done
}

listener_of() { ss -Hltnp "sport = :$1" | sed -n 's/.*pid=\([0-9]*\).*/\1/p' | head -n 1; }
is_free() { [ -z "$(ss -Hltn "sport = :$1")" ]; }
has_ended() { [ ! -d "/proc/$1" ]; }

# remember notes how some units are now, and what our kubelet and our etcd will change. It does so only once.
remember() {
	[ ! -d "$previous" ] || return 0
	rm -rf "$previous.new"
	mkdir -p "$previous.new/files" "$previous.new/ran" "$previous.new/enabled"
	for unit; do
		! systemctl is-active --quiet "$unit" || touch "$previous.new/ran/$unit"
		link=$unit_dir/multi-user.target.wants/$unit.service
		[ ! -L "$link" ] || cp -a "$link" "$previous.new/enabled"
	done
	[ ! -e "$kubelet_client" ] || cp -pL "$kubelet_client" "$previous.new/kubelet-client.pem"
	[ ! -d "$etcd_data/member" ] || stat -c %u:%g "$etcd_data/member" >"$previous.new/etcd-owner"
	sync -f "$previous.new"
	mv "$previous.new" "$previous"
}

# claim lists a file as ours if it is there, and leaves it as it is.
claim() { [ ! -e "$1" ] || grep -qsxF "$1" "$manifest" || adopt "$1"; }

set_aside() {
	[ -e "$1" ] || [ -L "$1" ] || return 0
	mkdir -p "$previous/files${1%/*}"
	mv -T "$1" "$previous/files$1"
}

# mask_drop_ins hides those that would give a unit of ours the old command. A link of the same name does that.
mask_drop_ins() {
	for file in $(systemctl show -p DropInPaths --value "$1"); do
		case $file in */"$1".service.d/*) ;; *) continue ;; esac
		grep -q '^[[:space:]]*ExecStart[[:space:]]*=' "$file" || continue
		! grep -qxF "$file" "$manifest" || continue
		mask=$unit_dir/$1.service.d/${file##*/}
		set_aside "$mask"
		make_folder "${mask%/*}"
		echo "$mask" >>"$previous/masks"
		ln -s /dev/null "$mask"
	done
}

# stop_static_pod NAME PORT SECONDS has the kubelet stop one. Once its port is free, it gets so long to end.
stop_static_pod() {
	[ -e "$static_pods/$1.yaml" ] || return 0
	pid=$(listener_of "$2")
	set_aside "$static_pods/$1.yaml"
	[ -n "$pid" ] || return 0
	# A kubelet that misses the change looks again after 20 seconds.
	within 25 is_free "$2" || kill "$pid" || true
	within "$3" has_ended "$pid" || kill -KILL "$pid" || true
	within 30 has_ended "$pid" || {
		echo "the static pod $1 does not end: see its process $pid" >&2
		exit 1
	}
}

# put_back undoes set_aside and mask_drop_ins.
put_back() {
	if [ -e "$previous/masks" ]; then
		while IFS= read -r mask; do rm -f "$mask"; done <"$previous/masks"
		rm "$previous/masks"
	fi
	find "$previous/files" ! -type d -printf '/%P\n' | while IFS= read -r file; do
		mkdir -p "${file%/*}"
		mv -T "$previous/files$file" "$file"
	done
}

# is_kept is true of the files that serve on after a host has been handed back: the programs that the pods since then
# were started with, and the kubelet's certificate, which our API servers accept and kubeadm's do too.
is_kept() {
	case $1 in "$software"/bin/* | "$kubelet_dir"/pki/kubelet.crt | "$kubelet_dir"/pki/kubelet.key) ;; *) return 1 ;; esac
}

hand_back() {
	[ -d "$previous" ] || return 0
	rm -f "$taken_over"
	touch "$manifest" "$folders"
	for unit in kube-scheduler kube-controller-manager kube-apiserver etcd; do
		! ours "$unit" || retire "$unit"
	done
	[ ! -e "$previous/etcd-owner" ] || ! ours etcd || chown -R "$(cat "$previous/etcd-owner")" "$etcd_data/."
	retire_all
	undo_scripts
	forget_etcd_user
	sort -u "$manifest" | while IFS= read -r file; do is_kept "$file" || remove_ours "$file"; done
	put_back
	sort -ru "$folders" | while IFS= read -r folder; do rmdir "$folder" 2>/dev/null || true; done

	rm -f "$kubelet_dir"/pki/issuer-*
	if [ ! -e "$kubelet_client" ] && [ -e "$previous/kubelet-client.pem" ]; then
		cp -p "$previous/kubelet-client.pem" "$kubelet_dir/pki/kubelet-client-kubeadm.pem"
		ln -sf kubelet-client-kubeadm.pem "$kubelet_client"
	fi
	cp -a --remove-destination "$previous/enabled/." "$unit_dir/multi-user.target.wants"
	systemctl daemon-reload
	[ ! -e "$previous/ran/containerd" ] || systemctl start containerd
	[ ! -e "$previous/ran/kubelet" ] || systemctl start kubelet
	[ ! -e "$previous/ran/etcd" ] || systemctl start --no-block etcd
	mv "$previous" "$previous.old"
	rm -rf "$previous.old" "$good"
}

# remove_rest leaves the shim and runc, without which containerd would drop the containers that they started.
remove_rest() {
	for folder in "$software"/*; do
		case ${folder##*/} in bin | containerd | runc) ;; *) rm -rf --one-file-system "$folder" ;; esac
	done
	[ ! -d "$software/bin" ] || find "$software/bin" -xtype l -delete
	rmdir "$software" 2>/dev/null || true
	rm -f "$state_dir/stamp.json"
	rm -rf --one-file-system "$state_dir" "$run_dir"
}

# forget_kubeadm is for a host that leaves the cluster. It deletes the keys that kubeadm left, as `kubeadm reset`
# would, and what was kept of them for a handing back.
forget_kubeadm() {
	[ -d "$previous" ] || return 0
	rm -rf "$previous/files$static_pods" "$originals$kubernetes_dir" "$originals$kubelet_dir"
	put_back
	rm -f "$kubernetes_dir/super-admin.conf" "$kubernetes_dir/bootstrap-kubelet.conf"
	for folder in "$kubernetes_dir/pki" /etc/ssl/etcd/ssl; do
		[ ! -d "$folder" ] || find "$folder/" -type f \( -name '*.key' -o -name '*-key.pem' \) -delete
	done
}
