package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/render"
	"slipway/internal/spec"
)

const maxManifestSize = 32 << 20

// readFiles reads all that the spec points to on this machine, since render reads nothing.
func (c *Cluster) readFiles(in *render.Input) (err error) {
	if in.HookFiles, err = c.readHooks(); err != nil {
		return err
	}
	for _, path := range c.spec.Services.Manifests {
		manifests, err := readManifests(string(path))
		if err != nil {
			return fmt.Errorf("services.manifests: %w", err)
		}
		in.Manifests = append(in.Manifests, manifests...)
	}
	in.ChartFiles = map[string][]byte{}
	for name, chart := range c.spec.Services.Charts {
		files := slices.DeleteFunc(append([]spec.Path{chart.Path}, chart.ValuesFiles...), func(p spec.Path) bool { return p == "" })
		if in.ChartFiles[name], err = digest(files); err != nil {
			return fmt.Errorf("services.charts.%s: %w", name, err)
		}
	}
	return nil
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
		if ext := strings.ToLower(filepath.Ext(entry.Name())); !entry.IsDir() && (ext == ".yaml" || ext == ".yml" || ext == ".json") {
			one, err := readManifests(filepath.Join(path, entry.Name()))
			if err != nil {
				return nil, err
			}
			manifests = append(manifests, one...)
		}
	}
	return manifests, err
}
