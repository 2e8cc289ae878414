# Pods for the drains of an upgrade to evict, beside CoreDNS's.
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 4
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      terminationGracePeriodSeconds: 1
      containers: [{name: idle, image: IMAGE, command: [sleep, "86400"]}]
