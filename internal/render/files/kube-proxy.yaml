apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
clientConnection: {kubeconfig: {{json .kubeconfig}}}
hostnameOverride: {{json (index . "hostname-override")}}
clusterCIDR: {{json (index . "cluster-cidr")}}
mode: {{json (index . "proxy-mode")}}
{{- with index . "nodeport-addresses"}}
nodePortAddresses: [{{json .}}]
{{- end}}
{{- with index . "oom-score-adj"}}
oomScoreAdj: {{.}}
{{- end}}
{{- with index . "conntrack-max-per-core"}}
conntrack: {maxPerCore: {{.}}}
{{- end}}
{{- with index . "metrics-bind-address"}}
metricsBindAddress: {{json .}}
{{- end}}
