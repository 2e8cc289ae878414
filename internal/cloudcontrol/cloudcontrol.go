// Package cloudcontrol describes each cloud's own controller manager and block-storage driver, in one file a cloud:
// what they may do there, how they know a Node, and how they are started. It does no I/O.
package cloudcontrol

import (
	"fmt"
	"strings"

	"slipway/internal/provider"
	"slipway/internal/spec"
)

// Where their pods on the control plane have their files, and the driver's socket.
const (
	ConfigDir  = "/etc/cloud"
	ConfigFile = "cloud.conf"
	Socket     = "/csi/csi.sock"
)

// A Cloud is one cloud's part of services.cloud.
type Cloud struct {
	// Name is what the controller manager calls it, and Driver is the CSI driver's name.
	Name, Driver string
	// ManagerImage and DriverImage are components of the release.
	ManagerImage, DriverImage string
	// Identity is the least that they need in the cloud.
	Identity provider.Identity
	// MetadataIsOpen is set where any pod could ask the metadata server for its machine's credentials.
	MetadataIsOpen bool
	// UsesCredential is set where the identity is a secret in their configuration.
	UsesCredential bool

	ProviderID func(provider.Cloud, provider.Machine) string
	Setup      func(Site) Setup
}

// A Site is all that their setup follows from.
type Site struct {
	provider.Cloud
	Cluster string
	Login   Credential
}

// A Credential is an application credential, by its ID or else by its user and name.
type Credential struct{ ID, User, Name, Secret string }

// A Setup says how they are started. An empty command is the image's own.
type Setup struct {
	// Files are in ConfigDir, and one of them is ConfigFile.
	Files          map[string]string
	ManagerCommand []string
	// ManagerKeepsConfigMap is set if the controller manager makes one in kube-system.
	ManagerKeepsConfigMap bool

	DriverCommand, ControllerArgs, NodeArgs []string
	// DriverEnv are the variables of the driver on the control plane.
	DriverEnv map[string]string
	// NodeFolders are those of the host that the driver needs, beside /dev and the kubelet's.
	NodeFolders []string
	// Parameters are those of the default StorageClass.
	Parameters map[string]string
}

// Of returns the cloud that a spec's provider makes machines in, or nil.
func Of(c *spec.Cluster) *Cloud {
	switch p := c.Provider; {
	case p.AWS != nil:
		return aws(c.Name)
	case p.GCE != nil:
		return gce()
	case p.OpenStack != nil:
		return openStack()
	}
	return nil
}

var quoteValue = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// section returns part of a cloud.conf, from keys and their values in turn. A key without a value is left out.
func section(name string, keysAndValues ...string) string {
	text := "[" + name + "]\n"
	for i := 0; i < len(keysAndValues); i += 2 {
		if key, value := keysAndValues[i], keysAndValues[i+1]; value != "" {
			text += fmt.Sprintf("%s = \"%s\"\n", key, quoteValue.Replace(value))
		}
	}
	return text
}

// prefixed returns the words of a text, each after the prefix.
func prefixed(prefix, words string) (all []string) {
	for word := range strings.FieldsSeq(words) {
		all = append(all, prefix+word)
	}
	return all
}
