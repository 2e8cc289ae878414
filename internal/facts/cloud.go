package facts

import "slipway/internal/record"

// CloudUse is what a cloud's controllers have made for the cluster's workloads.
type CloudUse struct {
	// LoadBalancers are the Services that have one, or are getting one.
	LoadBalancers []record.Object
	Disks         []CloudDisk
}

// A CloudDisk is the disk behind a PersistentVolume.
type CloudDisk struct {
	// ID is the cloud's name for it.
	ID   string `json:"id"`
	Size string `json:"size"`
	// Claim is NAMESPACE/NAME, or "" for a volume that has never had one.
	Claim string `json:"claim,omitempty"`
}

func (d CloudDisk) String() string {
	if d.Claim == "" {
		return "disk " + d.ID + " (" + d.Size + ")"
	}
	return "disk " + d.ID + " (" + d.Size + ", of claim " + d.Claim + ")"
}
