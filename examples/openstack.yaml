# OpenStack behind a bastion, with etcd on a network of its own.
apiVersion: slipway/v1
kind: Cluster
name: prod
provider:
  openstack: {cloud: production, flatSecurityGroup: true} # a group for each role would pass the default quota
machine: {image: debian-13, type: m1.large}
networks:
  internal_api: {cidr: 172.16.2.0/24}
serviceNetworks: {etcd: internal_api}
pools:
  master: {roles: [control-plane, etcd], count: 3, networks: [internal_api], machine: {serverGroup: anti-affinity}}
  infra: {roles: [infra], count: 2}
  compute: {roles: [worker], count: 3, machine: {volume: 100}}
  bastion: {roles: [bastion], count: 1, machine: {type: m1.small}}
services: {router: {}, cloud: {}}
