# All on one server of your own.
apiVersion: slipway/v1
kind: Cluster
name: solo
provider: {ssh: {}}
ssh: {user: admin}
pools:
  all: {roles: [control-plane, etcd, worker]}
hosts:
  solo.example.com: {pool: all}
