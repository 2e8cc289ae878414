apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: prometheus}
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
  - {apiGroups: [""], resources: [nodes/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: prometheus}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus}
data:
  prometheus.yml: |
    global: {scrape_interval: 5s}
    scrape_configs:
      # The API server, the controller manager, the scheduler and the kubelets, with their certificates verified.
      - job_name: tls
        scheme: https
        tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
        authorization: {credentials_file: /var/run/secrets/kubernetes.io/serviceaccount/token}
        static_configs:
          - targets: ["$master-1:6443", "$master-1:10257", "$master-1:10259"]
          - targets: ["$master-1:10250", "$compute-1:10250", "$gpu-1:10250"]
      # etcd, kube-proxy and CoreDNS.
      - job_name: plain
        static_configs:
          - targets: ["$master-1:2381", "$master-1:10249", "$compute-1:10249", "$gpu-1:10249"]
          - targets: ["kube-dns.kube-system.svc:9153"]
---
apiVersion: v1
kind: Pod
metadata: {name: prometheus}
spec:
  serviceAccountName: prometheus
  nodeSelector: {slipway/pool: gpu}
  containers:
    - name: prometheus
      image: IMAGE
      command: [prometheus, --config.file=/config/prometheus.yml, --storage.tsdb.path=/data]
      volumeMounts:
        - {name: config, mountPath: /config}
        - {name: host-libraries, mountPath: /usr, readOnly: true}
  volumes:
    - {name: config, configMap: {name: prometheus}}
    - {name: host-libraries, hostPath: {path: /usr}}
