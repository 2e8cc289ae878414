// Package conda unpacks pinned conda-forge packages with micromamba.
package conda

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"slipway/internal/progress"
)

// A Package is one exact package for linux-64.
type Package struct{ Name, Version, Build, SHA256 string }

// Install unpacks packages, without their dependencies, into the new folder prefix.
// Downloads go to the folder keep, where a later call finds them. Programs will look for shared
// libraries in libraryDir before the system's folders.
func Install(ctx context.Context, prefix, keep, libraryDir string, packages []Package, task progress.Task) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return errors.New("the packages source needs micromamba, which is not on PATH: install it (https://mamba.readthedocs.io), or set source: upstream")
	}
	var specs, names []string
	for _, p := range packages {
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
			specs = append(specs, p.Name+"="+p.Version+"="+p.Build)
		}
	}
	// "create" would do this too, but would add the prefix to the user's list of environments.
	if err := os.MkdirAll(filepath.Join(prefix, "conda-meta"), 0o755); err != nil {
		return err
	}
	task.Update(strings.Join(names, ", "))
	cmd := exec.CommandContext(ctx, micromamba, append([]string{
		"install", "--yes", "--quiet", "--no-deps", "--root-prefix", keep, "--prefix", prefix,
		"-c", "conda-forge", "--override-channels",
		// A program's run path becomes this plus "/lib". A fixed one gives everyone the same bytes.
		"--relocate-prefix", libraryDir + ":/usr",
	}, specs...)...)
	// Stay out of the user's own package cache.
	cmd.Env = append(os.Environ(), "CONDA_PKGS_DIRS="+filepath.Join(keep, "pkgs"))
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fmt.Errorf("micromamba could not install %s (%w): check that it can reach conda-forge\n%s",
			strings.Join(specs, " "), err, strings.TrimSpace(string(output)))
	}
	for _, p := range packages {
		if err := p.check(prefix); err != nil {
			return err
		}
	}
	return nil
}

// check compares our pin with the digest against which micromamba checked the download.
func (p Package) check(prefix string) error {
	name := p.Name + "-" + p.Version + "-" + p.Build
	text, err := os.ReadFile(filepath.Join(prefix, "conda-meta", name+".json"))
	if err != nil {
		return fmt.Errorf("micromamba did not install %s: %w", name, err)
	}
	var installed struct {
		SHA256 string `json:"sha256"`
	}
	if err := json.Unmarshal(text, &installed); err != nil {
		return fmt.Errorf("reading micromamba's record of %s: %w", name, err)
	}
	if installed.SHA256 != p.SHA256 {
		return fmt.Errorf("the package %s has SHA-256 %q, not the pinned %s: check your conda-forge mirror", name, installed.SHA256, p.SHA256)
	}
	return nil
}
