# Compute Engine on a network that exists, with etcd on machines of its own.
apiVersion: slipway/v1
kind: Cluster
name: prod
provider:
  gce: {project: my-project, network: shared, subnetwork: kubernetes}
machine: {zones: [europe-west1-b, europe-west1-c, europe-west1-d]}
pools:
  master: {roles: [control-plane], count: 3}
  etcd: {roles: [etcd], count: 3, machine: {diskType: pd-ssd}}
  compute: {roles: [worker], count: 3, machine: {type: e2-standard-4}}
services: {cloud: {}}
