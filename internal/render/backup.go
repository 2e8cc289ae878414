package render

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"slipway/internal/backup"
	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/remote"
	"slipway/internal/spec"
)

// backupTimer has each control-plane host take backups of its own, with no operator at hand.
func backupTimer(h *host) {
	cfg := h.c.Spec.Backup
	if cfg.Schedule == "" {
		return
	}
	h.needs("curl")
	data := struct {
		spec.Backup
		Format                             int
		Name, Dir, Mark, Record, PKI, Send string
		Endpoints                          []string
	}{Backup: cfg, Format: backup.Format, Name: h.c.Spec.Name, Dir: layout.Backups, Mark: layout.BackupMark, Record: layout.Record, PKI: layout.PKIDir,
		Endpoints: strings.Split(h.etcdServers(), ",")}
	if data.Keep = cmp.Or(cfg.Keep, 7); len(cfg.Recipients) > 0 {
		h.needs("age")
	}
	if cfg.Copy != "" {
		var script strings.Builder
		for _, name := range slices.Sorted(maps.Keys(cfg.Env)) {
			script.WriteString("export " + remote.Quote(name+"="+h.c.Secrets.Get(new(cfg.Env[name]))) + "\n")
		}
		data.Send = h.add(secret("/etc/slipway/backup-copy.sh", script.String()+cfg.Copy+"\n"))
	}
	h.add(public(desired.UnitPath(facts.BackupUnit), h.template("backup.service", h.add(private("/etc/slipway/backup.sh", h.template("backup.sh", data))))))
	timer := h.unit(facts.BackupUnit+".timer", desired.Edge, "")
	h.add(public(timer.Inputs[0], h.template("backup.timer", cfg.Schedule)))
	h.out.Units = append(h.out.Units, timer.Unit)
}
