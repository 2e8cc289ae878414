# An app with two replicas, and a pod that fetches from it and writes ConfigMaps. It logs to its host, which outlives it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      terminationGracePeriodSeconds: 4
      containers:
        - name: app
          image: slipway.invalid/busybox:test
          imagePullPolicy: Never
          # As process 1 it ignores SIGTERM, and so serves on while its endpoint is taken away.
          command: [sh, -ec, 'mkdir /www; hostname >/www/name; exec httpd -f -p 8080 -h /www']
          readinessProbe:
            httpGet: {path: /name, port: 8080}
            periodSeconds: 1
            timeoutSeconds: 5
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: app}
spec:
  minAvailable: 1
  selector:
    matchLabels: {app: app}
---
apiVersion: v1
kind: Service
metadata: {name: app}
spec:
  selector: {app: app}
  ports:
    - {port: 80, targetPort: 8080}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: client}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
subjects: [{kind: ServiceAccount, name: default, namespace: default}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: client}
spec:
  selector:
    matchLabels: {app: client}
  template:
    metadata:
      labels: {app: client}
    spec:
      terminationGracePeriodSeconds: 1
      containers:
        - name: client
          image: slipway.invalid/busybox:test
          imagePullPolicy: Never
          command:
            - sh
            - -c
            - |
              trap 'exit 0' TERM
              # It keeps one connection, and reads the CA once.
              /usr/local/bin/kubectl proxy --port 8001 &
              log() { read -r now _ </proc/uptime; echo "$HOSTNAME $now $*" >>/log/traffic; }
              while sleep 0.2; do
                if why=$(timeout 5 wget -qO /dev/null http://app/name 2>&1); then log fetched -; else log failed "$why"; fi
              done &
              n=0
              while sleep 0.2; do
                n=$((n + 1))
                timeout 2 wget -qO /dev/null --header 'Content-Type: application/json' --post-data "{\"metadata\": {\"name\": \"$HOSTNAME-$n\"}}" \
                  http://127.0.0.1:8001/api/v1/namespaces/default/configmaps && log wrote "$HOSTNAME-$n"
              done
          volumeMounts:
            - {name: host-programs, mountPath: /usr, readOnly: true}
            - {name: log, mountPath: /log}
      volumes:
        - {name: host-programs, hostPath: {path: /usr}}
        - {name: log, hostPath: {path: /var/tmp}}
