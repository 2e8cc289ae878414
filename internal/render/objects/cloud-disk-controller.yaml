{{define "disk controller account" -}}
[{kind: ServiceAccount, name: disk-controller, namespace: slipway-cloud}]
{{- end -}}
{{define "sidecar" -}}
          env:
            {{template "local API" .}}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          securityContext: {{template "confined"}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: socket, mountPath: /csi}]
{{- end -}}
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: {name: {{.Name}}}
spec: {attachRequired: true}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: cloud
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: {{.Name}}
{{- with .Parameters}}
parameters: {{json .}}
{{- end}}
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
reclaimPolicy: Delete
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: disk-controller, namespace: slipway-cloud}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:disk-controller"}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [persistentvolumeclaims/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, storageclasses, volumeattributesclasses], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
---
{{template "binding"}}
metadata: {name: "slipway:disk-controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:disk-controller"}
subjects: {{template "disk controller account"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: disk-controller, namespace: slipway-cloud}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}
subjects: {{template "disk controller account"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: disk-controller, namespace: slipway-cloud}
spec:
  # It has no probe, so this keeps a pod that is about to exit from counting as available.
  minReadySeconds: 5
  selector:
    matchLabels: {k8s-app: disk-controller}
  template:
    metadata:
      labels: {k8s-app: disk-controller}
      annotations: {slipway/revision: {{json .Revision}}}
    spec:
      serviceAccountName: disk-controller
      {{template "cloud pod"}}
      containers:
        - name: driver
          image: {{json .Driver}}
{{- with .DriverCommand}}
          command: {{json .}}
{{- end}}
          args: {{json .ControllerArgs}}
          env:
            {{template "local API" .}}
{{- range $name, $value := .DriverEnv}}
            - {name: {{$name}}, value: {{json $value}}}
{{- end}}
{{- if .Env}}
          envFrom: [{secretRef: {name: cloud-env}}]
{{- end}}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          securityContext: {{template "confined"}}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: socket, mountPath: /csi}, {name: config, mountPath: {{.ConfigDir}}, readOnly: true}]
        - name: provisioner
          image: {{json .Provisioner}}
          args: [--csi-address={{.Socket}}, --leader-election, --timeout=5m, --default-fstype=ext4, --extra-create-metadata]
          {{template "sidecar" .}}
        - name: attacher
          image: {{json .Attacher}}
          args: [--csi-address={{.Socket}}, --leader-election, --timeout=6m, --default-fstype=ext4]
          {{template "sidecar" .}}
        - name: resizer
          image: {{json .Resizer}}
          args: [--csi-address={{.Socket}}, --leader-election, --timeout=5m, --handle-volume-inuse-error=false]
          {{template "sidecar" .}}
      volumes: [{name: socket, emptyDir: {}}, {name: config, secret: {secretName: cloud-config}}]
