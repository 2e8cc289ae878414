# The app is on the control-plane host, which the test never freezes, and which therefore must not announce.
apiVersion: v1
kind: Node
metadata:
  name: master-1
  labels: {node.kubernetes.io/exclude-from-external-load-balancers: ""}
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  labels: {app: shop}
spec:
  nodeName: master-1
  containers:
    - name: shop
      image: slipway.invalid/busybox:test
      command: [sh, -ec, "mkdir /www; echo shop >/www/index.html; exec httpd -f -p 8080 -h /www"]
---
apiVersion: v1
kind: Service
metadata: {name: shop}
spec:
  type: LoadBalancer
  selector: {app: shop}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: router, namespace: slipway-router}]
  hostnames: [route.apps.test]
  rules: [{backendRefs: [{name: shop, port: 80}]}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  rules:
    - host: ingress.apps.test
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]
