# Functions that find a host's own firewalls. They change nothing, and never count the cluster's rules.
# fail2ban is left out too: it shuts out single addresses, and its rules come and go.

# iptables_programs prints one program for each kind of iptables in use. Asking the legacy one unprompted would load it.
iptables_programs() {
	command -v iptables-nft || command -v iptables || true
	[ ! -e /proc/net/ip_tables_names ] || ! grep -qx filter /proc/net/ip_tables_names || command -v iptables-legacy || true
}

# iptables_firewalls prints those of them whose filter table drops or rejects.
iptables_firewalls() {
	for program in $(iptables_programs); do
		if "$program" -w 5 -S 2>/dev/null | grep -Ev '^-[AP] (OUTPUT |KUBE-|FLANNEL-|CNI-|SLIPWAY-|f2b-)' | grep -Eq '^-P .* DROP$| -j (DROP|REJECT)( |$)'; then
			echo "$program"
		fi
	done
}

# nft_hooks prints "family table chain hook" for the IPv4 input and forward chains that only nft manages.
nft_hooks() {
	command -v nft >/dev/null || return 0
	nft list chains | grep -E -B1 '^table |type filter hook (input|forward) ' | while read -r word first second third _; do
		case $word in
		table) family=$first table=$second ;;
		chain) chain=$first ;;
		type)
			case "$family $table $chain" in
			"ip filter INPUT" | "ip filter FORWARD" | "ip mangle "[IF]* | "ip security "[IF]*) ;;
			*" firewalld "* | *" kube-proxy "* | *" flannel-"* | *" cni_"* | *" slipway-"*" "* | *" f2b-table "*) ;;
			"ip "* | "inet "*) echo "$family $table $chain $third" ;;
			esac
			;;
		esac
	done
}

# nft_firewalls prints those of them whose table drops or rejects.
nft_firewalls() {
	nft_hooks | while read -r family table rest; do
		if nft --terse list table "$family" "$table" | grep -Eq '[[:space:]](drop|reject)([ ;,]|$)'; then echo "$family $table $rest"; fi
	done
}

# ask_firewalld takes an interface's suffix and a call. It is far quicker than firewall-cmd.
ask_firewalld() {
	interface=org.fedoraproject.FirewallD1$1
	shift
	busctl --auto-start=no --timeout=20 call org.fedoraproject.FirewallD1 /org/fedoraproject/FirewallD1 "$interface" "$@"
}

firewalld_runs() { command -v firewall-cmd >/dev/null && ask_firewalld "" getDefaultZone >/dev/null 2>&1; }

# has_no_tables spares a host without any rules a dozen programs.
has_no_tables() {
	[ ! -e /proc/net/ip_tables_names ] || ! read -r _ </proc/net/ip_tables_names || return 1
	tables=$(nft list tables 2>/dev/null) && [ -z "$tables" ]
}

has_firewall() {
	firewalld_runs && return
	has_no_tables && return 1
	[ -n "$(iptables_firewalls)" ] || [ -n "$(nft_firewalls)" ]
}
