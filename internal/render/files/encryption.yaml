# Managed by Slipway.
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - secretbox:
          keys:
{{- range .}}
            - {name: {{json .Name}}, secret: {{json .Secret}}}
{{- end}}
