etcd: {local: {imageTag: ETCD_VERSION-0}}
apiServer:
  certSANs: [api.site.test]
  extraArgs:
    - {name: audit-policy-file, value: /etc/kubernetes/site/audit.yaml}
    - {name: audit-log-path, value: /var/log/audit/api.log}
    - {name: encryption-provider-config, value: /etc/kubernetes/site/encryption.yaml}
  extraVolumes:
    - {name: site, hostPath: /etc/site/api, mountPath: /etc/kubernetes/site, readOnly: true}
    - {name: audit, hostPath: /var/log/site, mountPath: /var/log/audit}
