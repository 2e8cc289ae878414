# AWS over three zones, with Spot workers beside those that stay.
apiVersion: slipway/v1
kind: Cluster
name: prod
provider:
  aws: {region: eu-west-1}
pools:
  master: {roles: [control-plane, etcd], count: 3}
  compute: {roles: [worker], count: 3}
  spot: {roles: [worker], count: 3, preemptible: true, taints: ["spot=true:NoSchedule"]}
services: {cloud: {}}
firewall: {sshFrom: [198.51.100.0/24], apiFrom: [198.51.100.0/24]}
