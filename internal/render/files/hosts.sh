# Managed by Slipway. Usage: sh hosts.sh write | check | remove
set -eu
hosts=$(readlink -f "${2:-/etc/hosts}") block=${0%/*}/hosts
begin='# BEGIN Slipway: `slipway up` undoes changes in this block' end='# END Slipway'

# wanted prints the file with its block replaced, in its place. Lines after a first mark that has lost its second are the user's.
wanted() {
	inside=false held= placed=false
	while IFS= read -r line || [ -n "$line" ]; do
		case $inside$line in
		*"$begin"*) printf %s "$held" && inside=true held= ;;
		true"$end"*) $placed || ours; inside=false held= placed=true ;;
		false"$end"*) ;;
		true*) held="$held$line
" ;;
		*) printf '%s\n' "$line" ;;
		esac
	done <"$hosts"
	printf %s "$held"
	$placed || ours
}

ours() { [ "$verb" = remove ] || printf '%s\n' "$begin" "$(cat "$block")" "$end"; }

verb=$1
[ -e "$hosts" ] || [ "$verb" = check ] || touch "$hosts"
[ "$(wanted)" != "$(cat "$hosts")" ] || exit 0
[ "$verb" != check ] || exit 1
# The copy has the owner, mode and label. A container's own file is a mount, and cannot be renamed over.
cp -a "$hosts" "$hosts.slipway"
wanted >"$hosts.slipway"
sync "$hosts.slipway"
mv "$hosts.slipway" "$hosts" 2>/dev/null || { cat "$hosts.slipway" >"$hosts" && rm "$hosts.slipway"; }
