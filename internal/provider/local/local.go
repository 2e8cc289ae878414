// Package local makes machines as system containers on this machine: Debian with systemd and sshd, under runc.
package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"slipway/internal/progress"
)

// DefaultDir is where machines live. Unlike the state folder and the cache, it holds data.
const DefaultDir = "/var/lib/slipway-local"

const recordFile = "cluster.json"

// Options say where the provider keeps things.
type Options struct {
	Dir      string // the machines' home; DefaultDir if empty
	CacheDir string // holds the base image
	Progress progress.Reporter
}

// Clusters returns the sorted names of the clusters in dir, running or not.
func Clusters(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list local clusters: %w", err)
	}
	var names []string
	for _, entry := range entries {
		if exists(filepath.Join(dir, entry.Name(), recordFile)) {
			names = append(names, entry.Name())
		}
	}
	return names, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
