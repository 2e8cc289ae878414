package statedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/google/renameio/v2"

	"slipway/internal/spec"
)

// A Summary is what `slipway list` shows without asking any host.
type Summary struct {
	Name       string `json:"name"`
	Provider   string `json:"provider"`
	UID        string `json:"uid,omitempty"`
	Kubernetes string `json:"kubernetes,omitempty"`
	Endpoint   string `json:"endpoint,omitempty"`
	Hosts      int    `json:"hosts,omitempty"`
}

type summaryFile struct {
	Format int `json:"format"`
	Summary
	// Addresses are each host's, for commands that log in to none.
	Addresses map[string]spec.Addresses `json:"addresses,omitempty"`
}

// Summary is zero for a folder that has none, or a damaged one: the next `up` writes it again.
func (d Dir) Summary() (Summary, error) {
	stored, err := d.read()
	return stored.Summary, err
}

// Addresses returns each host's as the last `up` or `status` from this machine saw them.
func (d Dir) Addresses() map[string]spec.Addresses {
	stored, _ := d.read() // It is only a cache.
	return stored.Addresses
}

func (d Dir) read() (stored summaryFile, err error) {
	if data, err := os.ReadFile(d.summaryFile()); err != nil || json.Unmarshal(data, &stored) != nil {
		return summaryFile{}, nil
	}
	if stored.Format > format {
		return summaryFile{}, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway",
			d, stored.Format, format)
	}
	return stored, nil
}

// Save replaces the summary and the addresses.
func (d Dir) Save(summary Summary, addresses map[string]spec.Addresses) error {
	if _, err := d.read(); err != nil {
		return err
	}
	data, err := json.MarshalIndent(summaryFile{format, summary, addresses}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(d.Make(), renameio.WriteFile(d.summaryFile(), data, 0o600))
}

// Summaries returns those of all clusters under a root, by name.
func Summaries(root string) (map[string]Summary, error) {
	entries, err := os.ReadDir(root)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	known := map[string]Summary{}
	for _, entry := range entries {
		summary, err := Of(root, entry.Name()).Summary()
		if err != nil {
			return nil, err
		}
		if summary.Name != "" {
			known[summary.Name] = summary
		}
	}
	return known, nil
}
