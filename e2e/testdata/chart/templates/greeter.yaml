apiVersion: apps/v1
kind: Deployment
metadata: {name: {{.Release.Name}}}
spec:
  selector:
    matchLabels: {app: {{.Release.Name}}}
  template:
    metadata:
      labels: {app: {{.Release.Name}}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: greeter
          image: slipway.invalid/busybox:test
          command: [sh, -c, "echo {{.Values.greeting}}; sleep 3600"]
