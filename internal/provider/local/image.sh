# Run once in the new base image, to leave only what a host needs.
set -eu

systemctl disable haproxy.service keepalived.service

# The kernel, its devices and the network belong to the machine; the rest only slows the boot.
for unit in \
	systemd-sysctl.service systemd-binfmt.service systemd-modules-load.service modprobe@.service \
	proc-sys-fs-binfmt_misc.automount proc-sys-fs-binfmt_misc.mount dev-hugepages.mount \
	sys-kernel-config.mount sys-kernel-debug.mount sys-kernel-tracing.mount sys-fs-fuse-connections.mount \
	kmod-static-nodes.service systemd-pstore.service systemd-random-seed.service systemd-remount-fs.service \
	systemd-tmpfiles-setup-dev.service systemd-tmpfiles-setup-dev-early.service systemd-journald-audit.socket \
	getty.target getty@.service getty-static.service console-getty.service \
	systemd-ask-password-console.path systemd-ask-password-wall.path systemd-logind.service \
	systemd-firstboot.service systemd-sysusers.service systemd-update-done.service ldconfig.service \
	systemd-journal-catalog-update.service systemd-machine-id-commit.service \
	sshd-keygen.service ssh.socket e2scrub_reap.service e2scrub_all.timer fstrim.timer \
	apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer; do
	ln -sf /dev/null "/etc/systemd/system/$unit"
done
mkdir -p /etc/systemd/system-generators /etc/systemd/journald.conf.d
for generator in /usr/lib/systemd/system-generators/*; do
	ln -sf /dev/null "/etc/systemd/system-generators/${generator##*/}"
done
systemctl set-default multi-user.target

cat >/etc/systemd/journald.conf.d/slipway.conf <<END
[Journal]
ReadKMsg=no
Audit=
SystemMaxUse=128M
END

# Penalties would lock out a client that polls for sshd.
cat >/etc/ssh/sshd_config.d/slipway.conf <<END
HostKey /etc/ssh/ssh_host_ed25519_key
AuthenticationMethods publickey
UsePAM no
PrintLastLog no
PerSourcePenalties no
MaxStartups 100
MaxSessions 100
END

rm -f /etc/ssh/ssh_host_* /etc/machine-id /var/lib/dbus/machine-id /etc/hostname /etc/resolv.conf
