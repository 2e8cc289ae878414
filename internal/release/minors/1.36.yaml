# The software of a Kubernetes 1.36 cluster. CONTRIBUTING.md explains the keys.
endOfSupport: 2027-06-28
components:
  kubernetes: {upstream: 1.36.8, packages: 1.36.8, module: kubernetes-1.36}
  etcd: {upstream: 3.6.18, packages: 3.6.18, module: etcd-3.6}
  containerd: {upstream: 2.3.8, packages: 2.3.8, module: containerd-2.3}
  runc: {upstream: 1.5.4, packages: 1.4.1}
  cni-plugins: {upstream: 1.9.1, packages: 1.3.0}
  flannel: {upstream: 0.28.11, packages: 0.28.11, module: core}
  kube-router: {upstream: 2.11.1, packages: 2.1.0, module: core}
  pause: {upstream: 3.10.2, packages: 1.0.0, module: core}
  coredns: {upstream: 1.14.7, packages: 1.14.7, module: coredns-1.14}
  traefik: {upstream: 3.7.13, packages: 3.7.1}
  registry: {upstream: 3.1.2, packages: 3.1.3, module: registry}
  metrics-server: {upstream: 0.8.1, packages: 0.8.1, module: metrics-server}
  local-path-provisioner: {upstream: 0.0.37, packages: 0.0.37, module: local-path}
  busybox: {upstream: 1.37.0-1, packages: 1.37.0}
  helm: {upstream: 4.2.0, packages: 4.2.0}
  crictl: {upstream: 1.37.0, packages: 1.34.0, module: tools}
  etcdctl: {upstream: 3.6.18, packages: 3.6.17, module: tools}
  metallb: {upstream: 0.16.2, packages: 0.16.2, module: metallb}
  gateway-api: {upstream: 1.6.3, packages: 1.6.3}
  aws-controller: {upstream: 1.36.2, packages: 1.34.4, module: aws-controller}
  aws-disks: {upstream: 1.63.0, packages: 1.63.0}
  gce-controller: {upstream: 35.0.0, packages: 35.0.0}
  gce-disks: {upstream: 1.26.0, packages: 1.26.0}
  openstack-controller: {upstream: 1.36.0, packages: 1.36.0}
  openstack-disks: {upstream: 1.36.0, packages: 1.36.0}
  csi-provisioner: {upstream: 5.3.0, packages: 5.3.0}
  csi-attacher: {upstream: 4.10.0, packages: 4.10.0}
  csi-resizer: {upstream: 1.14.0, packages: 1.14.0}
  csi-registrar: {upstream: 2.15.0, packages: 2.15.0}
