# How hosts hand programs to one another during a run. A request is a path, which holds the program's digest.

# serve answers at an address until its input ends.
serve() {
	systemd-socket-activate --listen="$1" --accept --inetd setpriv --reuid=65534 --regid=65534 --clear-groups timeout 3600 sh -c '
		read -r path
		case $path in *..*) ;; "$0"/*/*/*) cat "$path$1" 2>/dev/null || cat "$path" ;; esac' "$software" "$suffix" 2>/dev/null &
	trap 'kill $! 2>/dev/null' EXIT
	trap exit TERM HUP
	cat >/dev/null
}

# reaches allows for a server that is just starting, and does not try a host twice.
reaches() {
	case " $open " in *" $1 "*) return 0 ;; esac
	case " $shut " in *" $1 "*) return 1 ;; esac
	for _ in $(seq 30); do
		timeout 2 bash -c ': <"/dev/tcp/$0/$1"' "$1" "$port" 2>/dev/null && open="$open $1" && return 0
		[ $? != 124 ] || break
		sleep 0.05
	done
	shut="$shut $1"
	echo "shut $1"
	return 1
}

# fetch ADDRESS PATH SHA256 leaves the program beside its place, or leaves nothing.
fetch() {
	reaches "$1" || return 0
	if timeout 900 bash -c 'exec 3<>"/dev/tcp/$0/$1" && echo "$2" >&3 && exec cat <&3' "$1" "$port" "$2" >"$2$suffix" &&
		[ "$(sha256sum <"$2$suffix")" = "$3  -" ] && chmod 755 "$2$suffix" && touch -d "@$software_time" "$2$suffix"; then
		echo "got $2"
	else
		rm -f "$2$suffix"
	fi
}
open='' shut=''
