package render

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strconv"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/spec"
)

// userFiles adds settings.files. It comes last, when the host's units and Slipway's own files are known.
func userFiles(h *host) {
	for _, name := range slices.Sorted(maps.Keys(h.Settings.Files)) {
		if h.seen[name] {
			h.check(fmt.Errorf("settings.files has %s, which Slipway writes itself: "+
				"choose another path, and name that in the component's flags or config", name))
			continue
		}
		cfg, isRead := h.Settings.Files[name], false
		for i, u := range h.out.Units {
			if slices.Contains(cfg.Restarts, spec.Unit(u.Name)) {
				h.out.Units[i].Inputs, isRead = append(u.Inputs, name), true
			}
		}
		if isRead || len(cfg.Restarts) == 0 {
			h.add(h.userFile(name, cfg))
		}
	}
}

func (h *host) userFile(name string, cfg spec.File) desired.File {
	var f desired.File
	switch {
	case cfg.Secret != nil:
		f = secret(name, h.c.Secrets.Get(cfg.Secret))
	case cfg.Text != nil:
		f = public(name, *cfg.Text)
	default:
		f = public(name, h.c.HostFiles[cfg.Path])
	}
	if cfg.Mode != "" {
		mode, _ := strconv.ParseUint(cfg.Mode, 8, 9) // The spec has checked it.
		f.Mode = fs.FileMode(mode)
	}
	// What is there may have been a secret, which a diff would show.
	const othersMayRead = 0o004
	if have, exists := h.Facts.Files[name]; exists && have.Mode&othersMayRead == 0 {
		f.Secret = true
	}
	return f
}

func (h *host) hasStaticPods() bool {
	for name := range h.Settings.Files {
		if path.Dir(name) == layout.StaticPodDir {
			return true
		}
	}
	return false
}
