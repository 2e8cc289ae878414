package inputs

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/render"
	"slipway/internal/spec"
)

const maxScriptSize = 1 << 20

// ReadHooks reads each hook's script, and takes a digest of its inputs.
// Given times, it leaves out the hooks of all others.
func ReadHooks(cfg *spec.Config, only ...spec.HookTime) (map[string]render.HookFile, error) {
	files := map[string]render.HookFile{}
	for _, hook := range cfg.Hooks {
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
