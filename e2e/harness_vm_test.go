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

// vmUserData is still at work when sshd first answers, and names the host only when the test lets it.
const vmUserData = `#cloud-config
hostname: unnamed
users: [{name: ops, shell: /bin/bash, sudo: "ALL=(ALL) NOPASSWD: ALL", ssh_authorized_keys: [%q]}]
runcmd:
  - until [ -e /run/go-on ]; do sleep 1; done
  - "echo 'preserve_hostname: true' >/etc/cloud/cloud.cfg.d/99-name.cfg"
  - hostnamectl set-hostname %s
`

const vmNetwork = "{version: 2, ethernets: {eth0: {addresses: [%s/%d], routes: [{to: 0.0.0.0/0, via: %s}]}}}"

// startVM boots an image of scripts/build-host-image on the rack's network. The folder shared is its disk /dev/vdc.
func (r rack) startVM(t *testing.T, name, image, shared string) vm {
	t.Helper()
	dir := t.TempDir()
	machine := vm{address: r.address(201), console: filepath.Join(dir, "console")}
	seed := filepath.Join(dir, "seed")
	check(t, os.Mkdir(seed, 0o755))
	writeFile(t, seed+"/meta-data", "instance-id: "+name)
	writeFile(t, seed+"/user-data", fmt.Sprintf(vmUserData, here(t, `cat "$HOME/.ssh/site.pub"`).ok(t), name))
	writeFile(t, seed+"/network-config", fmt.Sprintf(vmNetwork, machine.address, r.subnet.Bits(), r.operator))
	here(t, fmt.Sprintf(`cd %[1]s
		qemu-img create -q -f qcow2 -F raw -b %[2]s/disk root
		mkfs.ext4 -q -d %[3]s shared $(($(du -sm %[3]s | cut -f1) * 11 / 10 + 500))M
		ip tuntap add vm mode tap; ip link set vm master %[4]s up`,
		quote(dir), quote(image), quote(shared), r.bridge)).ok(t)

	// It outlives the limit on the harness's commands.
	ctx, stop := context.WithCancel(interrupted)
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg,thread=multi",
		"-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+aes,+pclmulqdq",
		"-smp", "2", "-m", "6G", "-nodefaults", "-display", "none", "-serial", "file:console",
		"-kernel", image+"/vmlinuz", "-initrd", image+"/initrd.img",
		"-append", "root=/dev/vda console=ttyS0 net.ifnames=0 mitigations=off",
		"-drive", "file=root,if=virtio,cache=unsafe",
		"-drive", "driver=vvfat,dir=seed,label=CIDATA,read-only=on,if=virtio",
		"-drive", "file=shared,format=raw,if=virtio,cache=unsafe",
		"-netdev", "tap,id=net,ifname=vm,script=no,downscript=no", "-device", "virtio-net-pci,netdev=net",
		"-device", "virtio-rng-pci")
	qemu.Dir, qemu.Stderr = dir, os.Stderr
	qemu.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	check(t, qemu.Start())
	t.Cleanup(func() {
		stop()
		_ = qemu.Wait() // It was killed.
		if t.Failed() {
			t.Logf("the console of %s:\n%s", name, lastLines(readFile(t, machine.console)))
		}
		here(t, "ip link del vm").ok(t)
	})
	return machine
}

// ssh returns a command that runs a script as root, through OpenSSH.
func (m vm) ssh(script string) command {
	return command{limit: time.Hour, args: []string{
		"ssh", "-F", "/dev/null", "-i", siteKey(), "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=20",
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
