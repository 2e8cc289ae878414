# count prints how many lines of a text match a pattern.
count() { printf '%s\n' "$1" | grep -c -e "$2" || true; }

# last_jump takes a listing, a built-in chain and a target's prefix. It prints the last such rule's number, or 0.
last_jump() {
	found=$(printf '%s\n' "$1" | grep -e "^-A $2 " | grep -n -e " -j $3" | tail -n 1)
	found=${found%%:*}
	echo "${found:-0}"
}

# Our jumps follow the last of kube-router's and kube-proxy's. Both put theirs first, so that is ahead of the user's rules.
iptables_open() {
	have=$("$1" -w -S)
	{
		printf '*filter\n:SLIPWAY-INPUT - [0:0]\n:SLIPWAY-FORWARD - [0:0]\n'
		iptables_rules
		for chain in INPUT FORWARD; do
			ours=$(last_jump "$have" $chain SLIPWAY-) theirs=$(last_jump "$have" $chain KUBE-)
			[ "$ours" -le "$theirs" ] || continue
			echo "-I $chain $((theirs + 1)) -j SLIPWAY-$chain"
			[ "$ours" = 0 ] || echo "-D $chain -j SLIPWAY-$chain"
		done
		echo COMMIT
	} | "$1-restore" -w --noflush
}

iptables_check() {
	have=$("$1" -w 5 -S)
	[ "$(count "$have" '^-A SLIPWAY-')" = "$(count "$(iptables_rules)" .)" ] && [ "$(count "$have" "$digest")" = 1 ] || return 1
	for chain in INPUT FORWARD; do
		[ "$(last_jump "$have" $chain SLIPWAY-)" -gt "$(last_jump "$have" $chain KUBE-)" ] || return 1
	done
}

iptables_close() {
	have=$("$1" -w -S 2>/dev/null | grep SLIPWAY-) || return 0
	{
		echo '*filter'
		printf '%s\n' "$have" | while read -r verb rule; do
			case "$verb $rule" in "-A "*" -j SLIPWAY-"*) printf '%s\n' "-D $rule" ;; esac
		done
		printf '%s\n' "$have" | while read -r verb chain; do
			case "$verb $chain" in "-N SLIPWAY-"*) printf '%s\n' "-F $chain" "-X $chain" ;; esac
		done
		echo COMMIT
	} | "$1-restore" -w --noflush
}

# What one nftables table accepts another may still drop, so our chains go in the user's table.
# The cluster's own chains are in other tables, and see every packet as before.
nft_open() {
	{
		for chain in slipway-input slipway-forward; do printf '%s\n' "add chain $1 $2 $chain" "flush chain $1 $2 $chain"; done
		nft_rules "$1" "$2"
		nft list chain "$1" "$2" "$3" | grep -q "jump slipway-$4" || echo "insert rule $1 $2 $3 jump slipway-$4"
	} | nft -f -
}

nft_check() {
	have=$(nft --terse list table "$1" "$2" | sed -n '/^.chain slipway-/,/^.}/p')
	[ "$(count "$have" ' accept')" = "$(count "$(nft_rules)" .)" ] && [ "$(count "$have" "$digest")" = 1 ] &&
		nft list chain "$1" "$2" "$3" | grep -q "jump slipway-$4"
}

nft_close() {
	have=$(nft --terse --handle list table "$1" "$2" | grep -E '^.chain |jump slipway-(input|forward) ')
	{
		printf '%s\n' "$have" | while read -r word name rest; do
			if [ "$word" = chain ]; then chain=$name; else echo "delete rule $1 $2 $chain handle ${rest##* }"; fi
		done
		printf '%s\n' "$have" | while read -r word name _; do
			case "$word $name" in "chain slipway-input" | "chain slipway-forward") printf '%s\n' "flush chain $1 $2 $name" "delete chain $1 $2 $name" ;; esac
		done
	} | nft -f -
}

# firewalld_zones prints the zones that packets can land in, but for the one that accepts all.
firewalld_zones() {
	{
		ask_firewalld "" getDefaultZone
		ask_firewalld .zone getActiveZones | grep -oE '"[^" ]+" [0-9]+ "(interfaces|sources)"'
	} | cut -d'"' -f2 | grep -vx trusted | sort -u
}

# firewalld_change takes a command, a zone, add or remove, and on its input the rules.
firewalld_change() {
	command=$1 option=--$3-rich-rule
	set -- --zone "$2"
	while read -r rule; do [ -z "$rule" ] || set -- "$@" "$option" "$rule"; done
	[ $# = 2 ] || $command "$@" >/dev/null
}

# firewalld_sync takes a command and the zones that should have our rules. It adds before it removes.
firewalld_sync() {
	listing=$($1 --list-all-zones)
	have=$(printf '%s\n' "$listing" | while IFS= read -r line; do
		case $line in
		[![:space:]]*) zone=${line%% *} ;;
		*"$mark"*) echo "$zone $mark${line#*"$mark"}" ;;
		esac
	done)
	want=$(for zone in $2; do firewalld_rules | while read -r rule; do echo "$zone $rule"; done; done)
	for zone in $(printf '%s\n' "$have" "$want" | cut -d' ' -f1 | sort -u); do
		printf '%s\n' "$want" | grep -vxF -e "$have" | grep "^$zone " | cut -d' ' -f2- | firewalld_change "$1" "$zone" add
		printf '%s\n' "$have" | grep -vxF -e "$want" | grep "^$zone " | cut -d' ' -f2- | firewalld_change "$1" "$zone" remove
	done
}

pods_have_zone() { [ -z "$pods" ] || [ "$(ask_firewalld .zone getZoneOfSource s "$pods")" != 's ""' ]; }

# firewalld is never reloaded, which would lose the user's runtime rules: both of its configurations are changed instead.
firewalld_open() {
	zones=$(firewalld_zones)
	for firewalld in firewall-cmd "firewall-cmd --permanent"; do firewalld_sync "$firewalld" "$zones"; done
	! pods_have_zone || return 0
	if ! firewall-cmd --permanent --get-zone-of-source "$pods" >/dev/null 2>&1; then
		echo "$pods" >"$trusted"
		firewall-cmd --permanent --zone trusted --add-source "$pods" >/dev/null
	fi
	firewall-cmd --zone trusted --add-source "$pods" >/dev/null
}

firewalld_check() {
	for zone in $(firewalld_zones); do
		[ "$(ask_firewalld .zone getRichRules s "$zone" | grep -o -e -31415 | wc -l)" = "$(count "$(firewalld_rules)" .)" ] || return 1
	done
	pods_have_zone
}

# firewalld_close takes the command for one of its configurations.
firewalld_close() {
	firewalld_sync "$1" ""
	[ ! -e "$trusted" ] || ! $1 --zone trusted --query-source "$(cat "$trusted")" >/dev/null || $1 --zone trusted --remove-source "$(cat "$trusted")" >/dev/null
}

# each does open or check to every firewall, and stops at the first that fails.
each() {
	for program in $(iptables_firewalls); do "iptables_$1" "$program"; done
	nft_firewalls | while read -r family table chain hook; do "nft_$1" "$family" "$table" "$chain" "$hook"; done
	if firewalld_runs; then "firewalld_$1"; fi
}

case ${1-} in
open | check) each "$1" ;;
close)
	for program in $(iptables_programs); do iptables_close "$program"; done
	nft_hooks | cut -d' ' -f1,2 | sort -u | while read -r family table; do nft_close "$family" "$table"; done
	if firewalld_runs; then
		firewalld_close firewall-cmd
		firewalld_close "firewall-cmd --permanent"
	elif [ -e "$trusted" ] || grep -qrs -e -31415 /etc/firewalld/zones --include '*.xml'; then
		! command -v firewall-offline-cmd >/dev/null || firewalld_close firewall-offline-cmd
	fi
	rm -f "$trusted"
	;;
*) echo "usage: sh $0 open | check | close" >&2 && exit 2 ;;
esac
