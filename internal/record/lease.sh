# Takes, renews, drops, shows or breaks this host's share of the lock. Times are the host's uptime, which no one can set.
set -e
# The flock is on a folder that is always there, so that a run which changes nothing leaves nothing.
exec 9<"${lease%/*/*}"
flock 9
read -r now _ </proc/uptime
now=${now%.*}
their_id='' their_origin='' ends=0 holder=''
[ ! -s "$lease" ] || read -r their_id their_origin ends holder <"$lease"

if [ "$verb" = release ]; then
	[ "$their_id" != "$id" ] || { rm -f "$lease"; rmdir "${lease%/*}" 2>/dev/null || true; }
	exit
fi
if [ "$verb" = show ] || [ "$verb" = break ]; then
	[ "$ends" -gt "$now" ] || exit 0
	[ "$verb" = show ] || [ "$holder" = "$me" ] || exit 0
	[ "$verb" = show ] || printf '%s %s %s %s\n' broken broken "$ends" "$holder" >"$lease"
	printf '%s %s' "$((ends - now))" "$holder"
	exit
fi
if [ "$their_id" != "$id" ] && [ "$ends" -gt "$now" ]; then
	if [ "$verb" = renew ] || [ "$their_origin" != "$origin" ]; then
		printf '%s %s' "$((ends - now))" "$holder"
		exit
	fi
fi
mkdir -p "${lease%/*}"
printf '%s %s %s %s\n' "$id" "$origin" "$((now + ttl + 1))" "$me" >"$lease.new"
mv "$lease.new" "$lease"
