apiVersion: v1
kind: ServiceAccount
metadata: {name: disk-driver, namespace: slipway-cloud}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:disk-driver"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get]}
---
{{template "binding"}}
metadata: {name: "slipway:disk-driver"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:disk-driver"}
subjects: [{kind: ServiceAccount, name: disk-driver, namespace: slipway-cloud}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: disk-driver, namespace: slipway-cloud}
spec:
  minReadySeconds: 5
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  selector:
    matchLabels: {k8s-app: disk-driver}
  template:
    metadata:
      labels: {k8s-app: disk-driver}
    spec:
      serviceAccountName: disk-driver
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      # It asks the metadata service which machine it is on.
      hostNetwork: true
      dnsPolicy: Default
      containers:
        - name: driver
          image: {{json .Driver}}
{{- with .DriverCommand}}
          command: {{json .}}
{{- end}}
          args: {{json .NodeArgs}}
          env:
            {{template "local API" .}}
            - {name: CSI_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: kubelet, mountPath: {{.Kubelet}}, mountPropagation: Bidirectional}
            - {name: devices, mountPath: /dev}
{{- range $i, $folder := .NodeFolders}}
            - {name: host-{{$i}}, mountPath: {{$folder}}}
{{- end}}
        - name: registrar
          image: {{json .Registrar}}
          args: [--csi-address={{.Socket}}, --kubelet-registration-path={{.Kubelet}}/plugins/{{.Name}}/csi.sock]
          resources:
            requests: {cpu: 10m, memory: 20Mi}
          # With SELinux, only a privileged container may use a privileged one's socket.
          securityContext: {privileged: true}
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts: [{name: socket, mountPath: /csi}, {name: registration, mountPath: /registration}]
      volumes:
        - {name: socket, hostPath: {path: {{.Kubelet}}/plugins/{{.Name}}, type: DirectoryOrCreate}}
        - {name: registration, hostPath: {path: {{.Kubelet}}/plugins_registry, type: Directory}}
        - {name: kubelet, hostPath: {path: {{.Kubelet}}, type: Directory}}
        - {name: devices, hostPath: {path: /dev, type: Directory}}
{{- range $i, $folder := .NodeFolders}}
        - {name: host-{{$i}}, hostPath: {path: {{$folder}}, type: Directory}}
{{- end}}
