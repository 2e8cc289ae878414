provider: {local: {}}
hostTools: true
kubernetes: {exposeMetrics: true}
settings:
  kubelet:
    config: {containerLogMaxSize: 7Mi}
  kubeProxy:
    config: {mode: nftables}
  scheduler:
    config:
      profiles: [{schedulerName: default-scheduler}, {schedulerName: second}]
  apiServer:
    flags:
      audit-policy-file: /etc/site/audit.yaml
      audit-log-path: /var/log/site-audit.log
      runtime-config: [api/alpha=false, api/beta=false]
  files:
    /etc/site/audit.yaml: {path: audit.yaml, restarts: [kube-apiserver]}
    /etc/site/token: {secret: {fromEnv: SITE_TOKEN}}
    /etc/site/motd: {text: "ours\n"}
pools:
  master: {roles: [control-plane, etcd], count: 1}
  compute: {roles: [worker], count: 1}
  gpu:
    roles: [worker]
    count: 1
    settings:
      containerd:
        config:
          plugins:
            io.containerd.cri.v1.runtime:
              containerd:
                runtimes:
                  special:
                    runtime_type: io.containerd.runc.v2
                    options: {BinaryName: /usr/local/bin/special-runc}
      files:
        /usr/local/bin/special-runc:
          mode: "0755"
          text: |
            #!/bin/sh
            echo "$@" >>/run/special-runc.log
            exec /opt/slipway/bin/runc "$@"
        /etc/kubernetes/manifests/static.yaml:
          text: |
            apiVersion: v1
            kind: Pod
            metadata: {name: static}
            spec:
              containers:
                - {name: a, image: "slipway.invalid/busybox:test", imagePullPolicy: Never, command: [sleep, 1d]}
hosts:
  gpu-1: {nodeName: gpu-node}
