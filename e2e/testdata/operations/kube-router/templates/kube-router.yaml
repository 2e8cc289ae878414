apiVersion: v1
kind: ServiceAccount
metadata: {name: kube-router}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kube-router}
rules:
  - {apiGroups: [""], resources: [endpoints, namespaces, nodes, pods, services], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kube-router}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kube-router}
subjects: [{kind: ServiceAccount, name: kube-router, namespace: {{.Release.Namespace}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: kube-router}
spec:
  selector:
    matchLabels: {app: kube-router}
  template:
    metadata:
      labels: {app: kube-router}
    spec:
      serviceAccountName: kube-router
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers:
        - name: kube-router
          image: {{.Values.image | quote}}
          imagePullPolicy: Never
          securityContext: {privileged: true}
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: KUBE_ROUTER_CNI_CONF_FILE, value: /etc/cni/net.d/10-kube-router.conflist}
            # No Service works yet, so it talks to the proxy for the API that every node has.
            - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
            - {name: KUBERNETES_SERVICE_PORT, value: "6444"}
            # The image has no iptables, ipset or ip of its own.
            - {name: PATH, value: "/usr/sbin:/usr/bin:/bin"}
          command:
            - sh
            - -ec
            - |
              echo '{"cniVersion": "0.3.1", "name": "pods", "plugins": [{"name": "kubernetes", "type": "bridge",
                "bridge": "kube-bridge", "isDefaultGateway": true, "hairpinMode": true,
                "ipam": {"type": "host-local"}}]}' >"$KUBE_ROUTER_CNI_CONF_FILE"
              printf 'tcp 6 TCP\nudp 17 UDP\n' >/etc/protocols
              mkdir /etc/iproute2; touch /etc/iproute2/rt_tables
              exec kube-router --run-router --run-service-proxy --run-firewall=false --hairpin-mode
          volumeMounts:
            - {name: programs, mountPath: /usr, readOnly: true}
            - {name: alternatives, mountPath: /etc/alternatives, readOnly: true}
            - {name: cni, mountPath: /etc/cni/net.d}
      volumes:
        - {name: programs, hostPath: {path: /usr}}
        - {name: alternatives, hostPath: {path: /etc/alternatives}}
        - {name: cni, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}
