# Prints what another installer has set up, one item a line: a kind, a name and a content, the last two in base64.
# The positional parameters are the files to read. One that ends in a slash is a folder. It changes nothing.
item() {
	printf '%s %s ' "$1" "$(printf '%s' "$2" | base64 -w0)"
	base64 -w0
	echo
}

# containerd_says runs the program that is running, with its own flags, so that it reads the same files.
containerd_says() {
	tail -z -n +2 "/proc/$pid/cmdline" | xargs -0 sh -c '"$0" "$@" config '"$1" "/proc/$pid/exe" 2>/dev/null
}

for unit in kubelet etcd containerd; do
	pid=$(systemctl show -p MainPID --value "$unit") || exit
	[ "$pid" != 0 ] || continue
	item args "$unit" <"/proc/$pid/cmdline"
	grep -ziE '^(ETCD_[a-z0-9_]*|https?_proxy|no_proxy)=' "/proc/$pid/environ" | item env "$unit"
	for file in $(systemctl show -p DropInPaths --value "$unit"); do
		case $file in */"$unit".service.d/*) ;; *) continue ;; esac
		grep -q '^[[:space:]]*ExecStart[[:space:]]*=' "$file" || printf '%s' "$file" | item drop-in "$unit"
	done
	[ "$unit" = containerd ] || continue
	containerd_says dump | item containerd dump
	containerd_says default | item containerd default
done

for path; do
	case $path in */) depth=2 ;; *) depth=0 ;; esac
	[ -e "$path" ] || continue
	find -L "$path" -maxdepth $depth -type f -size -1025k -printf '%m %p\n' | while read -r mode file; do
		item "file-$mode" "$file" <"$file"
	done
done
echo end
