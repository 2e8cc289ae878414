# The tests have no network, so this spec must need all the software that any of them does.
apiVersion: slipway/v1
kind: Cluster
name: cache
source: packages
provider:
  local: {}
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 1}
