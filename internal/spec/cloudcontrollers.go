package spec

import (
	"cmp"
	"maps"
	"slices"
)

// CloudControllers are the controller manager and the block-storage driver of OpenStack, GCE or AWS.
type CloudControllers struct {
	// `false` leaves out the block-storage driver and its StorageClass.
	Disks *bool `yaml:"disks,omitempty"`
	// On OpenStack, an application credential of yours for them. Unset, Slipway makes one.
	ApplicationCredential *ApplicationCredential `yaml:"applicationCredential,omitempty"`
	// Further sections and lines for their `cloud.conf`. They win over Slipway's own.
	Config string `yaml:"config,omitempty"`
	// Environment variables for their pods on the control plane, such as a proxy, an endpoint or keys.
	Env map[string]Secret `yaml:"env,omitempty" keys:"envName"`

	Component `yaml:",inline"`
}

// ApplicationCredential is one that Keystone has issued.
type ApplicationCredential struct {
	// Its ID.
	ID string `yaml:"id" required:"true" check:"word"`
	// Its secret.
	Secret Secret `yaml:"secret" required:"true"`
}

// CloudDisks reports whether the cloud's block-storage driver runs.
func (s Services) CloudDisks() bool {
	return s.Cloud != nil && (s.Cloud.Disks == nil || *s.Cloud.Disks)
}

// NamedIdentity returns the instance profile or service account that the spec names for a pool's machines, or "".
func (c *Cluster) NamedIdentity(pool string) string {
	var ofAll string
	if p := c.Provider.AWS; p != nil {
		ofAll = p.InstanceProfile
	}
	if p := c.Provider.GCE; p != nil {
		ofAll = p.MachineAccount
	}
	return cmp.Or(c.MachineOf(pool).Identity, ofAll)
}

// RunsCloudControllers reports whether a pool's machines run the cloud's controllers, and so need an identity.
func (c *Cluster) RunsCloudControllers(pool string) bool {
	return c.Services.Cloud != nil && slices.Contains(c.Pools[pool].Roles, ControlPlane)
}

// NeedsOwnIdentity reports whether a pool's machines need an identity, and the spec names none.
func (c *Cluster) NeedsOwnIdentity(pool string) bool {
	return c.RunsCloudControllers(pool) && c.NamedIdentity(pool) == ""
}

// MakesIdentity reports whether that is so of any pool.
func (c *Cluster) MakesIdentity() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(c.Pools)), c.NeedsOwnIdentity)
}

func (v validator) checkCloudControllers() {
	controllers, at := v.Services.Cloud, keyPath{"services", "cloud"}
	if controllers == nil {
		return
	}
	if !v.OnCloud() || v.Provider.Libvirt != nil {
		v.fail(at, "only OpenStack, GCE and AWS have these controllers; "+
			"remove this, and use services.loadBalancer and services.volumes")
		return
	}
	if controllers.ApplicationCredential != nil && v.Provider.OpenStack == nil {
		v.fail(append(at, "applicationCredential"), "this is for OpenStack; "+
			"name an identity with machine.identity in the control plane's pool")
	}
	if v.Settings.Kubelet.CloudProvider == External {
		v.fail(at, "settings.kubelet.cloudProvider is for a controller of your own, and two would fight; "+
			"remove yours together with that key")
	}
	for _, name := range slices.Sorted(maps.Keys(v.Hosts)) {
		switch {
		case v.IsOwn(name):
			v.fail(at, "%s is not one of the cloud's machines, and the cloud's controller would delete its Node; "+
				"remove that host, or this", name)
		case v.Hosts[name].NodeName != "" && v.Provider.GCE != nil:
			v.fail(keyPath{"hosts", name, "nodeName"}, "GCE's controller finds an instance by its Node's name; "+
				"remove this, or services.cloud")
		}
	}
}
