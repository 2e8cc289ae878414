# `slipway up` makes this cluster on Compute Engine, and `slipway down` deletes it.
# `slipway config schema` describes every key.
apiVersion: slipway/v1
kind: Cluster
name: {{.Name}}

kubernetes:
  version: "{{.Version}}"
  # This has room for 8,192 nodes, and cannot change later. Pods cannot reach any other network that it overlaps.
  podCIDR: 10.64.0.0/11

hostTools: true # crictl and etcdctl on the hosts

provider:
  gce: # credentials come from `gcloud auth application-default login`
    project: my-project # put your own here
    zone: us-central1-a

machine: # also under a pool
  type: e2-standard-2
  image: debian-13

pools:
  master:
    roles: [control-plane, etcd]
    count: 1 # 3 outlives the loss of a host
  compute:
    roles: [worker]
    count: 2
    # preemptible: true # Spot machines

services:
  cloud: {} # the cloud's load balancers for Services, and its disks for claims

# firewall: # unset, anyone may reach SSH and the API, and no one NodePorts
#   sshFrom: [198.51.100.0/24]
#   apiFrom: [198.51.100.0/24]
#   nodePortsFrom: [198.51.100.0/24]
