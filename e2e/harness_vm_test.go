//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

// A vm is an emulated server with a kernel of its own. Like a rack's other servers, it lets in ops.
type vm struct{ address, console string }

type vmOptions struct {
	// image is a folder of scripts/build-host-image, and cloudConfig more of the user-data.
	image, cloudConfig string
	// disk, if set, is a folder whose copy is /dev/vdc.
	disk string
	// ownTime has the VM's clock count instructions, so it sees a 1 GHz processor however slow the emulation is.
	// Every time limit within it then holds as on real hardware, but its clock falls behind the other hosts'.
	ownTime bool
}

const vmUserData = `#cloud-config
hostname: unnamed
users: [{name: ops, shell: /bin/bash, sudo: "ALL=(ALL) NOPASSWD: ALL", ssh_authorized_keys: [%q]}]
%s`

const vmNetwork = "{version: 2, ethernets: {eth0: {addresses: [%s/%d], routes: [{to: 0.0.0.0/0, via: %s}]}}}"

// startVM boots a VM on the rack's network.
func (r rack) startVM(t *testing.T, o vmOptions) vm {
	t.Helper()
	dir := t.TempDir()
	machine := vm{address: r.address(201), console: filepath.Join(dir, "console")}
	seed := filepath.Join(dir, "seed")
	check(t, os.Mkdir(seed, 0o755))
	writeFile(t, seed+"/meta-data", "instance-id: first")
	writeFile(t, seed+"/user-data", fmt.Sprintf(vmUserData, here(t, `cat "$HOME/.ssh/site.pub"`).ok(t), o.cloudConfig))
	writeFile(t, seed+"/network-config", fmt.Sprintf(vmNetwork, machine.address, r.subnet.Bits(), r.operator))
	here(t, fmt.Sprintf(`qemu-img create -q -f qcow2 -F raw -b %s/disk %s/root
		ip tuntap add vm mode tap; ip link set vm master %s up`, quote(o.image), quote(dir), r.bridge)).ok(t)
	if o.disk != "" {
		const makeDisk = "mkfs.ext4 -q -d %[1]s %[2]s/disk $(($(du -sm %[1]s | cut -f1) * 11 / 10 + 500))M"
		here(t, fmt.Sprintf(makeDisk, quote(o.disk), quote(dir))).ok(t)
	}

	// It outlives the limit on the harness's commands.
	ctx, stop := context.WithCancel(interrupted)
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", o.arguments()...)
	qemu.Dir, qemu.Stderr = dir, os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, qemu.Start())
	t.Cleanup(func() {
		stop()
		_ = qemu.Wait() // It was killed.
		if t.Failed() {
			t.Logf("the VM's console:\n%s", lastLines(readFile(t, machine.console)))
		}
		here(t, "ip link del vm").ok(t)
	})
	return machine
}

// arguments are QEMU's, with paths relative to the VM's folder.
func (o vmOptions) arguments() []string {
	// At a new address each time, a program would be translated again.
	const quicker = "norandmaps init_on_alloc=0 mitigations=off"
	args := []string{
		"-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq", "-m", "6G",
		"-nodefaults", "-display", "none", "-serial", "file:console", "-device", "virtio-rng-pci",
		"-kernel", o.image + "/vmlinuz", "-initrd", o.image + "/initrd.img",
		"-append", "root=/dev/vda console=ttyS0 net.ifnames=0 " + quicker,
		"-drive", "file=root,if=virtio,cache=unsafe",
		"-drive", "driver=vvfat,dir=seed,label=CIDATA,read-only=on,if=virtio",
		"-netdev", "tap,id=net,ifname=vm,script=no,downscript=no", "-device", "virtio-net-pci,netdev=net",
	}
	if o.disk != "" {
		args = append(args, "-drive", "file=disk,format=raw,if=virtio,cache=unsafe")
	}
	if o.ownTime {
		return append(args, "-accel", "tcg", "-icount", "shift=0")
	}
	return append(args, "-accel", "tcg,thread=multi", "-smp", "2")
}

// ssh returns a command that runs a script as root, through OpenSSH.
func (m vm) ssh(script string) command {
	return command{limit: time.Hour, args: []string{
		"ssh", "-F", "/dev/null", "-i", siteKey(), "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=60",
		"-o", "UserKnownHostsFile=/dev/null", "-o", "StrictHostKeyChecking=no", "-o", "LogLevel=ERROR",
		"ops@" + m.address, "sudo -H sh -ec " + quote(script),
	}}
}

func (m vm) sh(t *testing.T, script string) result {
	t.Helper()
	return m.ssh(script).run(t)
}

// copy puts a program on the VM.
func (m vm) copy(t *testing.T, from, to string) {
	t.Helper()
	cmd := m.ssh("install /dev/stdin " + quote(to))
	cmd.stdin = readFile(t, from)
	cmd.run(t).ok(t)
}

func (m vm) awaitSSH(t *testing.T) {
	t.Helper()
	eventually(t, 10*time.Minute, "the VM lets ops in", func() error {
		time.Sleep(5 * time.Second) // sshd bans a client that fails more often.
		return m.sh(t, "true").err()
	})
}
