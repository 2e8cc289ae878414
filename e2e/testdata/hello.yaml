apiVersion: apps/v1
kind: Deployment
metadata: {name: hello}
spec:
  selector:
    matchLabels: {app: hello}
  template:
    metadata:
      labels: {app: hello}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: hello
          image: IMAGE
          imagePullPolicy: Always
          command: [sh, -c, "echo hello >/www/index.html && exec httpd -f -p 8080 -h /www"]
          volumeMounts: [{name: www, mountPath: /www}]
      volumes: [{name: www, persistentVolumeClaim: {claimName: notes}}]
---
apiVersion: v1
kind: Service
metadata: {name: hello}
spec:
  selector: {app: hello}
  ports: [{port: 8080}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: hello}
spec:
  rules:
    - host: hello.apps.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: hello, port: {number: 8080}}}}]
