package statedir

import (
	"encoding/json"
	"errors"
	"os"

	"github.com/google/renameio/v2"
)

// A Location is where a cloud's cluster was last seen. It is kept from before the first machine is made.
type Location struct {
	Provider string `json:"provider"`
	Where    string `json:"where"`
}

type locationFile struct {
	Format int `json:"format"`
	Location
}

func (d Dir) locationFile() string { return d.Path("location.json") }

// Location is zero for a folder that has none that this Slipway can read.
func (d Dir) Location() Location {
	var stored locationFile
	data, err := os.ReadFile(d.locationFile())
	if err != nil || json.Unmarshal(data, &stored) != nil || stored.Format > format {
		return Location{}
	}
	return stored.Location
}

// SaveLocation replaces it.
func (d Dir) SaveLocation(l Location) error {
	if d.Location() == l {
		return nil
	}
	data, err := json.MarshalIndent(locationFile{format, l}, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(d.Make(), renameio.WriteFile(d.locationFile(), data, 0o600))
}
