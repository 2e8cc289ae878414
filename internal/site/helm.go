package site

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/remote"
	"slipway/internal/world"
)

// helm runs the real Helm, so that `helm list`, hooks and rollback work on what Slipway installs.
// It reaches the API as Slipway does, through SSH.
type helm struct {
	site    *Site
	ends    world.Endpoints
	release release.Release
}

func (h helm) Install(ctx context.Context, chart desired.Chart) error {
	args := []string{
		"upgrade", "--install", "--create-namespace", "--reset-values", "--wait", "--timeout=10m",
		"--namespace=" + chart.Release.Namespace,
	}
	if chart.Repo != "" {
		args = append(args, "--repo="+chart.Repo)
	}
	if chart.Version != "" {
		args = append(args, "--version="+chart.Version)
	}
	for _, file := range chart.ValuesFiles {
		args = append(args, "--values="+string(file))
	}
	args = append(args, "--values=-", "--", chart.Release.Name, cmp.Or(chart.Chart.Chart, string(chart.Path)))
	return h.run(ctx, chart.Values, args...)
}

func (h helm) Uninstall(ctx context.Context, r record.Release) error {
	return h.run(ctx, nil, "uninstall", "--ignore-not-found", "--namespace="+r.Namespace, "--", r.Name)
}

func (h helm) run(ctx context.Context, stdin []byte, args ...string) error {
	program, err := h.site.Software.Tool(ctx, h.release, release.Helm)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()
	r := h.ends.Record
	go forward(ctx, listener, h.site.conns(h.ends.API), "127.0.0.1:"+strconv.Itoa(r.APIPort))

	kubeconfig, err := h.site.tunnelKubeconfig(r, listener.Addr().(*net.TCPAddr).Port)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(kubeconfig) }()
	args = append([]string{"--kubeconfig=" + kubeconfig, "--kube-context=" + r.Name}, args...)
	cmd := exec.CommandContext(ctx, program, args...)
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

func (s *Site) tunnelKubeconfig(r *record.Record, port int) (string, error) {
	ca, err := pki.Load(r.Keys)
	if err != nil {
		return "", err
	}
	operator := pki.Request{User: s.operator(), Groups: []string{pki.AdminGroup}, Lifetime: time.Hour}
	pair, err := ca.Cluster.Issue(operator, time.Now())
	if err != nil {
		return "", err
	}
	content := ca.Cluster.Kubeconfig(r.Name, pair, pki.Context{Name: r.Name, Host: "127.0.0.1", Port: port})
	file := s.State.Path("helm-" + strconv.Itoa(port))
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
