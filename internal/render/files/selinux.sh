# Managed by Slipway. Usage: sh selinux.sh set | restore
# The booleans are set at each boot and never in the stored policy, so a boot without this unit has the host's own.
set -eu
changed=/run/slipway/selinux
mkdir -p $changed
case $1 in
set)
	for boolean in {{join . " "}}; do
		# A policy without the boolean does not confine that program in this way.
		[ -e /sys/fs/selinux/booleans/$boolean ] || continue
		[ "$(cut -c1 /sys/fs/selinux/booleans/$boolean)" = 0 ] || continue
		touch $changed/$boolean
		setsebool $boolean on
	done
	;;
restore)
	for boolean in $(ls $changed); do
		setsebool "$boolean" off
		rm "$changed/$boolean"
	done
	;;
esac
