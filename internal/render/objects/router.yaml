{{template "namespace" "slipway-router"}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: router, namespace: slipway-router}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:router"}
rules:
  - {apiGroups: [""], resources: [nodes, secrets, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses, ingresses], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [update]}
---
{{template "binding"}}
metadata: {name: "slipway:router"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:router"}
subjects: [{kind: ServiceAccount, name: router, namespace: slipway-router}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: traefik
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: v1
kind: Secret
metadata: {name: default-certificate, namespace: slipway-router}
type: kubernetes.io/tls
stringData: {tls.crt: {{json .Cert}}, tls.key: {{json .Key}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: router, namespace: slipway-router}
data:
  tls.yaml: |
    tls:
      stores:
        default:
          defaultCertificate: {certFile: /tls/tls.crt, keyFile: /tls/tls.key}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: router, namespace: slipway-router}
spec:
  replicas: {{.Replicas}}
  selector:
    matchLabels: {app.kubernetes.io/name: router}
  # A new pod needs the ports that the old one has.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: router}
      annotations: {slipway/revision: {{json .Revision}}}
    spec:
      serviceAccountName: router
      priorityClassName: system-cluster-critical
      nodeSelector: {{json .Selector}}
      tolerations: {{json .Tolerations}}
      containers:
        - name: traefik
          image: {{json .Image}}
          args:
            - --global.checknewversion=false
            - --global.sendanonymoususage=false
            - --entrypoints.web.address=:8000
            - --entrypoints.websecure.address=:8443
            - --entrypoints.websecure.http.tls=true
            - --entrypoints.traefik.address=:9000
            - --ping=true
            - --providers.file.filename=/config/tls.yaml
            - --providers.kubernetesingress=true
            - {{json (printf "--providers.kubernetesingress.ingressendpoint.%s=%s" (or (and .FrontIsName "hostname") "ip") .Front)}}
          ports:
            - {name: web, containerPort: 8000, hostPort: 80}
            - {name: websecure, containerPort: 8443, hostPort: 443}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
          readinessProbe:
            httpGet: {path: /ping, port: 9000}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext: {{template "confined"}}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: config, configMap: {name: router}}
        - {name: tls, secret: {secretName: default-certificate}}
