package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/release"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	volumesGroup     = "volumes"
	defaultLocalPath = "/var/lib/slipway-volumes"
)

// volumesService makes the spec's persistent volumes. The provisioner of local disks is awaited with them.
func volumesService() hostedService {
	return hostedService{
		name:   volumesGroup,
		wanted: func(c *spec.Cluster) bool { return c.Services.Volumes != nil || c.Services.LocalDisks() },
		add:    (*cluster).volumes,
	}
}

// localDisksService may run on any node.
func localDisksService() hostedService {
	return hostedService{
		name:   "local disks",
		wanted: func(c *spec.Cluster) bool { return c.Services.LocalDisks() },
		images: []string{release.LocalPath},
		add:    (*cluster).localDisks,
	}
}

func (c *cluster) localDisks(state *desired.State) error {
	image, err1 := c.image(release.LocalPath)
	helper, err2 := c.image(release.Busybox)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return c.addTemplate(state, volumesGroup, "local-disks.yaml", struct {
		Image, Helper, Path string
		Anywhere, SELinux   bool
		IsDefault           bool
	}{
		image, helper, c.localPath(), c.workloadNodes == 0, slices.ContainsFunc(c.nodes, c.labelsForSELinux),
		!c.Spec.Services.CloudDisks(),
	})
}

func accessModes(v spec.Volume) []spec.AccessMode {
	switch {
	case len(v.AccessModes) > 0:
		return v.AccessModes
	case v.NFS != nil:
		return []spec.AccessMode{"ReadWriteMany"}
	}
	return []spec.AccessMode{"ReadWriteOnce"}
}

func exportPath(name string, v *spec.NFSVolume) string { return cmp.Or(v.Path, "/exports/"+name) }

// persistentVolume is one of the spec's volumes, with its defaults filled in.
type persistentVolume struct {
	spec.Volume
	Name, Namespace, ClaimName string
	Modes                      []spec.AccessMode
	Server, Export, Node       string
}

func (c *cluster) volumes(state *desired.State) error {
	services := c.Spec.Services
	state.Services = append(state.Services, desired.Service{Name: volumesGroup, Updates: desired.RollFreely})
	for _, name := range slices.Sorted(maps.Keys(services.Persistent())) {
		v, err := c.persistentVolume(name, services.Persistent()[name])
		if err == nil {
			err = c.addTemplate(state, volumesGroup, "volume.yaml", v)
		}
		if err != nil {
			return fmt.Errorf("services.volumes.persistent.%s: %w", name, err)
		}
	}
	return nil
}

func (c *cluster) localPath() string {
	return cmp.Or(cmp.Or(c.Spec.Services.Volumes, new(spec.Volumes)).LocalPath, defaultLocalPath)
}

func (c *cluster) persistentVolume(name string, cfg spec.Volume) (persistentVolume, error) {
	v := persistentVolume{Volume: cfg, Name: name, Modes: accessModes(cfg)}
	v.Namespace, v.ClaimName, _ = strings.Cut(cfg.Claim, "/")
	if r := c.Spec.Services.Registry; r != nil && r.Volume == name {
		v.Namespace, v.ClaimName = registryNamespace, name
	}
	switch {
	case cfg.NFS != nil:
		if v.Server, v.Export = cfg.NFS.Server, exportPath(name, cfg.NFS); v.Server == "" {
			servers := c.With(spec.NFS)
			if len(servers) != 1 {
				return v, fmt.Errorf("%d hosts with the role nfs answer; it takes exactly one, or a server by name", len(servers))
			}
			v.Server = servers[0].On(c.Spec.ServiceNetworks.Storage).String()
		}
	case cfg.HostPath != nil:
		i := slices.IndexFunc(c.nodes, func(h *topology.Host) bool { return h.Name == cfg.HostPath.Host })
		if i < 0 {
			return v, fmt.Errorf("%s is not one of the cluster's nodes; name one, or drop the volume", cfg.HostPath.Host)
		}
		v.Node = c.nodes[i].Node
	}
	return v, nil
}

// volumeFolders makes the folders behind this host's volumes, and exports those that are NFS. Nothing ever deletes them.
func volumeFolders(h *host) {
	var folders, exports []string
	volumes := h.c.Spec.Services.Persistent()
	for _, name := range slices.Sorted(maps.Keys(volumes)) {
		switch v := volumes[name]; {
		case v.HostPath != nil && v.HostPath.Host == h.Name:
			folders = append(folders, v.HostPath.Path)
		case v.NFS != nil && v.NFS.Server == "" && h.Is(spec.NFS):
			exports = append(exports, exportPath(name, v.NFS))
		}
		if volumes[name].NFS != nil && h.IsNode() {
			h.needs("mount.nfs")
		}
	}
	var forPods []string
	if h.c.labelsForSELinux(h.Host) {
		forPods = slices.Clone(folders)
	}
	if h.c.labelsForSELinux(h.Host) && h.IsNode() && h.c.Spec.Services.LocalDisks() {
		forPods = append(forPods, h.c.localPath()) // The folder of each claim inherits the label.
	}
	folders = append(folders, exports...)
	if len(folders) == 0 && len(forPods) == 0 {
		return
	}
	u := h.unit("slipway-volumes", desired.System, "Folders of the cluster's volumes")
	u.Type, u.Reloads = "oneshot", true
	u.needsDataDisk()
	script := h.template("volumes.sh", struct {
		Folders, Exports, ForPods []string
		OurFolder                 string
	}{folders, exports, forPods, defaultLocalPath})
	command := "sh " + u.reads(public("/etc/kubernetes/volumes.sh", script))
	if len(exports) > 0 {
		h.needs("exportfs")
		u.reads(public("/etc/exports.d/slipway.exports", h.template("exports", struct {
			Paths   []string
			Clients []*topology.Host
			Network string
		}{exports, h.c.nodes, h.c.Spec.ServiceNetworks.Storage})))
	}
	u.Service = append(u.Service, "ExecReload="+command)
	u.finish(command)
}
