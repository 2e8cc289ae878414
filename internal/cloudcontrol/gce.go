package cloudcontrol

import (
	"path"
	"slices"

	"slipway/internal/provider"
	"slipway/internal/release"
)

// gce is cloud-provider-gcp and the Persistent Disk driver.
func gce() *Cloud {
	return &Cloud{
		Name: "gce", Driver: "pd.csi.storage.gke.io",
		ManagerImage: release.GCEController, DriverImage: release.GCEDisks,
		Identity: provider.Identity{Grants: gcePermissions()}, MetadataIsOpen: true,
		ProviderID: func(c provider.Cloud, m provider.Machine) string {
			return "gce://" + path.Join(c.Project, m.Zone, m.Name)
		},
		Setup: gceSetup,
	}
}

func gceSetup(s Site) Setup {
	var subnet string
	if s.Subnet != "" {
		subnet = path.Base(s.Subnet)
	}
	// Without multizone it finds no node in another zone. Without node-tags it cannot admit its balancers.
	config := section("global", "project-id", s.Project, "network-project-id", s.NetworkProject,
		"network-name", path.Base(s.Network), "subnetwork-name", subnet, "multizone", "true", "node-tags", s.NodeTag)
	endpoint := "--endpoint=unix:" + Socket
	return Setup{
		Files: map[string]string{ConfigFile: config}, ManagerKeepsConfigMap: true,
		// The image's own command prepares LVM for a cache on local disks, which is not used here.
		DriverCommand:  []string{"/gce-pd-csi-driver"},
		ControllerArgs: []string{endpoint, "--run-node-service=false", "--extra-labels=slipway-cluster=" + s.Cluster},
		NodeArgs:       []string{endpoint, "--run-controller-service=false", "--node-name=$(CSI_NODE_NAME)"},
		NodeFolders:    []string{"/etc/udev", "/lib/udev", "/run/udev", "/sys"},
		Parameters:     map[string]string{"type": s.DiskType},
	}
}

// gcePermissions are for reading the instances, for external and internal passthrough balancers, and for disks.
func gcePermissions() (permissions []string) {
	for kind, verbs := range map[string]string{
		"instances":             "get list use attachDisk detachDisk",
		"disks":                 "create delete get list resize setLabels update use useReadOnly",
		"addresses":             "create createInternal delete deleteInternal get list use useInternal",
		"forwardingRules":       "create delete get list",
		"targetPools":           "addInstance create delete get removeInstance use",
		"httpHealthChecks":      "create delete get update useReadOnly",
		"healthChecks":          "create delete get update useReadOnly",
		"regionBackendServices": "create delete get update use",
		"instanceGroups":        "create delete get list update use",
		"firewalls":             "create delete get update",
		"networks":              "get updatePolicy use",
		"subnetworks":           "get use",
		"globalOperations":      "get",
		"regionOperations":      "get",
		"zoneOperations":        "get",
		"regions":               "get",
		"zones":                 "get list",
		"projects":              "get",
	} {
		permissions = append(permissions, prefixed("compute."+kind+".", verbs)...)
	}
	slices.Sort(permissions)
	return permissions
}
