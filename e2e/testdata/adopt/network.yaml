# A pod network that is not Slipway's: a bridge on each node, and a route to every other node's range.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: site-network}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"}
subjects: [{kind: ServiceAccount, name: default, namespace: kube-system}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: site-network, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: site-network}
  template:
    metadata:
      labels: {app: site-network}
    spec:
      hostNetwork: true
      terminationGracePeriodSeconds: 1
      tolerations: [{operator: Exists}]
      containers:
        - name: routes
          image: REGISTRY/kubectl:1
          securityContext: {capabilities: {add: [NET_ADMIN]}}
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          command:
            - sh
            - -c
            - |
              while sleep 1; do
                kubectl get nodes --watch -o jsonpath='{.metadata.name} {.spec.podCIDR} {.status.addresses[?(@.type=="InternalIP")].address}{"\n"}' |
                  while read -r name range address; do
                    [ -n "$address" ] || continue
                    [ "$name" = "$NODE" ] || { ip route replace "$range" via "$address"; continue; }
                    [ -e /net.d/20-site.conflist ] || echo '{"cniVersion": "1.0.0", "name": "site", "plugins": [{"type": "bridge",
                      "bridge": "site0", "isDefaultGateway": true, "hairpinMode": true,
                      "ipam": {"type": "host-local", "subnet": "'"$range"'"}}]}' >/net.d/20-site.conflist
                  done
              done
          volumeMounts: [{name: net-d, mountPath: /net.d}]
      volumes: [{name: net-d, hostPath: {path: /etc/cni/net.d, type: DirectoryOrCreate}}]
