# The software of TestAWSControllers.
apiVersion: slipway/v1
kind: Cluster
name: cache
source: packages
kubernetes: {version: 1.34.3}
provider:
  aws: {}
pools:
  master: {roles: [control-plane, etcd], count: 1}
services:
  cloud: {disks: false}
