package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"slipway/internal/desired"
	"slipway/internal/plan"
	"slipway/internal/record"
	"slipway/internal/render"
	"slipway/internal/rollout"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const maxScriptSize = 1 << 20

// readHooks reads each hook's script, and takes a digest of its inputs.
// Given times, it leaves out the hooks of all others.
func (c *Cluster) readHooks(only ...spec.HookTime) (map[string]render.HookFile, error) {
	files := map[string]render.HookFile{}
	for _, hook := range c.spec.Hooks {
		if len(only) > 0 && !slices.Contains(only, hook.When) {
			continue
		}
		var file render.HookFile
		var err error
		if hook.Script != "" {
			file.Script, err = readScript(string(hook.Script))
		}
		if err == nil {
			file.Inputs, err = digest(hook.Inputs)
		}
		if err != nil {
			return nil, fmt.Errorf("hook %s: %w", hook.Name, err)
		}
		files[hook.Name] = file
	}
	return files, nil
}

// readScript drops what a Windows editor adds, which no #! line survives.
func readScript(path string) (string, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxScriptSize {
		return "", fmt.Errorf("%s is over %d MiB: have a short script fetch it", path, maxScriptSize>>20)
	}
	data, err := os.ReadFile(path)
	if strings.Contains(string(data), "\x00") {
		return "", fmt.Errorf("%s is not a script: save it as UTF-8 text", path)
	}
	return strings.ReplaceAll(strings.TrimPrefix(string(data), "\ufeff"), "\r\n", "\n"), err
}

// digest covers names below each root, not the roots: two operators keep their checkouts in different places.
func digest(roots []spec.Path) ([]byte, error) {
	sum := sha256.New()
	for _, root := range roots {
		// WalkDir would not enter a folder that is named by a link.
		root, err := filepath.EvalSymlinks(string(root))
		if err != nil {
			return nil, err
		}
		err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			if entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "__pycache__") {
				return fs.SkipDir
			}
			if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
				return err
			}
			data, err := os.ReadFile(path)
			sum.Write(fmt.Appendf(nil, "%q %x\n", strings.TrimPrefix(path, root), sha256.Sum256(data)))
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return sum.Sum(nil), nil
}

// runHere runs a hook's command with an inventory and a kubeconfig of the cluster.
func (c *Cluster) runHere(s *survey) func(context.Context, plan.RunHook, *record.Record) ([]byte, error) {
	return func(ctx context.Context, a plan.RunHook, r *record.Record) ([]byte, error) {
		dir, err := os.MkdirTemp(string(c.state), "hook-")
		if err != nil {
			return nil, err
		}
		defer func() { _ = os.RemoveAll(dir) }()
		inventory, err := c.writeInventory(dir, s.machines, r)
		if err != nil {
			return nil, err
		}
		hook := a.Targets[0].Hook
		var hosts []string
		for _, t := range a.Targets {
			hosts = append(hosts, t.Host.Name)
		}
		cmd := c.hookCommand(ctx, hook)
		passwords, err := c.sudoPasswords(s.machines)
		if err != nil {
			return nil, err
		}
		for name, value := range passwords {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		cmd.Env = append(cmd.Env, "SLIPWAY_HOSTS="+strings.Join(hosts, ","), "SLIPWAY_INVENTORY="+inventory, "ANSIBLE_INVENTORY="+inventory)
		for name, value := range hook.Env {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
		// Set even with no cluster to reach, so that the hook never acts on the operator's current one.
		file := filepath.Join(dir, "kubeconfig")
		cmd.Env = append(cmd.Env, "KUBECONFIG="+file)
		if r != nil {
			kubeconfig, err := c.kubeconfig(r)
			if err == nil {
				err = os.WriteFile(file, kubeconfig, 0o600)
			}
			if err != nil {
				return nil, err
			}
		}
		output, err := cmd.CombinedOutput()
		if errors.Is(err, exec.ErrWaitDelay) {
			err = nil // it succeeded, and left something running
		}
		for _, password := range passwords {
			output = bytes.ReplaceAll(output, []byte(password), []byte("(secret)"))
		}
		return output, err
	}
}

// hookCommand passes the hook's inputs as $1, $2 and so on, so that it finds them from any working folder.
func (c *Cluster) hookCommand(ctx context.Context, hook desired.Hook) *exec.Cmd {
	args := []string{"-c", hook.Command, hook.Name}
	for _, input := range c.spec.Hooks[slices.IndexFunc(c.spec.Hooks, func(h spec.Hook) bool { return h.Name == hook.Name })].Inputs {
		args = append(args, string(input))
	}
	cmd := exec.CommandContext(ctx, "sh", args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay, cmd.Env = 5*time.Second, os.Environ()
	return cmd
}

// sudoPasswords returns the variables in which the exported inventory looks for them.
// A password that came from an Ansible inventory is not in our own environment.
func (c *Cluster) sudoPasswords(machines []*Machine) (map[string]string, error) {
	env := map[string]string{}
	for _, m := range machines {
		ssh := c.spec.SSH
		if _, known := c.spec.Pools[m.Pool]; known {
			config, err := c.spec.Host(m.Name, m.Pool, "")
			if err != nil {
				return nil, err
			}
			ssh = config.SSH
		}
		if ref := ssh.SudoPassword; ref != nil && ref.FromEnv != "" {
			env[ref.FromEnv] = c.secrets.Get(ref)
		}
	}
	return env, nil
}

// farewell returns the hooks that come before a `down`, and a function that runs them.
func (c *Cluster) farewell(s *survey, going []*Machine) (*plan.Plan, func(context.Context) error, error) {
	files, err := c.readHooks(spec.BeforeRemove)
	if err != nil {
		return nil, nil, err
	}
	in := s.topologyInput(c.spec)
	in.Machines = nil
	for _, m := range going {
		if m.Facts != nil && m.Facts.Stamp != nil {
			in.Machines = append(in.Machines, m.Machine)
		}
	}
	// What would stop an `up` must not stop a `down`.
	t, _ := topology.Build(in)
	hosts := append(t.Hosts, t.Leaving...)
	input := &render.Input{Cluster: t, Secrets: c.secrets, HookFiles: files}
	state := &desired.State{Hooks: map[string][]desired.Hook{}}
	for _, h := range hosts {
		if state.Hooks[h.Name], err = input.Hooks(h); err != nil {
			return nil, nil, err
		}
	}
	p := plan.Farewell(c.spec, state, hosts)
	return p, func(ctx context.Context) error {
		roll := &rollout.Rollout{Topology: t, Hosts: s.connections(), Stored: s.record, RunHere: c.runHere(s), GateLimit: c.allow(gateLimit), Progress: c.Progress}
		_, err := roll.Run(ctx, p)
		return err
	}, nil
}
