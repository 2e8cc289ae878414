# Managed by Slipway.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication:
  anonymous: {enabled: false}
  webhook: {enabled: true}
  x509: {clientCAFile: {{json .CA}}}
authorization: {mode: Webhook}
{{- if .Listen.IsValid}}
address: {{json .Listen}}
{{- end}}
readOnlyPort: 0
rotateCertificates: true
tlsCertFile: {{json .Cert}}
tlsPrivateKeyFile: {{json .Key}}
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: {{.Driver}}
clusterDNS: [{{json .DNS}}]
clusterDomain: {{json .Domain}}
resolvConf: {{json .PodResolvConf}}
maxPods: {{.MaxPods}}
volumePluginDir: {{json .VolumePlugins}}
{{- with .StaticPods}}
staticPodPath: {{json .}}
{{- end}}
# The host keeps any swap that it has; pods get none.
failSwapOn: false
memorySwap: {swapBehavior: NoSwap}
{{- if not .CgroupV2}}
failCgroupV1: false
{{- end}}
{{- if not .CanRaiseLimits}}
oomScoreAdj: 0
{{- end}}
{{- if .Container}}
# The disk is shared with the machine around this host, and freeing it is not the kubelet's job.
imageGCHighThresholdPercent: 100
evictionHard: {nodefs.available: "0%", nodefs.inodesFree: "0%", imagefs.available: "0%"}
{{- end}}
