# Makes the creation of any Deployment wait for ADDRESS.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hold}
webhooks:
  - name: hold.slipway.invalid
    clientConfig: {url: "https://ADDRESS/"}
    rules:
      - {operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [deployments]}
    failurePolicy: Fail
    timeoutSeconds: 30
    sideEffects: None
    admissionReviewVersions: [v1]
