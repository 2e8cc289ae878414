apiVersion: v1
kind: Namespace
metadata:
  name: metallb-system
  # A speaker answers ARP on its node's own network.
  labels: {pod-security.kubernetes.io/enforce: privileged}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller, namespace: metallb-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: speaker, namespace: metallb-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:metallb-controller"}
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [update]}
  - {apiGroups: [metallb.io], resources: [configurationstates], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
{{template "binding"}}
metadata: {name: "slipway:metallb-controller"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:metallb-controller"}
subjects: [{kind: ServiceAccount, name: controller, namespace: metallb-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: "slipway:metallb-speaker"}
rules:
  - {apiGroups: [""], resources: [namespaces, nodes, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: [configurationstates, servicel2statuses], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
{{template "binding"}}
metadata: {name: "slipway:metallb-speaker"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "slipway:metallb-speaker"}
subjects: [{kind: ServiceAccount, name: speaker, namespace: metallb-system}]
---
# Both read their configuration here, and write their status.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: metallb, namespace: metallb-system}
rules:
  - {apiGroups: [""], resources: [configmaps, pods, secrets], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [metallb.io], resources: [ipaddresspools/status], verbs: [update]}
  - apiGroups: [metallb.io]
    resources:
      - configurationstates
      - configurationstates/status
      - servicebgpstatuses
      - servicebgpstatuses/status
      - servicel2statuses
      - servicel2statuses/status
    verbs: [create, delete, patch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: metallb, namespace: metallb-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: metallb}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: metallb-system}
  - {kind: ServiceAccount, name: speaker, namespace: metallb-system}
---
apiVersion: v1
kind: Secret
metadata: {name: memberlist, namespace: metallb-system}
stringData: {secretkey: {{json .MembersKey}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: speaker, namespace: metallb-system}
data:
  excludel2.yaml: |
    announcedInterfacesToExclude: ['^cni0$', '^flannel', '^veth', '^bwp', '^lxc', '^cilium', '^cali', '^kube-']
---
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: slipway, namespace: metallb-system}
spec:
  addresses: {{json .Addresses}}
  avoidBuggyIPs: true
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: slipway, namespace: metallb-system}
spec:
  ipAddressPools: [slipway]
{{- with .Announcers}}
  nodeSelectors: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: {{json .}}}]}]
{{- end}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller, namespace: metallb-system}
spec:
  replicas: 1
  # It elects no leader, so two at once could give one address out twice.
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: metallb, component: controller}
  template:
    metadata:
      labels: {app: metallb, component: controller}
    spec:
      serviceAccountName: controller
      priorityClassName: system-cluster-critical
      tolerations: {{template "anywhere" .Anywhere}}
      containers:
        - name: controller
          image: {{json .Controller}}
          args: [--namespace=metallb-system, --port=0, --webhook-mode=disabled]
          env: [{name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          readinessProbe:
            httpGet: {path: /readyz, port: 17472}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext: {{template "confined"}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: speaker, namespace: metallb-system}
spec:
  selector:
    matchLabels: {app: metallb, component: speaker}
  template:
    metadata:
      labels: {app: metallb, component: speaker}
    spec:
      serviceAccountName: speaker
      priorityClassName: system-node-critical
      hostNetwork: true
      terminationGracePeriodSeconds: 2
      tolerations: [{operator: Exists, effect: NoSchedule}]
      containers:
        - name: speaker
          image: {{json .Speaker}}
          args:
            - --namespace=metallb-system
            - --port=0
            - --ml-labels=app=metallb,component=speaker
            - --ml-secret-key-path=/etc/memberlist
          env:
            - {name: METALLB_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: METALLB_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: METALLB_ML_BIND_ADDR, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          readinessProbe:
            httpGet: {host: 127.0.0.1, path: /readyz, port: 17472}
            periodSeconds: 2
            timeoutSeconds: 3
          securityContext:
            # Only root keeps an added capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile: {type: RuntimeDefault}
            capabilities: {drop: [ALL], add: [NET_RAW]}
          volumeMounts:
            - {name: memberlist, mountPath: /etc/memberlist, readOnly: true}
            - {name: config, mountPath: /etc/metallb, readOnly: true}
      volumes:
        - {name: memberlist, secret: {secretName: memberlist}}
        - {name: config, configMap: {name: speaker}}
