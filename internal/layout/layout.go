// Package layout says where things live on a host. These paths are part of the stored format.
package layout

// What Slipway remembers on a host.
const (
	StateDir = "/var/lib/slipway"
	// Stamp names the cluster that the host belongs to.
	Stamp = StateDir + "/stamp.json"
	// Record is on control-plane hosts only.
	Record = StateDir + "/record.json"
	// Manifest lists the files that Slipway wrote, and Folders the folders that it made for them.
	Manifest = StateDir + "/manifest"
	Folders  = StateDir + "/folders"
	// Written has an ID for each content that Slipway has given a file, which tells that from someone's edit.
	Written = StateDir + "/written"
	// Originals keeps any file that one of ours replaced.
	Originals = StateDir + "/originals"
	// Previous has what it takes to hand an adopted host back to kubeadm. TakenOver is there once all is Slipway's.
	Previous  = StateDir + "/previous"
	TakenOver = Previous + "/taken-over"
	// Applied has, for each unit, the hash of the inputs with which it was last healthy.
	Applied = StateDir + "/applied"
	// Pending marks the units whose files have changed since.
	Pending = StateDir + "/pending"
	// Hooks has, for each hook, the hash of its last good run.
	Hooks = StateDir + "/hooks"
	// BackupMark has the time of the newest backup.
	BackupMark = StateDir + "/last-backup"
	// Backups are those that hosts keep. They outlive `down` on a host of the user's own.
	Backups = "/var/backups/slipway"
	// Good has the files of each tier's last healthy generation.
	Good = StateDir + "/good"
)

// What a reboot should clear.
const (
	RunDir = "/run/slipway"
	Lease  = RunDir + "/lease"
	// EtcdJoin holds etcd's first member list while a member starts for the first time.
	EtcdJoin = RunDir + "/etcd-join.env"
)

// Software.
const (
	// SoftwareDir has a folder for each component, and in it one for each version.
	SoftwareDir = "/opt/slipway"
	// BinDir has links to the programs that must keep one path across versions.
	BinDir = SoftwareDir + "/bin"
	Ctr    = BinDir + "/ctr"
	// SoftwareTime is the modification time of every installed program, so that
	// a file that someone rewrote stands out without being hashed.
	SoftwareTime = 1700000000
)

// The components' own folders, as kubeadm has them.
const (
	KubernetesDir = "/etc/kubernetes"
	PKIDir        = KubernetesDir + "/pki"
	StaticPodDir  = KubernetesDir + "/manifests"
	UnitDir       = "/etc/systemd/system"
	EtcdData      = "/var/lib/etcd"
	EtcdLog       = EtcdData + "/member/wal"
	KubeletDir    = "/var/lib/kubelet"
	ContainerdDir = "/var/lib/containerd"
	RegistryDir   = "/etc/containerd/certs.d"
)
