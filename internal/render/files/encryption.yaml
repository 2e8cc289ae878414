# Managed by Slipway.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
{{- range .Before}}
      - {{.}}
{{- end}}
{{- with .Own}}
      - secretbox:
          keys:
{{- range .}}
            - {name: {{json .Name}}, secret: {{json .Secret}}}
{{- end}}
{{- end}}
{{- range .After}}
      - {{.}}
{{- end}}
