# `slipway up` makes this cluster of virtual machines, and `slipway down` deletes it.
# `slipway config schema` describes every key.
apiVersion: slipway/v1
kind: Cluster
name: {{.Name}}

kubernetes:
  version: "{{.Version}}"

hostTools: true # crictl and etcdctl on the hosts

provider:
  libvirt:
    uri: qemu:///system # or qemu+ssh://USER@HOST/system

machine: # also under a pool
  cpus: 2
  memory: 2048

pools:
  master:
    roles: [control-plane, etcd]
    count: 1 # 3 outlives the loss of a host
  compute:
    roles: [worker]
    count: 2
