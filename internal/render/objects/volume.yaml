apiVersion: v1
kind: PersistentVolume
metadata: {name: {{json .Name}}}
spec:
  capacity: {storage: {{json .Size}}}
  accessModes: {{json .Modes}}
  persistentVolumeReclaimPolicy: Retain
{{- if .ClaimName}}
  claimRef: {namespace: {{json .Namespace}}, name: {{json .ClaimName}}}
{{- end}}
{{- if .NFS}}
  nfs: {server: {{json .Server}}, path: {{json .Export}}}
{{- else if .HostPath}}
  hostPath: {path: {{json .HostPath.Path}}, type: Directory}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [{{json .Node}}]}]
{{- else}}
  csi: {driver: {{json .CSI.Driver}}, volumeHandle: {{json .CSI.Handle}}, fsType: {{json .CSI.FSType}}, volumeAttributes: {{json .CSI.Attributes}}}
{{- end}}
{{- if .Claim}}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{json .Namespace}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{json .ClaimName}}, namespace: {{json .Namespace}}}
spec:
  accessModes: {{json .Modes}}
  resources:
    requests: {storage: {{json .Size}}}
  storageClassName: ""
  volumeName: {{json .Name}}
{{- end}}
