# Prints sections, each after a line "@name", and last a tar of the managed files. It changes nothing.
exec 2>/dev/null
newline='
'
show() { [ ! -r "$1" ] || while IFS= read -r line || [ -n "$line" ]; do printf '%s\n' "$line"; done <"$1"; }

echo @hostname; show /proc/sys/kernel/hostname
echo @machine-id; show /etc/machine-id
echo @os; show /etc/os-release
read -r release </proc/sys/kernel/osrelease
read -r machine </proc/sys/kernel/arch || machine=$(uname -m)
echo @kernel; echo "$release $machine"
echo @memory; read -r _ kib _ </proc/meminfo; echo "$kib"
nearest=
for folder in $mounted_folders; do
	while [ ! -e "$folder/" ]; do folder=${folder%/*}; done
	nearest="$nearest $folder/"
done
echo @disks; df -B1 --output=avail,target $nearest
echo @mounts; [ -e "$stamp" ] || cat /proc/self/mounts
echo @modules
if [ ! -e /run/systemd/container ]; then
	for module in $modules; do
		[ -d "/sys/module/$module" ] || grep -q "/$module\.ko" "/lib/modules/$release"/modules.builtin "/lib/modules/$release"/modules.dep || echo "$module"
	done
fi
echo @limits
while read -r line; do
	case $line in "Max open files"*) echo "$line" && break ;; esac
done </proc/1/limits
echo @status; show /proc/self/status
echo @flags
[ ! -e /sys/fs/cgroup/cgroup.controllers ] || echo cgroup2
[ ! -e /run/systemd/container ] || echo container
[ ! -e /sys/fs/selinux/enforce ] || echo selinux
[ -e /run/systemd/container ] || [ "$(show /sys/module/apparmor/parameters/enabled)" != Y ] || echo apparmor
[ -e "/lib/modules/$release/modules.dep" ] || echo kernel-gone
[ ! -e /run/systemd/netif/state ] || echo networkd
# cloud-init is slow to start, so it is asked only until it has written its result.
if [ ! -e "$stamp" ] && [ ! -e /run/cloud-init/result.json ] && command -v cloud-init >/dev/null; then
	case $(cloud-init status) in *running*) echo cloud-init ;; esac
fi
! has_firewall || echo firewall
[ ! -e "$firewall" ] || sh "$firewall" check >/dev/null || echo firewall-shut
[ ! -e "$hosts" ] || sh "$hosts" check || echo hosts-edited
[ ! -e "$keys" ] || sh "$keys" check || echo keys-edited
[ ! -d "$previous" ] || echo takeover-begun
[ ! -e "$taken_over" ] || echo taken-over
echo @backup; [ ! -e "$backup_mark" ] || stat -c %Y "$backup_mark"
echo @programs
for module in /usr/share/selinux/packages/container.pp*; do
	[ ! -e "$module" ] || echo container-selinux
done
for program in $programs; do
	! command -v "$program" >/dev/null || echo "$program"
done
echo @network; ip -o -force -batch - <<END
link show
address show scope global
route show
route show table all exact 0.0.0.0/0
END
echo @accept-ra
for link in /proc/sys/net/ipv6/conf/*; do
	case ${link##*/} in all | default | lo | veth*) continue ;; esac
	read -r accepts <"$link/accept_ra"
	[ "${accepts:-0}" = 0 ] || echo "${link##*/}"
done
echo @neighbours
# The shell's own read would get only the first digit of a sysctl.
[ -e /run/systemd/container ] || cat /proc/sys/net/ipv[46]/neigh/default/gc_thresh[23]
echo @resolv; show /etc/resolv.conf
echo @resolved; show /run/systemd/resolve/resolv.conf
echo @occupied
for folder in $folders; do
	for entry in "$folder"/*; do
		[ -e "$entry" ] && [ "$entry" != "$folder/lost+found" ] && echo "$folder" && break
	done
done
echo @listeners; [ -e "$stamp" ] || ss -Hlntup
echo @stamp; show "$stamp"
echo @record; [ ! -e "$record" ] || { echo; cat "$record"; echo; }
echo @manifest; show "$manifest"

# Asking systemd about a unit costs more than any other fact, even if there is no such unit.
units=
for unit in $known_units; do
	for path in /etc/systemd/*/"$unit" /run/systemd/*/"$unit" /usr/local/lib/systemd/system/"$unit" /usr/lib/systemd/system/"$unit" /lib/systemd/system/"$unit"; do
		[ -e "$path" ] && units="$units $unit" && break
	done
done
[ ! -r "$manifest" ] || while read -r path; do
	case $path in "$unit_dir"/*.service | "$unit_dir"/*.timer) units="$units ${path##*/}" ;; esac
done <"$manifest"
# One list tells which are active. Only the others, and any that has just started and so may be
# in a crash loop, are asked about one by one. systemd dates each start with a link for its journal.
echo @steady-units
if [ -n "$units" ]; then
	active=$(systemctl list-units --state=active --plain --no-legend --full -- $units)
	settled=$(find /run/systemd/units -name 'invocation:*' ! -newermt '6 seconds ago' -printf '%f ')
fi
doubtful=
for unit in $units; do
	case $newline$active$newline$settled in
	*"$newline$unit "*"invocation:$unit "*) echo "$unit" ;;
	*) doubtful="$doubtful $unit" ;;
	esac
done
echo @units; [ -z "$doubtful" ] || systemctl show -p Id,LoadState,ActiveState,SubState,NRestarts,ExecMainStartTimestampMonotonic -- $doubtful
echo @enabled
for path in "$unit_dir"/multi-user.target.wants/*; do echo "${path##*/}"; done
echo @applied
for path in "$applied"/*; do
	read -r hash <"$path" && echo "${path##*/} $hash"
done
echo @pending
for path in "$pending"/*; do
	[ ! -e "$path" ] || echo "${path##*/}"
done

echo @software
[ ! -d "$software" ] || stat -c '%s %Y %a %n' "$software"/*/*/* | while read -r size time mode path; do
	sum=-
	if [ "$verify" = true ] || [ "$time" != "$software_time" ]; then sum=$(sha256sum <"$path"); fi
	echo "$size $mode ${sum%% *} $path"
done
if [ -e "$stamp" ] && [ -S /run/containerd/containerd.sock ] && images=$(timeout 5 "$ctr" --connect-timeout 1s -n k8s.io images ls -q); then
	printf '@images\n%s\n' "$images"
fi

echo @clock; show /proc/sys/kernel/random/boot_id; show /proc/uptime; date +%s
echo @files
[ ! -s "$manifest" ] || tar -cf - -P --no-recursion --hard-dereference --ignore-failed-read -T "$manifest" "$written"
exit 0
