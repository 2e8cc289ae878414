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
