{{define "trial pod" -}}
restartPolicy: Never
  activeDeadlineSeconds: 600
  terminationGracePeriodSeconds: 0
  automountServiceAccountToken: false
  serviceAccountName: trial
  tolerations: [{operator: Exists}]
  nodeName: {{json .Node}}
{{- end -}}
apiVersion: v1
kind: Namespace
metadata: {name: {{.Namespace}}, labels: {pod-security.kubernetes.io/enforce: baseline}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: trial, namespace: {{.Namespace}}}
---
apiVersion: v1
kind: Service
metadata: {name: server, namespace: {{.Namespace}}}
spec:
  selector: {trial: server}
  ports: [{port: 8080}]
{{- with .Site}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: server, namespace: {{$.Namespace}}}
spec:
  ingressClassName: traefik
  rules:
    - host: {{json .}}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: server, port: {number: 8080}}}}]
{{- end}}
{{- range $i, $node := .Nodes}}
---
apiVersion: v1
kind: Pod
metadata: {name: server-{{$i}}, namespace: {{$.Namespace}}, labels: {trial: server}}
spec:
  {{template "trial pod" $node}}
  containers:
    - name: server
      image: {{json $.Image}}
      # The page takes many full-size packets, which a wrong MTU would lose.
      command: [sh, -c, "head -c 100000 /dev/zero >/www/index.html && exec httpd -f -p 8080 -h /www"]
      securityContext: {{template "confined"}}
      volumeMounts: [{name: www, mountPath: /www}]
  volumes: [{name: www, emptyDir: {}}]
{{- end}}
