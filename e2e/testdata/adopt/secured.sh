# Gives a control-plane host an audit policy and a key for Secrets.
mkdir -p /etc/site/api /var/log/site
cat >/etc/site/api/audit.yaml <<'END'
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, verbs: [create], resources: [{group: "", resources: [secrets]}]}
END
cat >/etc/site/api/encryption.yaml <<'END'
apiVersion: apiserver.config.k8s.io/v1
kind: EncryptionConfiguration
resources:
  - resources: [secrets]
    providers:
      - aescbc: {keys: [{name: key1, secret: c2l0ZS1rZXktb2YtdGhpcnR5LXR3by1ieXRlcy0tLS0=}]}
      - identity: {}
END
