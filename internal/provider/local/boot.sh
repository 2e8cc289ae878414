# A host's first process. It fences off the shared kernel, then becomes systemd.
set -eu

mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys

# The kubelet insists on these values, so it gets private files that hold them.
mkdir /run/private-sysctl
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	key=${setting%=*}
	[ -e "/proc/sys/$key" ] || continue
	echo "${setting#*=}" >"/run/private-sysctl/${key##*/}"
	mount --bind "/run/private-sysctl/${key##*/}" "/proc/sys/$key"
done

ln -s /dev/null /dev/kmsg
mount --make-rshared /
exec /sbin/init
