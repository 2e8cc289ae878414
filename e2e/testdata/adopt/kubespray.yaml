certificatesDir: /etc/kubernetes/ssl
etcd:
  external:
    endpoints: ["https://${node1}:2379", "https://${node2}:2379", "https://${node3}:2379"]
    caFile: /etc/ssl/etcd/ssl/ca.pem
    certFile: /etc/ssl/etcd/ssl/node-node1.pem
    keyFile: /etc/ssl/etcd/ssl/node-node1-key.pem
apiServer:
  extraArgs:
    - {name: bind-address, value: "::"}
    - {name: anonymous-auth, value: "True"}
    - {name: profiling, value: "False"}
