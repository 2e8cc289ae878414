//go:build e2e

package render_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"slipway/internal/facts"
	"slipway/internal/pki"
	"slipway/internal/render"
	"slipway/internal/wait"
)

// startAPI runs etcd and an API server on this suite's own loopback, and returns a kubectl for them.
func startAPI(t *testing.T) func(stdin []byte, args ...string) error {
	programs, err := render.APIPrograms(t.Context())
	key, keyErr := pki.RSAKey()
	dir := t.TempDir()
	if err := errors.Join(err, keyErr, os.WriteFile(filepath.Join(dir, "key"), []byte(key), 0o600),
		os.WriteFile(filepath.Join(dir, "tokens"), []byte("token,admin,1,system:masters\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	start := func(program string, args ...string) {
		cmd := exec.Command(programs[program], args...)
		cmd.Dir = dir
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	}
	start("etcd", "--data-dir=etcd")
	start("kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=tokens",
		"--bind-address=127.0.0.1", "--advertise-address=198.18.0.1", "--allow-privileged", "--authorization-mode=RBAC",
		"--service-cluster-ip-range=10.96.0.0/12",
		"--service-account-issuer=test", "--service-account-key-file=key", "--service-account-signing-key-file=key")
	kubectl := func(stdin []byte, args ...string) error {
		login := []string{"--kubeconfig=/dev/null", "--cache-dir=" + dir, "--server=https://127.0.0.1:6443",
			"--insecure-skip-tls-verify", "--token=token"}
		cmd := exec.Command(programs["kubectl"], append(login, args...)...)
		cmd.Stdin = bytes.NewReader(stdin)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	isReady := func(context.Context) error { return kubectl(nil, "get", "--raw", "/readyz") }
	if err := wait.Patiently(t.Context(), 2*time.Minute, isReady); err != nil {
		t.Fatal(err)
	}
	return kubectl
}

func TestARealAPIServerTakesEachCloudsObjects(t *testing.T) {
	kubectl := startAPI(t)
	for _, name := range []string{"aws", "gce", "openstack"} {
		var objects []byte
		for _, o := range onCloud(t, name, someCloud(), facts.API{}, withControllers).Objects {
			text, err := o.MarshalJSON()
			if err != nil {
				t.Fatal(err)
			}
			objects = append(objects, text...)
		}
		// Each cloud has a class of this name, and a class cannot change.
		err := errors.Join(kubectl(nil, "delete", "storageclass", "cloud", "--ignore-not-found"),
			kubectl(objects, "apply", "--server-side", "--validate=strict", "--warnings-as-errors", "-f", "-"))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
