package local

import (
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// config returns what runc is told about any container.
func (ct container) config(hostname string, capabilities []string, args ...string) *specs.Spec {
	return &specs.Spec{
		Version:  "1.0.2",
		Hostname: hostname,
		Root:     &specs.Root{Path: "rootfs"},
		Process: &specs.Process{
			Args:         args,
			Cwd:          "/",
			Env:          []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "container=oci"},
			Capabilities: &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		},
		Mounts: []specs.Mount{
			mount("proc", "/proc", "nosuid", "noexec", "nodev"),
			mount("tmpfs", "/dev", "nosuid", "mode=755"),
			mount("devpts", "/dev/pts", "nosuid", "noexec", "newinstance", "ptmxmode=0666", "mode=0620", "gid=5"),
			mount("tmpfs", "/dev/shm", "nosuid", "nodev", "mode=1777"),
			mount("sysfs", "/sys", "nosuid", "noexec", "nodev", "ro"),
			mount("tmpfs", "/run", "nosuid", "nodev", "mode=755"),
		},
		Linux: &specs.Linux{
			CgroupsPath: cgroupsPath(ct.cgroup()),
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace},
				{Type: specs.MountNamespace}, {Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace},
			},
			MaskedPaths: []string{"/proc/sysrq-trigger", "/proc/kcore", "/proc/kmsg", "/sys/firmware"},
		},
	}
}

func mount(kind, at string, options ...string) specs.Mount {
	return specs.Mount{Type: kind, Source: kind, Destination: at, Options: options}
}

func bind(source, at string) specs.Mount {
	return specs.Mount{Type: "bind", Source: source, Destination: at, Options: []string{"bind"}}
}

// hostCapabilities returns those of this process, but none that reboots the shared kernel, sets its clock,
// loads modules, reaches hardware, or governs its logs and security policy.
func hostCapabilities() []string {
	var held []string
	for _, c := range []struct {
		bit  uintptr
		name string
	}{
		{unix.CAP_CHOWN, "CHOWN"}, {unix.CAP_DAC_OVERRIDE, "DAC_OVERRIDE"}, {unix.CAP_DAC_READ_SEARCH, "DAC_READ_SEARCH"},
		{unix.CAP_FOWNER, "FOWNER"}, {unix.CAP_FSETID, "FSETID"}, {unix.CAP_KILL, "KILL"},
		{unix.CAP_SETGID, "SETGID"}, {unix.CAP_SETUID, "SETUID"}, {unix.CAP_SETPCAP, "SETPCAP"},
		{unix.CAP_LINUX_IMMUTABLE, "LINUX_IMMUTABLE"}, {unix.CAP_NET_BIND_SERVICE, "NET_BIND_SERVICE"},
		{unix.CAP_NET_BROADCAST, "NET_BROADCAST"}, {unix.CAP_NET_ADMIN, "NET_ADMIN"}, {unix.CAP_NET_RAW, "NET_RAW"},
		{unix.CAP_IPC_LOCK, "IPC_LOCK"}, {unix.CAP_IPC_OWNER, "IPC_OWNER"}, {unix.CAP_SYS_CHROOT, "SYS_CHROOT"},
		{unix.CAP_SYS_PTRACE, "SYS_PTRACE"}, {unix.CAP_SYS_ADMIN, "SYS_ADMIN"}, {unix.CAP_SYS_NICE, "SYS_NICE"},
		{unix.CAP_SYS_RESOURCE, "SYS_RESOURCE"}, {unix.CAP_MKNOD, "MKNOD"}, {unix.CAP_LEASE, "LEASE"},
		{unix.CAP_AUDIT_WRITE, "AUDIT_WRITE"}, {unix.CAP_SETFCAP, "SETFCAP"}, {unix.CAP_PERFMON, "PERFMON"},
		{unix.CAP_BPF, "BPF"}, {unix.CAP_CHECKPOINT_RESTORE, "CHECKPOINT_RESTORE"},
	} {
		if has, err := unix.PrctlRetInt(unix.PR_CAPBSET_READ, c.bit, 0, 0, 0); err == nil && has == 1 {
			held = append(held, "CAP_"+c.name)
		}
	}
	return held
}
