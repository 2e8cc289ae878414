apiVersion: v1
kind: Pod
metadata: {name: helper, namespace: kube-system}
spec:
  hostNetwork: true
  containers:
    - {name: helper, image: "slipway.invalid/busybox:test", imagePullPolicy: Never, command: [sleep, "100000"]}
