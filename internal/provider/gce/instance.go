package gce

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/compute/v1"

	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/spec"
)

const dataDevice = "slipway-data"

// made is what an instance was made with.
type made struct {
	Name   string      `json:"name"`
	Pool   string      `json:"pool"`
	Roles  []spec.Role `json:"roles"`
	User   string      `json:"user"`
	Image  string      `json:"image"`
	Disk   int         `json:"disk"`
	Volume int         `json:"volume,omitempty"`
}

// madeWith has the pool's present roles, or the old ones for a pool that has left the spec.
func (g *gce) madeWith(instance *compute.Instance) made {
	m := *readMark(instance.Description).Made
	if pool, listed := g.spec.Pools[m.Pool]; listed {
		m.Roles = pool.Roles
	}
	return m
}

func (g *gce) fromPool(wanted provider.Wanted) made {
	cfg := g.spec.MachineOf(wanted.Pool)
	return made{Name: wanted.Name, Pool: wanted.Pool, Roles: g.spec.Pools[wanted.Pool].Roles, Image: cmp.Or(cfg.Image, "debian-13"), Disk: cfg.Disk, Volume: cfg.Volume}
}

func (g *gce) machineType(pool string) string {
	return cmp.Or(g.spec.MachineOf(pool).Type, "e2-standard-2")
}

// persistentSeries are the machine series that take Persistent Disk. All later ones take only Hyperdisk.
func persistentSeries() []string {
	return strings.Fields("f1 g1 e2 n1 n2 n2d t2a t2d c2 c2d c3 c3d m1 m2 m3 h3 z3 a2 g2 custom")
}

func (g *gce) diskType(pool string) string {
	return cmp.Or(g.spec.MachineOf(pool).DiskType, defaultDiskType(g.machineType(pool)))
}

func defaultDiskType(machineType string) string {
	if series, _, _ := strings.Cut(machineType, "-"); slices.Contains(persistentSeries(), series) {
		return "pd-balanced"
	}
	return "hyperdisk-balanced"
}

// blockKeys is the metadata that keeps Google's agent from giving every key of the project a login with sudo.
const blockKeys = "block-project-ssh-keys"

// networkTags returns an instance's tags with those of its firewall groups in place of any that it had.
func networkTags(uid string, m made, had []string) []string {
	tags := slices.DeleteFunc(slices.Clone(had), func(tag string) bool { return strings.HasPrefix(tag, groupTag(uid, "")) })
	for _, group := range (ports.Member{Roles: m.Roles}).Groups() {
		tags = append(tags, groupTag(uid, group))
	}
	return slices.Compact(slices.Sorted(slices.Values(tags)))
}

// withMissingTags returns, for each instance that lacks a network tag, those that it has and those that it lacks.
func (g *gce) withMissingTags(s *site) map[string][]string {
	changes := map[string][]string{}
	for _, i := range s.instances {
		have := i.Tags.Items
		isThere := func(tag string) bool { return slices.Contains(have, tag) }
		if missing := slices.DeleteFunc(networkTags(s.uid, g.madeWith(i), have), isThere); len(missing) > 0 {
			changes[i.Name] = slices.Concat(have, missing)
		}
	}
	return changes
}

// withoutSurplusTags returns the tags that stay, for each instance that has one of a role that it has lost.
func (g *gce) withoutSurplusTags(s *site) map[string][]string {
	changes := map[string][]string{}
	for _, i := range s.instances {
		wanted := networkTags(s.uid, g.madeWith(i), i.Tags.Items)
		isSurplus := func(tag string) bool { return !slices.Contains(wanted, tag) }
		if slices.ContainsFunc(i.Tags.Items, isSurplus) {
			changes[i.Name] = slices.DeleteFunc(slices.Clone(i.Tags.Items), isSurplus)
		}
	}
	return changes
}

func (g *gce) setTags(ctx context.Context, s *site, byInstance map[string][]string) error {
	return provider.Each(slices.Sorted(maps.Keys(byInstance)), func(name string) error {
		i := s.find(name)
		tags := &compute.Tags{Items: byInstance[name], Fingerprint: i.Tags.Fingerprint}
		call := g.api.Instances.SetTags(g.project, path.Base(i.Zone), name, tags).Context(ctx)
		return explain("tag "+name, g.do(ctx, call))
	})
}

func (g *gce) newInstance(ctx context.Context, s *site, p placed, zone string, nic compute.NetworkInterface) error {
	m, uid, image := p.made, s.uid, p.image
	access, err := g.Access(m.Pool)
	if err != nil {
		return err
	}
	m.User = access.User
	var keys, tags []string
	for _, key := range access.Keys {
		keys = append(keys, access.User+":"+key)
	}
	for _, tag := range provider.Tags(g.spec, m.Pool, g.Env("LOGNAME", "USER")) {
		if len(tag.String()) <= 63 {
			tags = append(tags, tag.String())
		}
	}
	diskType := g.link("zones", zone, "diskTypes", g.diskType(m.Pool))
	description := mark{Format: s.format, Cluster: g.spec.Name, UID: uid, Made: &m}
	labels := map[string]string{"slipway-cluster": g.spec.Name, "slipway-uid": uid}
	instance := &compute.Instance{
		Name: m.Name, Description: description.String(), Labels: labels,
		Tags:        &compute.Tags{Items: networkTags(uid, m, tags)},
		MachineType: g.link("zones", zone, "machineTypes", g.machineType(m.Pool)), NetworkInterfaces: []*compute.NetworkInterface{&nic},
		Disks: []*compute.AttachedDisk{{Boot: true, AutoDelete: true,
			InitializeParams: &compute.AttachedDiskInitializeParams{SourceImage: image, DiskSizeGb: int64(m.Disk), DiskType: diskType, Labels: labels}}},
		Metadata: &compute.Metadata{Items: []*compute.MetadataItems{
			{Key: "ssh-keys", Value: new(strings.Join(keys, "\n"))},
			// OS Login would ignore those keys, and the guest agent publishes the host's through its attributes.
			{Key: "enable-oslogin", Value: new("FALSE")}, {Key: "enable-guest-attributes", Value: new("TRUE")},
		}},
	}
	if g.strict(s) {
		block := &compute.MetadataItems{Key: blockKeys, Value: new("TRUE")}
		instance.Metadata.Items = append(instance.Metadata.Items, block)
	}
	if m.Volume > 0 {
		instance.Disks = append(instance.Disks, &compute.AttachedDisk{AutoDelete: true, DeviceName: dataDevice,
			InitializeParams: &compute.AttachedDiskInitializeParams{DiskSizeGb: int64(m.Volume), DiskType: diskType, Labels: labels}})
	}
	if g.spec.Public(m.Pool) {
		nic.AccessConfigs = []*compute.AccessConfig{{Type: "ONE_TO_ONE_NAT"}}
	}
	if g.spec.Pools[m.Pool].Preemptible {
		instance.Scheduling = &compute.Scheduling{ProvisioningModel: "SPOT", InstanceTerminationAction: "DELETE", OnHostMaintenance: "TERMINATE", AutomaticRestart: new(false)}
	}
	if account := g.account(s, m.Pool); account != "" {
		scopes := []string{compute.CloudPlatformScope} // The account's roles set the limits.
		instance.ServiceAccounts = []*compute.ServiceAccount{{Email: account, Scopes: scopes}}
	}
	if err = g.do(ctx, g.api.Instances.Insert(g.project, zone, instance).Context(ctx)); hasCode(err, http.StatusConflict) {
		// A killed run may have asked for it too.
		if instance, err = g.api.Instances.Get(g.project, zone, m.Name).Context(ctx).Do(); err == nil && readMark(instance.Description).UID != uid {
			return fmt.Errorf("%s has an instance %s that is not this cluster's, and is left alone: rename it, or give the pool another name", zone, m.Name)
		}
	}
	return explain(m.Name, err)
}

// findImage takes [PROJECT/]FAMILY or [PROJECT/]NAME. Without a project it tries the user's own, and then the vendor's.
func (g *gce) findImage(ctx context.Context, image string) (string, error) {
	projects, name := []string{g.project}, path.Base(image)
	vendor, _, _ := strings.Cut(name, "-")
	if strings.Count(image, "/") > 1 {
		return image, nil
	} else if project, _, named := strings.Cut(image, "/"); named {
		projects = []string{project}
	} else if public := map[string]string{"debian": "debian-cloud", "ubuntu": "ubuntu-os-cloud", "rhel": "rhel-cloud",
		"centos": "centos-cloud", "rocky": "rocky-linux-cloud", "almalinux": "almalinux-cloud"}[vendor]; public != "" {
		projects = append(projects, public)
	}
	for _, project := range projects {
		found, err := g.api.Images.GetFromFamily(project, name).Context(ctx).Do()
		if hasCode(err, http.StatusNotFound) {
			found, err = g.api.Images.Get(project, name).Context(ctx).Do()
		}
		if err == nil {
			return found.SelfLink, nil
		} else if !hasCode(err, http.StatusNotFound) {
			return "", explain("look for image "+image, err)
		}
	}
	return "", fmt.Errorf("there is no image or family %s in %s: choose a machine.image from `gcloud compute images list`", name, strings.Join(projects, " or "))
}

func (g *gce) describe(s *site, i *compute.Instance) provider.Machine {
	was, nic := g.madeWith(i), i.NetworkInterfaces[0]
	m := provider.Machine{Name: i.Name, Pool: was.Pool, State: provider.Stopped, Address: nic.NetworkIP, ID: fmt.Sprint(i.Id),
		Login: provider.Login{User: was.User}, Bastion: slices.Contains(was.Roles, spec.Bastion)}
	m.InternalAddress, _ = netip.ParseAddr(nic.NetworkIP) // one that is being made has none
	m.Created, _ = time.Parse(time.RFC3339, i.CreationTimestamp)
	var public string
	if len(nic.AccessConfigs) > 0 {
		m.Address, public = nic.AccessConfigs[0].NatIP, nic.AccessConfigs[0].NatIP
	}
	if i.Status == "RUNNING" {
		m.State = provider.Running
	}
	if was.Volume > 0 {
		m.DataDisk = provider.DiskByID("google-" + dataDevice)
	}
	zone, machineType := path.Base(i.Zone), path.Base(i.MachineType)
	m.Zone, m.Type = zone, machineType
	metadata := map[string]any{}
	for _, item := range cmp.Or(i.Metadata, new(compute.Metadata)).Items {
		metadata[item.Key] = *cmp.Or(item.Value, new(string))
	}
	if pool, listed := g.spec.Pools[was.Pool]; listed {
		var changes provider.Changes
		now := g.fromPool(provider.Wanted{Pool: was.Pool})
		changes.Zone(zone, g.zones(was.Pool))
		changes.Compare("type", machineType, g.machineType(was.Pool))
		changes.Compare("image", was.Image, now.Image)
		changes.Compare("disk", was.Disk, now.Disk)
		changes.Compare("volume", was.Volume, now.Volume)
		changes.Compare("public address", len(nic.AccessConfigs) > 0, g.spec.Public(was.Pool))
		changes.Compare("preemptible", i.Scheduling != nil && i.Scheduling.ProvisioningModel == "SPOT", pool.Preemptible)
		if named := g.spec.MachineOf(was.Pool).Identity; named != "" {
			changes.Compare("identity", accountOf(i), named)
		}
		if g.strict(s) {
			changes.Compare(blockKeys, strings.EqualFold(fmt.Sprint(metadata[blockKeys]), "true"), true)
		}
		m.Outdated = changes
	}
	m.Vars = map[string]any{"gce_uuid": m.ID, "gce_id": m.ID, "gce_image": was.Image, "gce_machine_type": machineType, "gce_private_ip": nic.NetworkIP,
		"gce_public_ip": public, "gce_name": i.Name, "gce_description": i.Description, "gce_status": i.Status, "gce_zone": zone,
		"gce_tags": i.Tags.Items, "gce_metadata": metadata, "gce_network": path.Base(nic.Network)}
	m.Groups = []string{"network_" + path.Base(nic.Network), "status_" + strings.ToLower(i.Status), zone, machineType, path.Base(was.Image)}
	for _, tag := range i.Tags.Items {
		m.Groups = append(m.Groups, "tag_"+tag)
	}
	return m
}

// HostKeys reads what the guest agent publishes. Until it has, the attributes are not found.
func (g *gce) HostKeys(ctx context.Context, m provider.Machine) (keys []string, pending bool) {
	found, err := g.api.Instances.GetGuestAttributes(g.project, m.Zone, m.Name).QueryPath("hostkeys/").Context(ctx).Do()
	if err != nil || found.QueryValue == nil {
		return nil, ignoreAbsent(err) == nil
	}
	for _, item := range found.QueryValue.Items {
		keys = append(keys, item.Key+" "+item.Value)
	}
	return keys, len(keys) == 0
}
