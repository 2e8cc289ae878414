# Managed by Slipway.
apiVersion: apiserver.config.k8s.io/v1beta1
kind: AuthenticationConfiguration
# Load balancers check health without credentials. Nothing else is open to them.
anonymous:
  enabled: true
  conditions:
    - path: /healthz
    - path: /livez
    - path: /readyz
{{- if .PublishesKeys}}
    # Outside services fetch these two, to verify service-account tokens.
    - path: /.well-known/openid-configuration
    - path: /openid/v1/jwks
{{- end}}
{{- with .OIDC}}
jwt:
  - issuer:
      url: {{json .IssuerURL}}
      audiences: [{{json .ClientID}}]
{{- with $.CA}}
      certificateAuthority: {{json .}}
{{- end}}
    claimMappings:
      username: {claim: {{json (or .UsernameClaim "sub")}}, prefix: {{json (or .UsernamePrefix "oidc:")}}}
{{- if .GroupsClaim}}
      groups: {claim: {{json .GroupsClaim}}, prefix: {{json (or .GroupsPrefix "oidc:")}}}
{{- end}}
{{- end}}
