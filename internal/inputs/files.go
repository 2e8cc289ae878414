// Package inputs is what a run takes from the operator's machine besides the spec: files and software.
package inputs

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/render"
	"slipway/internal/spec"
)

const (
	maxManifestSize = 32 << 20
	// maxHostFileSize is small, because every run reads each host's files back.
	maxHostFileSize = 1 << 20
)

// ReadFiles reads all that a spec points to, since no later stage reads a file.
func ReadFiles(cfg *spec.Config) (files render.Files, err error) {
	if files.HookFiles, err = ReadHooks(cfg); err != nil {
		return files, err
	}
	files.HostFiles = map[spec.Path]string{}
	for _, path := range cfg.HostFilePaths() {
		if files.HostFiles[path], err = readHostFile(string(path)); err != nil {
			return files, fmt.Errorf("a file that the settings name: %w", err)
		}
	}
	for _, path := range cfg.Services.Manifests {
		manifests, err := readManifests(string(path))
		if err != nil {
			return files, fmt.Errorf("services.manifests: %w", err)
		}
		files.Manifests = append(files.Manifests, manifests...)
	}
	files.ChartFiles = map[string][]byte{}
	for name, chart := range cfg.Services.Charts {
		paths := append([]spec.Path{chart.Path}, chart.ValuesFiles...)
		paths = slices.DeleteFunc(paths, func(p spec.Path) bool { return p == "" })
		if files.ChartFiles[name], err = digest(paths); err != nil {
			return files, fmt.Errorf("services.charts.%s: %w", name, err)
		}
	}
	return files, nil
}

func readHostFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	content, err := io.ReadAll(io.LimitReader(file, maxHostFileSize+1))
	if len(content) > maxHostFileSize {
		return "", fmt.Errorf("%s is over %d MiB: install it with a hook", path, maxHostFileSize>>20)
	}
	return string(content), err
}

// readManifests takes a file, or as kubectl does, a folder's own YAML and JSON files.
func readManifests(path string) ([]render.Manifest, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Size() > maxManifestSize:
		return nil, fmt.Errorf("%s is over %d MiB: split it", path, maxManifestSize>>20)
	case !info.IsDir():
		text, err := os.ReadFile(path)
		return []render.Manifest{{Name: path, Text: string(text)}}, err
	}
	entries, err := os.ReadDir(path)
	var manifests []render.Manifest
	for _, entry := range entries {
		ext := strings.ToLower(filepath.Ext(entry.Name()))
		if !entry.IsDir() && (ext == ".yaml" || ext == ".yml" || ext == ".json") {
			one, err := readManifests(filepath.Join(path, entry.Name()))
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, one...)
		}
	}
	return manifests, err
}
