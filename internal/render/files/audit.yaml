# Managed by Slipway.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: None, nonResourceURLs: [/healthz*, /livez*, /readyz*]}
  - level: None
    resources: [{group: coordination.k8s.io, resources: [leases]}, {group: "", resources: [events]}, {group: events.k8s.io}]
  # Who did what, and never a body: those hold Secrets and tokens.
  - {level: Metadata}
