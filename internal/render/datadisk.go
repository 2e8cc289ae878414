package render

import (
	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/spec"
)

const dataDiskUnit = "slipway-data"

// dataDisk puts the folders that grow on a cloud machine's data volume. They are the same whatever
// the spec turns on later, since a folder cannot move there once it is in use.
func dataDisk(h *host) {
	if h.DataDisk == "" {
		return
	}
	folders := []string{layout.ContainerdDir, layout.EtcdData, defaultLocalPath}
	if h.Is(spec.NFS) {
		folders = append(folders, "/exports")
	}
	h.needs("mkfs.ext4")
	u := h.unit(dataDiskUnit, desired.System, "The data volume")
	u.Type, u.Reloads = "oneshot", true
	command := "sh " + u.reads(public("/etc/slipway/data.sh", h.template("data.sh", struct {
		Patterns string
		Folders  []string
	}{h.DataDisk, folders})))
	u.Service = append(u.Service, "ExecReload="+command)
	u.finish(command)
}

// needsDataDisk keeps a unit from writing to the root disk when the volume is not mounted.
func (u *unit) needsDataDisk() {
	if u.h.DataDisk != "" {
		u.Requires = dataDiskUnit
	}
}
