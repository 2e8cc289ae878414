# A pod whose data lasts only as long as it does.
apiVersion: apps/v1
kind: Deployment
metadata: {name: data}
spec:
  selector:
    matchLabels: {app: data}
  template:
    metadata:
      labels: {app: data}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: data
          image: slipway.invalid/busybox:test
          imagePullPolicy: Never
          command: [sleep, "100000"]
          volumeMounts: [{name: data, mountPath: /data}]
      volumes: [{name: data, emptyDir: {}}]
