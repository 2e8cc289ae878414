# Prints what a host has, one fact a line, without what changes by itself.
{
	find /etc /opt /usr/local /var /run /home/ops /root \
		\( -path /var/log/journal -o -path /run/systemd -o -path /run/log -o -path /run/sudo -o -path /run/mount \
		-o -path /run/xtables.lock -o -path /var/lib/sudo -o -name .ansible -o -name 'systemd-private-*' \) -prune \
		-o -printf 'file %p %y %m %u %l\n'
	find /etc -type f -exec md5sum {} + | sed 's/^/content /'
	systemctl list-units --all --plain --no-legend --type=service --state=running,exited,failed | awk '{print "unit", $1, $4}'
	ps -eo stat=,comm= | awk '$1 !~ /^Z/ && $2 !~ /^(sshd.*|sh|ps|awk|sort|sleep)$/ {print "process", $2}'
	ip -br address | sed 's/ fe80:[^ ]*//; s/ *$//; s/^/link /'
	ip route | sed 's/^/route /'
	ip netns | sed 's/^/namespace /'
	awk '{print "mount", $5}' /proc/self/mountinfo
	ipset list -n | sed 's/^/ipset /'
	# The rules are numbered, since their order counts. A table or built-in chain that is empty and accepts is nothing.
	for program in iptables ip6tables; do
		$program-save | grep -Ev '^(#|\*|COMMIT|:[A-Z]+ ACCEPT)' | sed 's/ \[.*\]$//' | cat -n | sed "s/^/$program /"
	done
	nft list tables | grep -Ev '^table ip6? (filter|nat|mangle|raw)$' | while read -r table; do
		nft -s list $table | cat -n | sed "s/^/nft /"
	done
} | sort -u
