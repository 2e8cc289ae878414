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
{{- if .Gateway}}
  - {apiGroups: [""], resources: [configmaps, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*/status"], verbs: [update]}
{{- end}}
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
{{- if .Gateway}}
      securityContext: {sysctls: [{name: net.ipv4.ip_unprivileged_port_start, value: "0"}]}
{{- end}}
      containers:
        - name: traefik
          image: {{json .Image}}
          args:
            - --global.checknewversion=false
            - --global.sendanonymoususage=false
            - --entrypoints.web.address=:{{.Ports.HTTP}}
            - --entrypoints.websecure.address=:{{.Ports.HTTPS}}
            - --entrypoints.websecure.http.tls=true
            - --entrypoints.traefik.address=:9000
            - --ping=true
            - --providers.file.filename=/config/tls.yaml
            - --providers.kubernetesingress=true
{{- range .Arguments}}
            - {{json .}}
{{- end}}
          ports:
            - {name: web, containerPort: {{.Ports.HTTP}}, hostPort: 80}
            - {name: websecure, containerPort: {{.Ports.HTTPS}}, hostPort: 443}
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
{{- if .Balanced}}
---
apiVersion: v1
kind: Service
metadata: {name: router, namespace: slipway-router}
spec:
  type: LoadBalancer
  # Apps then see the client's address, and no request goes to the router on a node that has just failed.
  externalTrafficPolicy: Local
  selector: {app.kubernetes.io/name: router}
  ports:
    - {name: web, port: 80, targetPort: web}
    - {name: websecure, port: 443, targetPort: websecure}
{{- end}}
{{- if .Gateway}}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata: {name: traefik}
spec: {controllerName: traefik.io/gateway-controller}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: router, namespace: slipway-router}
spec:
  gatewayClassName: traefik
  listeners:
    - {name: http, protocol: HTTP, port: 80, allowedRoutes: {namespaces: {from: All}}}
    - name: https
      protocol: HTTPS
      port: 443
      tls: {certificateRefs: [{name: default-certificate}]}
      allowedRoutes: {namespaces: {from: All}}
{{- end}}
