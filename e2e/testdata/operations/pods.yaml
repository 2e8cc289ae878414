apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: special}
handler: special
---
apiVersion: v1
kind: Pod
metadata: {name: special}
spec:
  runtimeClassName: special
  nodeSelector: {slipway/pool: gpu}
  containers: [{name: a, image: "slipway.invalid/busybox:test", command: [sleep, 1d]}]
---
apiVersion: v1
kind: Pod
metadata:
  name: plain
  annotations: {kubernetes.io/ingress-bandwidth: 8M, kubernetes.io/egress-bandwidth: 8M}
spec:
  schedulerName: second
  nodeSelector: {slipway/pool: compute}
  containers: [{name: a, image: "slipway.invalid/busybox:test", command: [sleep, 1d]}]
