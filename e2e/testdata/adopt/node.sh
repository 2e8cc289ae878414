# Makes a node as distributions' packages do, from the programs in /opt/vendor. $registry and $driver are set.
cd /opt/vendor
ln -s "$PWD"/containerd/*/* "$PWD"/runc/*/* "$PWD"/kubelet/*/kubelet "$PWD"/kubectl/*/kubectl "$PWD"/kubeadm /usr/bin
mkdir -p /opt/cni/bin "/etc/containerd/certs.d/$registry" /etc/kubernetes/manifests /usr/lib/systemd/system/kubelet.service.d
cp cni-plugins/*/* /opt/cni/bin
sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1
echo "nameserver ${registry%:*}" >/etc/resolv.conf

cat >"/etc/containerd/certs.d/$registry/hosts.toml" <<END
server = "http://$registry"
END
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$registry/pause:sandbox"
  max_container_log_line_size = 32768
  disable_apparmor = true
  restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".registry]
  config_path = "/etc/containerd/certs.d"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
  SystemdCgroup = $([ "$driver" = systemd ] && echo true || echo false)
END

cd /usr/lib/systemd/system
cat >containerd.service <<'END'
[Service]
Type=notify
ExecStart=/usr/bin/containerd
Delegate=yes
KillMode=process
Restart=always
[Install]
WantedBy=multi-user.target
END
cat >kubelet.service <<'END'
[Unit]
StartLimitIntervalSec=0
[Service]
ExecStart=/usr/bin/kubelet
Restart=always
RestartSec=1
[Install]
WantedBy=multi-user.target
END
cat >kubelet.service.d/10-kubeadm.conf <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
END
systemctl daemon-reload
systemctl enable --quiet containerd kubelet
systemctl start containerd
ctr -n k8s.io images import --local /opt/vendor/busybox.tar >/dev/null
