# Production on your own servers: a virtual address, backups, an audit log, and no way to take it down by mistake.
apiVersion: slipway/v1
kind: Cluster
name: prod
protect: true
kubernetes: {version: "1.37"}
provider: {ssh: {}}
ssh: {user: admin, bastion: jump.example.com, strictHostKeys: true}
api: {publicName: api.example.com, virtualAddress: 198.51.100.10, auditLog: true}
pools:
  master: {roles: [control-plane, etcd]}
  compute: {roles: [worker]}
hosts:
  master-1.example.com: {pool: master}
  master-2.example.com: {pool: master}
  master-3.example.com: {pool: master}
  compute-1.example.com: {pool: compute}
  compute-2.example.com: {pool: compute}
backup:
  schedule: daily
  recipients: [age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p] # put your own here, from age-keygen
