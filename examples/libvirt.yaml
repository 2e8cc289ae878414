# Three virtual machines on this host, hardened.
apiVersion: slipway/v1
kind: Cluster
name: lab
provider: {libvirt: {}}
machine: {memory: 4096}
hardening: strict
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 2}
