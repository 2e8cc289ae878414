# Lays a host out as kubespray does, with etcd as a unit. $address, $member and $members are set.
name=$(cat /proc/sys/kernel/hostname) certs=/etc/ssl/etcd/ssl
mkdir -p /etc/kubernetes/ssl
ln -s /etc/kubernetes/ssl /etc/kubernetes/pki
useradd --system etcd
install -d -o etcd -m 700 /var/lib/etcd
cp /opt/vendor/etcd/*/etcd /usr/local/bin
cat >/etc/etcd.env <<END
ETCD_DATA_DIR=/var/lib/etcd
ETCD_ADVERTISE_CLIENT_URLS=https://$address:2379
ETCD_INITIAL_ADVERTISE_PEER_URLS=https://$address:2380
ETCD_INITIAL_CLUSTER_STATE=new
ETCD_METRICS=basic
ETCD_LISTEN_CLIENT_URLS=https://$address:2379,https://127.0.0.1:2379
ETCD_ELECTION_TIMEOUT=5000
ETCD_HEARTBEAT_INTERVAL=250
ETCD_INITIAL_CLUSTER_TOKEN=k8s_etcd
ETCD_LISTEN_PEER_URLS=https://$address:2380
ETCD_NAME=$member
ETCD_PROXY=off
ETCD_INITIAL_CLUSTER=$members
ETCD_AUTO_COMPACTION_RETENTION=8
ETCD_TRUSTED_CA_FILE=$certs/ca.pem
ETCD_CERT_FILE=$certs/member-$name.pem
ETCD_KEY_FILE=$certs/member-$name-key.pem
ETCD_CLIENT_CERT_AUTH=true
ETCD_PEER_TRUSTED_CA_FILE=$certs/ca.pem
ETCD_PEER_CERT_FILE=$certs/member-$name.pem
ETCD_PEER_KEY_FILE=$certs/member-$name-key.pem
ETCD_PEER_CLIENT_CERT_AUTH=True
ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL=5s
END
cat >/etc/systemd/system/etcd.service <<'END'
[Service]
Type=notify
User=root
EnvironmentFile=/etc/etcd.env
ExecStart=/usr/local/bin/etcd
Restart=always
[Install]
WantedBy=multi-user.target
END
# Its kubelet has a unit of its own, and no drop-in.
sed -n 's/^ExecStart=\(..*\)/[Service]\nEnvironmentFile=-\/var\/lib\/kubelet\/kubeadm-flags.env\nExecStart=\1 --v=2\nRestart=always\nRestartSec=1/p' \
	/usr/lib/systemd/system/kubelet.service.d/10-kubeadm.conf >/etc/systemd/system/kubelet.service
printf '[Unit]\nStartLimitIntervalSec=0\n[Install]\nWantedBy=multi-user.target\n' >>/etc/systemd/system/kubelet.service
rm -r /usr/lib/systemd/system/kubelet.service*
systemctl daemon-reload
systemctl --quiet reenable kubelet etcd
systemctl start --no-block etcd
