{{define "provisioner account" -}}
[{kind: ServiceAccount, name: provisioner, namespace: slipway-volumes}]
{{- end -}}
# It has a namespace to itself, since it may start pods that mount a node's disk.
apiVersion: v1
kind: Namespace
metadata: {name: slipway-volumes, labels: {pod-security.kubernetes.io/enforce: privileged}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: provisioner, namespace: slipway-volumes}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:local-disks"}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, update, delete]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [get, list, watch]}
---
{{template "binding"}}
metadata: {name: "slipway:local-disks"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:local-disks"}
subjects: {{template "provisioner account"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: provisioner, namespace: slipway-volumes}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps, pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: provisioner, namespace: slipway-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: provisioner}
subjects: {{template "provisioner account"}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "{{.IsDefault}}"}
provisioner: rancher.io/local-path
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Delete
---
apiVersion: v1
kind: ConfigMap
metadata: {name: local-path-config, namespace: slipway-volumes}
data:
  config.json: |
    {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [{{json .Path}}]}]}
  setup: |
    mkdir -p -m 0777 "${VOL_DIR:?}"
  teardown: |
    rm -rf "${VOL_DIR:?}"
  helperPod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata: {name: helper}
    spec:
      priorityClassName: system-node-critical
      automountServiceAccountToken: false
      tolerations: [{operator: Exists}]
{{- if .SELinux}}
      # A confined pod could not delete the files of another.
      securityContext: {seLinuxOptions: {type: spc_t, level: s0}}
{{- end}}
      containers: [{name: helper, image: {{json .Helper}}, imagePullPolicy: IfNotPresent}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: provisioner, namespace: slipway-volumes}
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: local-path-provisioner}
  template:
    metadata:
      labels: {app.kubernetes.io/name: local-path-provisioner}
    spec:
      serviceAccountName: provisioner
      tolerations: {{template "anywhere" .Anywhere}}
      containers:
        - name: provisioner
          image: {{json .Image}}
          command: [local-path-provisioner]
          args: [start, --config, /etc/config/config.json, --service-account-name, provisioner, --helper-image, {{json .Helper}}]
          env:
            - {name: POD_NAMESPACE, value: slipway-volumes}
            - {name: CONFIG_MOUNT_PATH, value: /etc/config/}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext: {{template "confined"}}
          volumeMounts: [{name: config, mountPath: /etc/config, readOnly: true}]
      volumes: [{name: config, configMap: {name: local-path-config}}]
