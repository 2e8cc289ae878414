{{/* The parts of a pod that may act in the cloud. It runs before the pod network, kube-proxy or DNS does. */}}
{{define "cloud pod" -}}
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations: [{operator: Exists}]
      priorityClassName: system-cluster-critical
      # Only the host's network leads to the machine's credentials.
      hostNetwork: true
      dnsPolicy: Default
{{- end -}}
{{define "local API" -}}
            - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
            - {name: KUBERNETES_SERVICE_PORT, value: "{{.APIPort}}"}
{{- end -}}
{{define "manager account" -}}
[{kind: ServiceAccount, name: cloud-controller-manager, namespace: slipway-cloud}]
{{- end -}}
apiVersion: v1
kind: Namespace
metadata: {name: slipway-cloud, labels: {pod-security.kubernetes.io/enforce: privileged}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: cloud-controller-manager, namespace: slipway-cloud}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:cloud-controller-manager"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, update, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch, update, patch]}
  - {apiGroups: [""], resources: [nodes/status, services/status], verbs: [update, patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, update, patch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
{{template "binding"}}
metadata: {name: "slipway:cloud-controller-manager"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:cloud-controller-manager"}
subjects: {{template "manager account"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader, namespace: slipway-cloud}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: cloud-controller-manager, namespace: slipway-cloud}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: {{template "manager account"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:cloud-controller-manager", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: extension-apiserver-authentication-reader}
subjects: {{template "manager account"}}
{{- if .ManagerKeepsConfigMap}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: "slipway:cloud-config-map", namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: "slipway:cloud-config-map", namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "slipway:cloud-config-map"}
subjects: {{template "manager account"}}
{{- end}}
---
apiVersion: v1
kind: Secret
metadata: {name: cloud-config, namespace: slipway-cloud}
stringData: {{json .Files}}
{{- if .Env}}
---
apiVersion: v1
kind: Secret
metadata: {name: cloud-env, namespace: slipway-cloud}
stringData: {{json .Env}}
{{- end}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud-controller-manager, namespace: slipway-cloud}
spec:
  selector:
    matchLabels: {k8s-app: cloud-controller-manager}
  template:
    metadata:
      labels: {k8s-app: cloud-controller-manager}
      annotations: {slipway/revision: {{json .Revision}}}
    spec:
      serviceAccountName: cloud-controller-manager
      {{template "cloud pod"}}
      containers:
        - name: cloud-controller-manager
          image: {{json .Image}}
{{- with .ManagerCommand}}
          command: {{json .}}
{{- end}}
          args: {{json .Args}}
          env:
            {{template "local API" .}}
{{- if .Env}}
          envFrom: [{secretRef: {name: cloud-env}}]
{{- end}}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 10258, path: /healthz, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext: {{template "confined"}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: config, mountPath: {{.ConfigDir}}, readOnly: true}]
      volumes: [{name: config, secret: {secretName: cloud-config}}]
