# `slipway plan` checks these servers and changes nothing; `slipway up` installs them.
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
  ssh: {} # your own servers, listed below

ssh: # what is unset comes from ~/.ssh/config
  user: admin # root, or a user with sudo
  # keyFile: ~/.ssh/id_ed25519
  # bastion: jump.example.com

pools:
  master:
    roles: [control-plane, etcd] # 1, 3 or 5 hosts
  compute:
    roles: [worker]

hosts: # put your own names here
  master-1.example.com: {pool: master}
  node-1.example.com: {pool: compute}
  node-2.example.com: {pool: compute, address: 198.51.100.7}
