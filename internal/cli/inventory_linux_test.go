package cli

import (
	"bufio"
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
)

func saveKey(t *testing.T, path string) ssh.PublicKey {
	public, private, _ := ed25519.GenerateKey(nil)
	saveFile(t, path, string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(private, "")))))
	return must(ssh.NewPublicKey(public))
}

// startSSHD runs an sshd on loopback that admits one key, and returns its port.
func startSSHD(t *testing.T, admitted ssh.PublicKey) int {
	dir, listener := t.TempDir(), must(net.Listen("tcp", "127.0.0.1:0"))
	port := listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	saveKey(t, dir+"/host_key")
	saveFile(t, dir+"/keys", string(ssh.MarshalAuthorizedKey(admitted)))
	saveFile(t, dir+"/config", fmt.Sprintf("ListenAddress 127.0.0.1:%d\nHostKey %s/host_key\nAuthorizedKeysFile %[2]s/keys\nPidFile none\n"+
		"StrictModes no\nUsePAM yes\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nSubsystem sftp internal-sftp\n", port, dir))
	_ = os.Mkdir("/run/sshd", 0o755) // only root's sshd needs it
	cmd := exec.CommandContext(t.Context(), "/usr/sbin/sshd", "-D", "-e", "-f", dir+"/config")
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	if line, _ := log.ReadString('\n'); !strings.HasPrefix(line, "Server listening") {
		t.Fatalf("sshd: %s", line)
	}
	go func() { _, _ = io.Copy(io.Discard, log) }()
	return port
}

func TestAnsibleUsesTheExportedInventory(t *testing.T) {
	for _, program := range []string{"ansible", "ssh", "/usr/sbin/sshd"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skipf("SKIPPED: the test needs %s", program)
		}
	}
	inEmptyFolder(t)
	awkward := filepath.Join(t.TempDir(), "it's 100% odd")
	t.Setenv("SLIPWAY_STATE_DIR", awkward)
	key := saveKey(t, "my key")
	outer, inner, target := startSSHD(t, key), startSSHD(t, key), startSSHD(t, key)
	saveFile(t, "cluster.yaml", fmt.Sprintf(`{apiVersion: slipway/v1, kind: Cluster, name: own, provider: {ssh: {}},
  ssh: {user: %s, port: %d, keyFile: my key, bastion: "127.0.0.1:%d,127.0.0.1:%d", sudoPassword: {fromFile: password}},
  pools: {all-in-one: {roles: [control-plane, etcd], tags: [a.b], preemptible: true}},
  hosts: {one: {pool: all-in-one, address: 127.0.0.1, vars: {ansible_become: false, note: ["{{ 6 * 7 }}"]}}}}`,
		must(user.Current()).Username, target, outer, inner))
	saveFile(t, "password", "hunter2 \r\n")
	list := slipway(t, 0, "inventory --list")
	if strings.Contains(list, "hunter2") {
		t.Errorf("the list shows a secret: %s", list)
	}
	saveFile(t, "list", list)
	saveFile(t, "script", "#!/bin/sh\ncat list\n")
	must(0, os.Chmod("script", 0o700))
	a := &app{Streams: Streams{Err: io.Discard}}
	defer a.close()
	saveFile(t, "static.json", string(must(must(must(a.open(false)).Inventory(t.Context())).Static())))

	ansible := func(want string, args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), "ansible", append(args, "control_plane:&pool_all_in_one:&tag_a_b:&preemptible")...)
		// The inventory must overrule the setting that turns checking off.
		cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "ANSIBLE_HOST_KEY_CHECKING=false", "ANSIBLE_SSH_ARGS=-F /dev/null",
			"ANSIBLE_PIPELINING=true", "ANSIBLE_PYTHON_INTERPRETER=python3", "ANSIBLE_REMOTE_TEMP="+t.TempDir())
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), want) {
			t.Fatalf("ansible %s: no %q in:\n%s", args, want, out)
		}
	}
	for _, file := range []string{"script", "static.json"} {
		ansible(`"ping": "{{ 6 * 7 }} <hunter2 >"`, "-i", file, "-m", "ping", "-a", `data="{{ note[0] }} <{{ ansible_become_password }}>"`)
	}

	// Slipway accepts what ssh pinned, and ssh refuses a bastion whose key is not the pinned one.
	slipway(t, 0, "ssh one --set ssh.strictHostKeys=true -- true")
	pins := filepath.Join(awkward, "own", "known_hosts")
	saveFile(t, pins, fmt.Sprintf("[127.0.0.1]:%d %s", outer, ssh.MarshalAuthorizedKey(key)))
	ansible("Host key verification failed", "-i", "script", "-m", "ping")
}
