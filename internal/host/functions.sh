# Shell functions for changing a host. The paths are set before this text.

# exclusive waits for any script that an earlier run left running.
exclusive() {
	mkdir -p "$run_dir"
	exec 8>"$run_dir/change.flock"
	flock 8
}

# make_folder makes a folder, and notes each level that was not there.
make_folder() {
	[ ! -d "$1" ] || return 0
	make_folder "${1%/*}"
	echo "$1" >>"$folders"
	mkdir "$1"
}

# adopt lists a path as ours, and first keeps aside what is there.
adopt() {
	if [ -d "$1" ] && [ ! -L "$1" ]; then
		echo "$1 is a folder, and is to be a file: move it away, or correct settings.files" >&2
		exit 1
	fi
	if [ -e "$1" ] || [ -L "$1" ]; then
		mkdir -p "$originals"
		[ -e "$originals$1" ] || cp -a --parents "$1" "$originals"
	fi
	make_folder "${1%/*}"
	echo "$1" >>"$manifest"
}

# sweep removes what a run that was cut off had sent for a path.
sweep() {
	for leftover in "$1".slipway-*; do
		if [ -e "$leftover" ] || [ -L "$leftover" ]; then rm -f "$leftover"; fi
	done
}

# remove_ours removes one of our files, and puts back what it replaced.
remove_ours() {
	sweep "$1"
	if [ -e "$originals$1" ] || [ -L "$originals$1" ]; then
		cp -a --remove-destination "$originals$1" "$1"
	else
		rm -f "$1"
	fi
	while read -r listed; do
		[ "$listed" = "$1" ] || echo "$listed"
	done <"$manifest" >"$manifest.new"
	mv "$manifest.new" "$manifest"
	rm -f "$originals$1"
}

# retire stops one of our units for good.
retire() {
	if ! systemctl stop "$1" 2>/dev/null && systemctl is-active --quiet "$1"; then
		echo "$1 does not stop: see journalctl -u $1" >&2
		exit 1
	fi
	systemctl reset-failed "$1" 2>/dev/null || true
	rm -f "$unit_dir/multi-user.target.wants/$1" "$unit_dir/multi-user.target.wants/$1.service" "$applied/$1" "$pending/$1"
}

ours() { grep -qxF "$unit_dir/$1.service" "$manifest"; }

# retire_all does so with each of our units, the last first.
retire_all() {
	tac "$manifest" | while IFS= read -r file; do
		name=${file##*/}
		case $file in
		"$unit_dir"/*.service) retire "${name%.service}" ;;
		"$unit_dir"/*.timer) retire "$name" && rm -f "/var/lib/systemd/timers/stamp-$name" ;;
		esac
	done
}

# undo_scripts follows retire_all, since systemd runs no ExecStop for a unit whose start failed halfway.
undo_scripts() {
	! grep -qxF /etc/slipway/firewall.sh "$manifest" || [ ! -e /etc/slipway/firewall.sh ] || sh /etc/slipway/firewall.sh close
	! grep -qxF /etc/slipway/hosts.sh "$manifest" || [ ! -e /etc/slipway/hosts.sh ] || sh /etc/slipway/hosts.sh remove
	! grep -qxF /etc/slipway/selinux.sh "$manifest" || [ ! -e /etc/slipway/selinux.sh ] || sh /etc/slipway/selinux.sh restore
}

# forget_etcd_user deletes that user if we made it.
forget_etcd_user() {
	! ours slipway-etcd-user || [ "$(getent passwd etcd | cut -d: -f5)" != Slipway ] || userdel etcd
}
