package site

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"slipway/internal/desired"
	"slipway/internal/pki"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// RunCommand implements rollout.Site. The command gets an inventory and a kubeconfig of the cluster.
func (s *Site) RunCommand(
	ctx context.Context, a plan.RunHook, machines []*world.Machine, r *record.Record,
) ([]byte, error) {
	dir, err := os.MkdirTemp(string(s.State), "hook-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	inventory, err := s.writeInventory(dir, machines, r)
	if err != nil {
		return nil, err
	}
	kubeconfig, err := s.writeKubeconfig(dir, r)
	if err != nil {
		return nil, err
	}
	passwords, err := s.sudoPasswords(machines)
	if err != nil {
		return nil, err
	}
	var hosts []string
	for _, t := range a.Targets {
		hosts = append(hosts, t.Host.Name)
	}
	hook := a.Targets[0].Hook
	cmd := s.hookCommand(ctx, hook)
	own := map[string]string{
		"SLIPWAY_HOSTS": strings.Join(hosts, ","), "SLIPWAY_INVENTORY": inventory, "ANSIBLE_INVENTORY": inventory,
	}
	for _, variables := range []map[string]string{passwords, own, hook.Env, {"KUBECONFIG": kubeconfig}} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrWaitDelay) {
		err = nil // It succeeded, and left something running.
	}
	for _, password := range passwords {
		output = bytes.ReplaceAll(output, []byte(password), []byte("(secret)"))
	}
	return output, err
}

// writeKubeconfig returns a path even with no cluster to reach,
// so that a hook never acts on the operator's current one.
func (s *Site) writeKubeconfig(dir string, r *record.Record) (path string, err error) {
	path = filepath.Join(dir, "kubeconfig")
	if r == nil {
		return path, nil
	}
	content, err := s.Kubeconfig(r, pki.Request{})
	if err != nil {
		return "", err
	}
	return path, os.WriteFile(path, content, 0o600)
}

// hookCommand passes the hook's inputs as $1, $2 and so on, so that it finds them from any working folder.
func (s *Site) hookCommand(ctx context.Context, hook desired.Hook) *exec.Cmd {
	args := []string{"-c", hook.Command, hook.Name}
	i := slices.IndexFunc(s.Spec.Hooks, func(h spec.Hook) bool { return h.Name == hook.Name })
	for _, input := range s.Spec.Hooks[i].Inputs {
		args = append(args, string(input))
	}
	cmd := exec.CommandContext(ctx, "sh", args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay, cmd.Env = 5*time.Second, os.Environ()
	return cmd
}

// sudoPasswords returns the variables in which the exported inventory looks for them.
// A password that came from an Ansible inventory is not in our own environment.
func (s *Site) sudoPasswords(machines []*world.Machine) (map[string]string, error) {
	env := map[string]string{}
	for _, m := range machines {
		config, err := m.Config(s.Spec)
		if err != nil {
			return nil, err
		}
		if ref := config.SSH.SudoPassword; ref != nil && ref.FromEnv != "" {
			env[ref.FromEnv] = s.Secrets.Get(ref)
		}
	}
	return env, nil
}
