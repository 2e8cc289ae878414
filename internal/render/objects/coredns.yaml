apiVersion: v1
kind: ServiceAccount
metadata: {name: coredns, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:coredns"}
rules:
  - {apiGroups: [""], resources: [namespaces, pods, services], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
{{template "binding"}}
metadata: {name: "slipway:coredns"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:coredns"}
subjects: [{kind: ServiceAccount, name: coredns, namespace: kube-system}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: coredns, namespace: kube-system}
data:
{{- range .Corefiles}}
  {{.Name}}: |
    .:{{.Port}} {
        errors
        health {
            lameduck 5s
        }
        ready
        kubernetes {{$.Domain}} in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
            ttl 30
        }
        prometheus :9153
{{- with $.Forward}}
        forward . {{.}}
        loop
{{- end}}
        cache 30 {
            disable success {{$.Domain}}
            disable denial {{$.Domain}}
        }
        reload
        loadbalance
{{- if $.Custom}}
        import /etc/coredns-custom/*.plugins
{{- end}}
    }
{{- if $.Custom}}
    import /etc/coredns-custom/*.servers
{{- end}}
{{- end}}
{{- with .Custom}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{.Name}}, namespace: kube-system}
immutable: true
data: {custom.plugins: {{json .Plugins}}, custom.servers: {{json .Servers}}}
{{- end}}
---
apiVersion: v1
kind: Service
metadata:
  name: kube-dns
  namespace: kube-system
  labels: {k8s-app: kube-dns, kubernetes.io/cluster-service: "true", kubernetes.io/name: CoreDNS}
{{- if .Annotated}}
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9153"}
{{- end}}
spec:
  selector: {k8s-app: kube-dns}
  clusterIP: {{json .Address}}
  ports:
    - {name: dns, port: 53, protocol: UDP, targetPort: dns}
    - {name: dns-tcp, port: 53, protocol: TCP, targetPort: dns-tcp}
    - {name: metrics, port: 9153, protocol: TCP, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: coredns
  namespace: kube-system
  labels: {k8s-app: kube-dns}
spec:
  replicas: {{.Replicas}}
{{- if .Custom}}
  # A Corefile that loops ends CoreDNS only once it has been ready for a moment.
  minReadySeconds: 3
{{- end}}
  selector:
    matchLabels: {k8s-app: kube-dns}
  template:
    metadata:
      labels: {k8s-app: kube-dns}
{{- if .Annotated}}
      annotations: {slipway/name-servers: {{json .NameServers}}}
{{- end}}
    spec:
      serviceAccountName: coredns
      priorityClassName: system-cluster-critical
      dnsPolicy: Default
{{- if .Anywhere}}
      # No node takes ordinary pods, and the cluster needs DNS all the same.
      tolerations: [{operator: Exists, effect: NoSchedule}]
{{- else}}
      tolerations:
        # A cloud controller may need DNS before it can initialise a node.
        - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists, effect: NoSchedule}
{{- if .Cramped}}
        # Or the only worker could never be drained.
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
{{- end}}
{{- end}}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {k8s-app: kube-dns}
      containers:
        - name: coredns
          image: {{json .Image}}
          args: [-conf, /etc/coredns/{{.Used.Name}}]
          ports:
            - {name: dns, containerPort: {{.Used.Port}}, protocol: UDP}
            - {name: dns-tcp, containerPort: {{.Used.Port}}, protocol: TCP}
            - {name: metrics, containerPort: 9153, protocol: TCP}
          resources:
            requests: {cpu: 100m, memory: 70Mi}
            limits: {memory: 512Mi}
          readinessProbe:
            httpGet: {path: /ready, port: 8181}
            periodSeconds: 1
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health, port: 8080}
            initialDelaySeconds: 60
            timeoutSeconds: 5
            failureThreshold: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            # The upstream binary carries this file capability, and does not start without it.
            capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
          volumeMounts:
            - {name: config, mountPath: /etc/coredns, readOnly: true}
{{- if .Custom}}
            - {name: custom, mountPath: /etc/coredns-custom, readOnly: true}
          # What CoreDNS says of a text that it rejects then shows in the pod's status.
          terminationMessagePolicy: FallbackToLogsOnError
{{- end}}
      volumes:
        - {name: config, configMap: {name: coredns}}
{{- with .Custom}}
        - {name: custom, configMap: {name: {{.Name}}}}
{{- end}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: coredns, namespace: kube-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {k8s-app: kube-dns}
