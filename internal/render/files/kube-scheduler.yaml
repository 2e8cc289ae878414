apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: {{json .kubeconfig}}}
leaderElection: {leaderElect: true}
enableProfiling: false
