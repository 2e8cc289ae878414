# `slipway up` makes this cluster and `slipway down` removes it.
# `slipway config schema` describes every key.
apiVersion: slipway/v1
kind: Cluster
name: {{.Name}}

# Without a version, a new cluster gets the newest that needs no compiling, and keeps it.
# kubernetes:
#   version: "{{.Version}}"

provider:
  local: {} # hosts are system containers on this Linux machine

pools:
  master:
    roles: [control-plane, etcd]
    count: 1 # 3 outlives the loss of a host
  compute:
    roles: [worker]
    count: 2
    # labels: {tier: web}

# Settings can also go under a pool or a host.
# settings:
#   kubelet: {maxPods: 200}
#   apiServer: {flags: {v: "2"}}
