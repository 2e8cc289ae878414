# slipway up -f cluster.yaml -f openstack.yaml
settings:
  kubelet: {cloudProvider: external}
services:
  manifests: [cloud-config.yaml] # a Secret kube-system/cloud-config, with your cloud.conf
  charts:
    openstack-ccm:
      repo: https://kubernetes.github.io/cloud-provider-openstack
      chart: openstack-cloud-controller-manager
      version: 2.34.1
      namespace: kube-system
      values:
        secret: {enabled: true, create: false, name: cloud-config}
    cinder-csi:
      repo: https://kubernetes.github.io/cloud-provider-openstack
      chart: openstack-cinder-csi
      version: 2.34.1
      namespace: kube-system
      values:
        secret: {enabled: true, create: false, name: cloud-config}
