package cluster

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

// helm runs the real Helm, so that `helm list`, hooks and rollback work on what Slipway installs.
// It reaches the API as Slipway does, through SSH.
func (c *Cluster) helm(d *decision) func(context.Context, *record.Record, []byte, ...string) error {
	return func(ctx context.Context, r *record.Record, stdin []byte, args ...string) error {
		program, err := c.program(ctx, d.release, release.Helm)
		if err != nil {
			return err
		}
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer func() { _ = listener.Close() }()
		var hosts []*remote.Host
		for _, h := range d.topology.With(spec.ControlPlane) {
			if h.Facts != nil {
				hosts = append(hosts, d.find(h.Name).Conn)
			}
		}
		go forward(ctx, listener, hosts, "127.0.0.1:"+strconv.Itoa(r.APIPort))

		kubeconfig, err := c.tunnelKubeconfig(r, listener.Addr().(*net.TCPAddr).Port)
		if err != nil {
			return err
		}
		defer func() { _ = os.Remove(kubeconfig) }()
		cmd := exec.CommandContext(ctx, program, append([]string{"--kubeconfig=" + kubeconfig, "--kube-context=" + r.Name}, args...)...)
		var stderr bytes.Buffer
		cmd.Stdin, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(stdin), &stderr, 5*time.Second
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
		// The releases are looked for in Secrets, whatever the operator's own habit.
		cmd.Env = append(os.Environ(), "HELM_DRIVER=secret", "HELM_KUBEAPISERVER=", "HELM_KUBETOKEN=")
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("helm: %w: %s", err, strings.TrimSpace(stderr.String()))
		}
		return nil
	}
}

func (c *Cluster) tunnelKubeconfig(r *record.Record, port int) (string, error) {
	ca, err := pki.Load(r.Keys)
	if err != nil {
		return "", err
	}
	pair, err := ca.Cluster.Issue(pki.Request{User: c.operator(), Groups: []string{pki.AdminGroup}, Lifetime: time.Hour}, time.Now())
	if err != nil {
		return "", err
	}
	content := ca.Cluster.Kubeconfig(r.Name, pair, pki.Context{Name: r.Name, Host: "127.0.0.1", Port: port})
	file := c.state.path("helm-" + strconv.Itoa(port))
	return file, os.WriteFile(file, content, 0o600)
}

// forward joins each connection to the first host that accepts it, until the listener is closed.
func forward(ctx context.Context, listener net.Listener, hosts []*remote.Host, address string) {
	for {
		near, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer func() { _ = near.Close() }()
			for _, host := range hosts {
				if far, err := host.Dial(ctx, "tcp", address); err == nil {
					go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
					_, _ = io.Copy(near, far)
					return
				}
			}
		}()
	}
}
