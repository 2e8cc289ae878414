{{- if .Values.data}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: {{.Release.Name}}}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: {{.Release.Name}}-user}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - {name: user, image: "slipway.invalid/busybox:test", command: [sleep, "3600"], volumeMounts: [{name: data, mountPath: /data}]}
  volumes:
    - {name: data, persistentVolumeClaim: {claimName: {{.Release.Name}}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: greetings.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {plural: greetings, singular: greeting, kind: Greeting}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
{{- end}}
