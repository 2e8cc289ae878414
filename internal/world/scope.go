package world

// A Scope says how much of the world a decision needs.
type Scope struct {
	// Removing names a host that counts as leaving, although the spec still has it.
	Removing string
	// HostsOnly leaves etcd and the API out.
	HostsOnly bool
	// Pods asks for the pods even where no host leaves and no version changes.
	Pods bool
	// CloudUse asks what the cloud's controllers have made, if the cluster has them, even with HostsOnly.
	CloudUse bool
	// EtcdStatus asks each member of etcd about its database.
	EtcdStatus bool
}
