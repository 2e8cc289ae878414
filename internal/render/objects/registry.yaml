{{define "registry storage"}}
{{- with .S3}}
      # Nodes may have no way to the bucket.
      redirect: {disable: true}
      s3:
        bucket: {{json .Bucket}}
        region: {{json .Region}}
        accesskey: {{json $.AccessKey}}
        secretkey: {{json $.SecretKey}}
{{- with .Endpoint}}
        regionendpoint: {{json .}}
        forcepathstyle: true
{{- end}}
{{- else}}
      filesystem: {rootdirectory: /var/lib/registry}
{{- end}}
{{- end -}}
{{template "namespace" "slipway-registry"}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: registry, namespace: slipway-registry}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata: {name: registry-tls, namespace: slipway-registry}
type: kubernetes.io/tls
stringData: {tls.crt: {{json .Cert}}, tls.key: {{json .Key}}}
---
# For people who push.
apiVersion: v1
kind: Secret
metadata: {name: registry-login, namespace: slipway-registry}
stringData: {username: admin, password: {{json .AdminPassword}}, ca.crt: {{json .CA}}}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: slipway-registry}
stringData:
  htpasswd: {{json .AdminLogin}}
  config.yml: |
    version: 0.1
    log: {level: info}
    http:
      addr: :5000
      secret: {{json .HTTPSecret}}
      relativeurls: true
      tls: {certificate: /tls/tls.crt, key: /tls/tls.key}
    auth:
      htpasswd: {realm: slipway, path: /etc/distribution/htpasswd}
    storage:
      delete: {enabled: true}
{{- template "registry storage" .}}
  pull-htpasswd: {{json .NodeLogin}}
  pull.yml: |
    version: 0.1
    log: {level: info}
    http:
      addr: :5001
      secret: {{json .HTTPSecret}}
      relativeurls: true
      tls: {certificate: /tls/tls.crt, key: /tls/tls.key}
    auth:
      htpasswd: {realm: slipway, path: /etc/distribution/pull-htpasswd}
    storage:
      maintenance:
        readonly: {enabled: true}
        uploadpurging: {enabled: false}
{{- template "registry storage" .}}
{{- if not .S3}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{json (or .Volume "registry")}}, namespace: slipway-registry}
spec:
  accessModes: {{json .Modes}}
  resources:
    requests: {storage: {{json (or .Claimed.Size "10Gi")}}}
{{- if .Volume}}
  storageClassName: ""
  volumeName: {{json .Volume}}
{{- else}}
  storageClassName: local
{{- end}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata: {name: registry, namespace: slipway-registry}
spec:
  type: NodePort
  clusterIP: {{json .Address}}
  selector: {app.kubernetes.io/name: registry}
  ports: [{name: https, port: 5000, nodePort: {{.NodePort}}}, {name: pull, port: 5001}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: registry, namespace: slipway-registry}
spec:
  replicas: {{.Where.Replicas}}
  selector:
    matchLabels: {app.kubernetes.io/name: registry}
  # Its storage may take only one pod at a time.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: registry}
      annotations: {slipway/revision: {{json .Revision}}}
    spec:
      serviceAccountName: registry
      # Kubernetes would otherwise set REGISTRY_PORT, which the registry takes for a setting.
      enableServiceLinks: false
      nodeSelector: {{json .Where.Selector}}
      tolerations: {{json .Where.Tolerations}}
      securityContext: {fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
      containers:
        - name: registry
          image: {{json .Image}}
          args: [serve, /etc/distribution/config.yml]
          env: [{name: OTEL_TRACES_EXPORTER, value: none}]
          ports: [{name: https, containerPort: 5000}]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          readinessProbe:
            httpGet: {path: /, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext: {{template "confined"}}
          volumeMounts:
            - {name: config, mountPath: /etc/distribution, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
{{- if not .S3}}
            - {name: images, mountPath: /var/lib/registry}
{{- end}}
        # The nodes pull from this one, which can change nothing.
        - name: pull
          image: {{json .Image}}
          args: [serve, /etc/distribution/pull.yml]
          env: [{name: OTEL_TRACES_EXPORTER, value: none}]
          ports: [{name: pull, containerPort: 5001}]
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          readinessProbe:
            httpGet: {path: /, port: pull, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext: {{template "confined"}}
          volumeMounts:
            - {name: config, mountPath: /etc/distribution, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
{{- if not .S3}}
            - {name: images, mountPath: /var/lib/registry, readOnly: true}
{{- end}}
      volumes:
        - {name: config, secret: {secretName: registry}}
        - {name: tls, secret: {secretName: registry-tls}}
{{- if not .S3}}
        - {name: images, persistentVolumeClaim: {claimName: {{json (or .Volume "registry")}}}}
{{- end}}
