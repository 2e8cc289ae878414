package ansible

import "regexp"

// A reason says why variables have no rule. The first that matches counts.
type reason struct {
	names    *regexp.Regexp
	text     string
	severity severity
}

func reasons() []reason {
	because := func(names, text string) reason {
		return reason{regexp.MustCompile(`(?s)^(` + names + `)$`), text, lost}
	}
	needless := func(names, text string) reason {
		r := because(names, text)
		r.severity = harmless
		return r
	}
	return []reason{
		needless(`ansible_(become|sudo)(_(user|method|exe|flags))?`,
			"Slipway becomes root with sudo whenever the user is not root"),
		because(`ansible_(ssh_)?pass(word)?`, "Slipway logs in with keys only; set ssh.keyFile or use an agent"),
		needless(`ansible_connection`, "Slipway reaches every host over SSH, this machine too"),
		needless(`ansible_.*`, "it concerns only Ansible"),
		needless(`download_.*|skip_downloads|local_release_dir|.*bin_dir|kube_owner|kube_cert_group|`+
			`kube_(config|script|manifest|cert|token|users)_dir|retry_stagger|`+
			`unsafe_show_logs|(kubelet|helm)_deployment_type`,
			"it concerns only how kubespray installs"),
		needless(`kube(config|ctl)_localhost`, "`slipway kubeconfig` prints the cluster's kubeconfig"),
		because(`(helm|krew|ntp)_.*`, "Slipway does not put that on hosts; a hook can"),
		because(`openshift_(release|version|pkg_version|image_tag)`,
			"an OpenShift release is not a Kubernetes version; set kubernetes.version"),
		needless(`(openshift_)?deployment_type|containerized|openshift_is_.*`,
			"Slipway installs upstream Kubernetes, as systemd units"),
		needless(`openshift_master_cluster_(method|password)`,
			"API servers always run side by side, behind the lb hosts or api.virtualAddress"),
		because(`openshift_master_(htpasswd|ldap).*|kube_(basic|token)_auth|kube_api_pwd|kube_users`,
			"Kubernetes has no password logins; see api.oidc"),
		because(`(openshift_)?cloud_?provider.*|external_cloud_provider`,
			"provider ssh runs no cloud controller; install one after `up`"),
		because(`oreg_.*|.*_image_repo|.*_download_url`, "Slipway takes its software from source and mirrors"),
		because(`osm_default_node_selector`,
			"Kubernetes has no default selector; taint the other nodes, or use the PodNodeSelector plugin"),
		needless(`kube_encrypt_secret_data|kube_encryption_algorithm`, "Secrets are always encrypted"),
		because(`enable_dual_stack_networks|ipv6_stack|kube_.*_ipv6`,
			"for dual-stack, set kubernetes.podIPv6CIDR, with room for a /64 for each node, and "+
				"kubernetes.serviceIPv6CIDR"),
		needless(`kube_api_anonymous_auth|remove_anonymous_access`,
			"the API answers only health checks without credentials"),
		needless(`auto_renew_certificates.*|kubelet_rotate_.*`,
			"`up` renews certificates, and the CA signs the kubelets'"),
		because(`audit_.*|kubernetes_audit_webhook`,
			"put the policy or the webhook's file under settings.files, and name it in settings.apiServer.flags"),
		because(`(kube|system)_.*reserved.*`, "set kubeReserved or systemReserved in settings.kubelet.config"),
		because(`kubeadm_patches`, "the control plane runs as units, not pods; put the patches' flags under settings"),
		because(`os_sdn_.*|openshift_use_(calico|nuage|contiv|kuryr)|kube_network_plugin.*|kube_(ovn|router)_.*|`+
			`(calico|cilium|weave|flannel)_.*`, ownNetwork),
		because(`container_manager|(openshift_)?(docker|crio|containerd)_.*|openshift_use_crio.*`,
			"the runtime is always containerd; see settings.containerd"),
		because(`kube_proxy_.*`, "Slipway configures kube-proxy itself; see settings.kubeProxy"),
		because(`kubelet_.*`, "set the kubelet's own field in settings.kubelet.config"),
		because(`kube_(api|apiserver|webhook)_.*|authorization_modes`,
			"set the API server's own flag in settings.apiServer.flags"),
		because(`kube_controller_.*`, "set the flag itself in settings.controllerManager.flags"),
		because(`kube_scheduler_.*`, "set the scheduler's own field in settings.scheduler.config"),
		needless(`etcd_member_name|etcd_deployment_type|etcd_kubeadm_enabled`,
			"Slipway names and runs etcd's members itself"),
		because(`etcd_.*`, "set etcd's own flag in settings.etcd.flags"),
		because(`(enable_)?nodelocaldns.*`, "Slipway runs no DNS cache on the nodes"),
		because(`(enable_)?coredns_.*|dns_.*|searchdomains|nameservers`, "see services.dns"),
		needless(`(loadbalancer|nginx_kube)_apiserver_.*`,
			"every node reaches the API through HAProxy on its own loopback"),
		because(`metallb_.*`, "Slipway's MetalLB takes only services.loadBalancer.addresses"),
		because(`kube_vip_.*`, "keepalived holds api.virtualAddress, and Services take services.loadBalancer"),
		because(`registry_.*`, "Slipway's registry is another one; see services.registry"),
		because(`gateway_api_.*`, "services.router brings the Gateway API"),
		because(`(argocd|cert_manager|dashboard|nvidia|node_feature_discovery|local_volume_provisioner|ingress_alb)_.*`,
			"install it from its chart, under services.charts"),
		needless(`openshift_node_groups`, "no host names one of these groups"),
		because(`rhsub_.*|rhel_.*|rh_subscription_.*`, "subscribing a host is a job for a hook"),
		because(`openshift_(hosted_)?metrics_.*|metrics_server_.*`,
			"Slipway's metrics-server keeps no history and has no settings"),
		because(`openshift_hosted_registry_storage_.*`,
			"the registry's kind of storage has no such setting in Slipway"),
		because(`ingress_nginx_.*`, "Slipway's ingress is Traefik; see services.router"),
		because(`openshift_(hosted|logging|web_console|cluster_monitoring)_.*`,
			"Slipway has no such service or setting"),
		because(`.*`, "no key is known for it; see settings, or if a hook needs it, put it under vars"),
	}
}
