# A web server on each worker. It serves its pod's name at /name, and 4 MB of noise at /big.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: REPLICAS
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      terminationGracePeriodSeconds: 1
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app: web}
      containers:
        - name: web
          image: slipway.invalid/busybox:test
          imagePullPolicy: Never
          command:
            - sh
            - -ec
            - |
              mkdir -p /www
              hostname >/www/name
              head -c 4000000 /dev/urandom >/www/big
              echo "serving as `hostname`"
              exec httpd -f -p 8080 -h /www
          readinessProbe:
            httpGet: {path: /name, port: 8080}
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - {name: host-programs, mountPath: /usr, readOnly: true}
      volumes:
        - name: host-programs
          hostPath: {path: /usr}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports:
    - {port: 80, targetPort: 8080}
