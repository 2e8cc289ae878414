package render

import "slipway/internal/desired"

// networkManagers keeps whatever manages a node's links away from the pod network.
func networkManagers(h *host) {
	if h.Facts.Programs["NetworkManager"] {
		u := h.unit("slipway-networkmanager", desired.System, "Keeps NetworkManager off the pod network")
		u.reads(public("/etc/NetworkManager/conf.d/slipway.conf", h.template("networkmanager.conf", nil)))
		u.reloadsDaemon("systemctl try-reload-or-restart NetworkManager.service")
	}
	if h.Facts.Networkd && !h.c.AsFirstRelease {
		u := h.unit("slipway-networkd", desired.System, "Keeps systemd-networkd off the pod network")
		// networkd reads the first only when it starts, which is also when it would do the harm.
		u.reads(public("/etc/systemd/networkd.conf.d/slipway.conf", h.template("networkd.conf", nil)))
		u.reads(public("/etc/systemd/network/00-slipway.network", h.template("networkd.network", nil)))
		u.reloadsDaemon("networkctl reload")
	}
}

// reloadsDaemon finishes a unit whose only work is to have one of the host's daemons read the unit's files.
func (u *unit) reloadsDaemon(command string) {
	u.Type, u.Reloads = "oneshot", true
	// The dash forgives a daemon that is installed but masked.
	u.Service = append(u.Service, "ExecReload=-"+command)
	u.finish("-" + command)
}
