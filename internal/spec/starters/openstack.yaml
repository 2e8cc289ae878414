# `slipway up` makes this cluster as one Heat stack, and `slipway down` deletes it.
# `slipway render --out DIR` writes the templates. `slipway config schema` describes every key.
apiVersion: slipway/v1
kind: Cluster
name: {{.Name}}

kubernetes:
  version: "{{.Version}}"
  # This has room for 8,192 nodes, and cannot change later. Pods cannot reach any other network that it overlaps.
  podCIDR: 10.64.0.0/11

hostTools: true # crictl and etcdctl on the hosts

provider:
  openstack: {} # credentials come from clouds.yaml, by OS_CLOUD, or from OS_* variables
  # openstack: {nameServers: [9.9.9.9]} # where the cloud's own networks resolve no names

machine: # also under a pool
  image: debian-13 # put one from `openstack image list` here
  type: m1.medium
  # volume: 50

pools:
  master:
    roles: [control-plane, etcd]
    count: 1 # 3 outlives the loss of a host
  compute:
    roles: [worker]
    count: 2
  # bastion: {roles: [bastion], count: 1} # the others then get no floating IP

services:
  cloud: {} # the cloud's load balancers for Services, and its disks for claims

# firewall: # unset, anyone may reach SSH and the API, and no one NodePorts
#   sshFrom: [198.51.100.0/24]
#   apiFrom: [198.51.100.0/24]
#   nodePortsFrom: [198.51.100.0/24]
