# Managed by Slipway. Usage: sh keys.sh write | check | remove KEY_IN_USE
set -eu
verb=$1 in_use=${2:-} list={{.List}} applied={{.Applied}} mark='{{.Mark}}'
[ "$verb" != remove ] || list=/dev/null

# has reports whether a line holds the base64 of a key in a list.
has() { [ -s "$1" ] && printf '%s\n' "$2" | grep -qF "$(cut -d' ' -f1 "$1")"; }

# wanted prints the file as it should be. A line goes only if it has the mark and its key was once in the list.
wanted() {
	others=$([ ! -e "$file" ] || while IFS= read -r line || [ -n "$line" ]; do
		case $line in
		*"${in_use:-$mark$mark}"*) ;;
		*"$mark") ! has "$applied" "$line" && ! has "$list" "$line" || continue ;;
		esac
		printf '%s\n' "$line"
	done <"$file")
	[ -z "$others" ] || printf '%s\n' "$others"
	# A key that someone else put there keeps their options.
	while read -r key line; do
		printf '%s\n' "$others" | grep -v '^ *#' | grep -qF "$key" || printf '%s\n' "$line$mark"
	done <"$list"
}

for user in $(cat {{.Users}}); do
	home=$(getent passwd "$user" | cut -d: -f6)
	[ -d "$home" ] || continue
	file=$(readlink -m "$home/.ssh/authorized_keys")
	text=$(wanted)
	[ "$(printf '%s\n' "$text" | sort)" != "$([ ! -e "$file" ] || sort "$file")" ] || continue
	[ "$verb" != check ] || exit 1
	if [ ! -e "$file" ]; then
		[ -d "${file%/*}" ] || install -d -m 700 -o "$user" "${file%/*}"
		install -m 600 -o "$user" /dev/null "$file"
		! command -v restorecon >/dev/null || restorecon -R "${file%/*}"
	fi
	# The copy has the owner, mode and label, and a full disk stops this before the rename.
	cp -a --remove-destination "$file" "$file.slipway"
	printf '%s\n' "$text" >"$file.slipway"
	sync "$file.slipway"
	mv "$file.slipway" "$file"
done
[ "$verb" != write ] || cp "$list" "$applied"
