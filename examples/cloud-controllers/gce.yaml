# slipway up -f cluster.yaml -f gce.yaml
provider:
  gce: {machineAccount: kubernetes@my-project.iam.gserviceaccount.com}
settings:
  kubelet: {cloudProvider: external}
services:
  # Take these from kubernetes/cloud-provider-gcp and kubernetes-sigs/gcp-compute-persistent-disk-csi-driver, under deploy/.
  # Give the controller --allocate-node-cidrs=false and --configure-cloud-routes=false: the pod network is Slipway's.
  manifests: [gcp-cloud-controller-manager.yaml, gce-pd-csi-driver.yaml]
