{{template "binding"}}
metadata: {name: {{json .Admins}}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{json .Admins}}}]
---
# Logs, exec and port-forward go from the API server to a kubelet.
{{template "binding"}}
metadata: {name: "slipway:apiserver-to-kubelet"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:kubelet-api-admin"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: kube-apiserver-kubelet-client}]
---
# A kubelet may renew its own client certificate, and no other.
{{template "binding"}}
metadata: {name: "slipway:kubelet-renewal"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:certificates.k8s.io:certificatesigningrequests:selfnodeclient"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]
---
{{template "binding"}}
metadata: {name: "slipway:kube-proxy"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "slipway:kube-proxy"}]
{{- if .PublishesKeys}}
---
{{template "binding"}}
metadata: {name: "slipway:issuer-discovery"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:service-account-issuer-discovery"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:unauthenticated"}]
{{- end}}
{{- if ne .Network "none"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:flanneld"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
{{template "binding"}}
metadata: {name: "slipway:flanneld"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:flanneld"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "slipway:flanneld"}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:kube-router"}
rules:
  - {apiGroups: [""], resources: [endpoints, namespaces, nodes, pods, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
---
{{template "binding"}}
metadata: {name: "slipway:kube-router"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:kube-router"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "slipway:kube-router"}]
{{- end}}
{{- if eq .Network "multitenant"}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:tenants"}
rules:
  - {apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}
---
{{template "binding"}}
metadata: {name: "slipway:tenants"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:tenants"}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "slipway:tenants"}]
{{- end}}
