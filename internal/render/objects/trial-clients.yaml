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
            ends=$(($(date +%s) + ${seconds:-20}))
            while [ "$(date +%s)" -lt $ends ]; do timeout 3 "$@" >/dev/null 2>&1 && return; sleep 1; done
            echo "$what"
          }
{{- range $.Targets}}
          try "a pod on {{index . 0}}" wget -qO- http://{{index . 1}}:8080/ &
{{- end}}
          try "the cluster's DNS" nslookup -type=a kubernetes.default.svc.{{$.DNSDomain}}. &
          # After an outage of the API, CoreDNS may take a minute to hear of a new Service.
          seconds=70 try "a Service" wget -qO- http://server.{{$.Namespace}}.svc.{{$.DNSDomain}}.:8080/ &
          wait
{{- end}}
