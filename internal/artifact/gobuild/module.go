package gobuild

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Each folder is a build module. Its files end in .txt, or Go would not embed them.
//
//go:embed modules
var modules embed.FS

// Digest changes whenever a module's files or the way of building them do.
func Digest(module string) ([]byte, error) {
	inputs := fmt.Appendln(nil, buildEnv(), buildFlags(), linkFlags)
	err := eachFile(module, func(name string, text []byte) error {
		inputs = fmt.Appendf(inputs, "%s %x\n", name, sha256.Sum256(text))
		return nil
	})
	sum := sha256.Sum256(inputs)
	return sum[:], err
}

// stage writes a module out into dir.
func stage(module, dir string) error {
	return eachFile(module, func(name string, text []byte) error {
		return writeFile(filepath.Join(dir, name), text)
	})
}

func eachFile(module string, visit func(name string, text []byte) error) error {
	root := "modules/" + module
	return fs.WalkDir(modules, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := modules.ReadFile(path)
		if err != nil {
			return err
		}
		return visit(strings.TrimSuffix(strings.TrimPrefix(path, root+"/"), ".txt"), text)
	})
}

// copyWithout copies a package's Go files, less some blank imports. Go's own -overlay cannot
// replace a file in the module cache.
func copyWithout(from, to string, files, imports []string) error {
	for _, name := range files {
		text, err := os.ReadFile(filepath.Join(from, name))
		if err != nil {
			return err
		}
		lines := strings.Split(string(text), "\n")
		for i, line := range lines {
			if slices.ContainsFunc(imports, func(path string) bool { return strings.TrimSpace(line) == `_ "`+path+`"` }) {
				lines[i] = "" // Line numbers in stack traces stay those of the original.
			}
		}
		if err := writeFile(filepath.Join(to, name), []byte(strings.Join(lines, "\n"))); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(path string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o644)
}
