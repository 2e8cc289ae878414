# A highly available cluster on this machine, with an ingress and metrics.
apiVersion: slipway/v1
kind: Cluster
name: dev
provider: {local: {}}
pools:
  master: {roles: [control-plane, etcd], count: 3}
  compute: {roles: [worker], count: 2}
services: {router: {}, metrics: {}}
