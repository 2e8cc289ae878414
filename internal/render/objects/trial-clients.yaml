{{- range $i, $node := .Nodes}}
---
apiVersion: v1
kind: Pod
metadata: {name: client-{{$i}}, namespace: {{$.Namespace}}}
spec:
  {{template "trial pod" $node}}
  containers:
    - name: client
      image: {{json $.Image}}
      securityContext: {{template "confined"}}
      command:
        - sh
        - -c
        - |
          try() {
            what=$1; shift
            for attempt in 1 2 3 4 5 6; do timeout 3 "$@" >/dev/null 2>&1 && return; sleep 1; done
            echo "$what"
          }
{{- range $.Targets}}
          try "a pod on {{index . 0}}" wget -qO- http://{{index . 1}}:8080/ &
{{- end}}
          try "the cluster's DNS" nslookup -type=a kubernetes.default.svc.{{$.DNSDomain}}. &
          try "a Service" wget -qO- http://server.{{$.Namespace}}.svc.{{$.DNSDomain}}.:8080/ &
          wait
{{- end}}
