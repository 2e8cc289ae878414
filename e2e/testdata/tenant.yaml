apiVersion: v1
kind: Namespace
metadata: {name: NAMESPACE}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: site, namespace: NAMESPACE}
---
apiVersion: v1
kind: Service
metadata: {name: site, namespace: NAMESPACE}
spec:
  selector: {app: site}
  ports: [{port: 8080}]
---
apiVersion: v1
kind: Pod
metadata: {name: site, namespace: NAMESPACE, labels: {app: site}}
spec:
  nodeName: NODE
  serviceAccountName: site
  terminationGracePeriodSeconds: 0
  containers:
    - name: site
      image: slipway.invalid/busybox:test
      command:
        - sh
        - -c
        - |
          timeout 2 wget -qO- http://FIRST:8080/ >/dev/null 2>&1 && echo "first try: open" || echo "first try: closed"
          mkdir /www && hostname >/www/index.html && exec httpd -f -p 8080 -h /www
      readinessProbe: {httpGet: {port: 8080}, periodSeconds: 1}
