# Managed by Slipway. Follows pods and namespaces, and keeps the table in tenants.nft true.
# Every word that it handles is a name or an address that the API server has checked.
set -eu
kubectl=$1 rules=$2 table='inet slipway-tenants'

pod='{.metadata.uid} {.metadata.namespace} {.status.phase} {.status.podIP} {.spec.hostNetwork}'
namespace='{.metadata.name} {.metadata.labels.slipway/global}'

list() { "$kubectl" get "$1" --all-namespaces -o "jsonpath={range .items[*]}$1 ADDED $2{'\n'}{end}"; }

# watch relays whole lines, since two of these share a pipe.
watch() {
	"$kubectl" get "$1" --all-namespaces --watch --output-watch-events -o "jsonpath=$1 {.type} $(echo "$2" | sed 's/{\./{.object./g'){'\n'}" |
		while read -r line; do echo "$line"; done
	echo end
}

emit() { batch="$batch$1
"; }

declare_namespace() { emit "add chain $table ns-$1; add set $table ns-$1 { type ipv4_addr; }"; }

# on_namespace EVENT NAME GLOBAL
on_namespace() {
	declare_namespace "$2"
	emit "flush chain $table ns-$2"
	if [ "$1" = DELETED ]; then
		return
	elif [ "$2" = kube-system ] || [ "${3-}" = true ]; then
		emit "add rule $table ns-$2 accept"
	else
		emit "add rule $table ns-$2 ip saddr @ns-$2 ip daddr @ns-$2 accept"
	fi
}

# on_pod EVENT UID NAMESPACE PHASE ADDRESS HOST_NETWORK
on_pod() {
	case ${5-} in '' | *[!0-9.]*) return ;; esac
	[ "${6-}" != true ] || return 0
	address=$5 me="$3 $2" alive=true
	case "$1 $4" in DELETED* | *Succeeded | *Failed) alive=false ;; esac
	IFS=.
	set -- $address
	unset IFS
	# The owner of each address is kept in a variable, so that an event which changes nothing costs nothing.
	key=owner_${loads}_$1_$2_$3_$4
	eval "owner=\${$key-}"
	if [ "$owner" = "$me" ]; then $alive && return; else $alive || return 0; fi
	if [ -n "$owner" ]; then
		emit "delete element $table pods { $address }; delete element $table ns-${owner% *} { $address }"
		unset "$key"
	fi
	$alive || return 0
	declare_namespace "${me% *}"
	emit "add element $table pods { $address : jump ns-${me% *} }; add element $table ns-${me% *} { $address }"
	eval "$key=\$me"
}

handle() {
	case $1 in
	pods) shift && on_pod "$@" ;;
	namespaces) shift && on_namespace "$@" ;;
	esac
}

commit() {
	[ -z "$batch" ] || printf %s "$batch" | nft -f -
	batch=
}

# load replaces the whole table in one transaction.
load() {
	loads=$((loads + 1)) batch=
	emit "include \"$rules\""
	lines=$(list namespaces "$namespace" && list pods "$pod")
	while read -r listed; do handle $listed; done <<END
$lines
END
	commit
}

set -f
loads=0 batch= watching=false
{
	watch namespaces "$namespace" &
	watch pods "$pod" &
	while sleep 5; do echo check; done
} | {
	# systemd starts this again when a watch ends; the table stays meanwhile.
	trap 'kill $$' EXIT
	load
	systemd-notify --ready
	while read -r line; do
		case $line in
		end) exit ;;
		check) nft list chain $table forward >/dev/null 2>&1 || load ;;
		*)
			# Only a list taken after the watch began leaves no gap between the two.
			case "$watching $line" in "false pods"*) watching=true && load ;; esac
			handle $line
			commit
			;;
		esac
	done
}
