{{/* Parts that several services' templates use. */}}

{{define "binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{- end}}

{{define "confined" -}}
{runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, seccompProfile: {type: RuntimeDefault}, capabilities: {drop: [ALL]}}
{{- end}}

{{/* A global namespace reaches, and is reached by, all others in a multitenant network. */}}
{{define "namespace" -}}
apiVersion: v1
kind: Namespace
metadata: {name: {{.}}, labels: {slipway/global: "true"}}
{{- end}}

{{define "anywhere" -}}
{{if .}}[{operator: Exists, effect: NoSchedule}]{{else}}[]{{end}}
{{- end}}
