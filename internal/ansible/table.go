package ansible

import (
	"slices"

	"slipway/internal/spec"
)

// A rule maps one variable to a key of cluster.yaml. Of two that set the same key the earlier wins, and lists add up.
type rule struct {
	variable string
	// key is empty if read sets the keys itself, or none.
	key  string
	read reader
}

// A reader returns the key's value, or nil for none.
type reader func(h *host, value any) (any, error)

// as makes a reader of a function that needs only the value.
func as[T any](read func(any) (T, error)) reader {
	return func(_ *host, value any) (any, error) { return read(value) }
}

func table() []rule {
	return slices.Concat(sshRules(), openshiftRules(), hostedRules(), kubesprayRules())
}

// sshRules are in Ansible's own order of preference.
func sshRules() []rule {
	return []rule{
		{"ansible_ssh_host", "address", as(text)},
		{"ansible_host", "address", as(text)},
		{"ansible_ssh_user", "ssh.user", as(text)},
		{"ansible_user", "ssh.user", as(text)},
		{"ansible_ssh_port", "ssh.port", as(number)},
		{"ansible_port", "ssh.port", as(number)},
		{"ansible_ssh_private_key_file", "ssh.keyFile", as(text)},
		{"ansible_private_key_file", "ssh.keyFile", as(text)},
		{"ansible_sudo_pass", "ssh.sudoPassword", sudoPassword},
		{"ansible_become_pass", "ssh.sudoPassword", sudoPassword},
		{"ansible_become_password", "ssh.sudoPassword", sudoPassword},
		{"ansible_sudo_password", "ssh.sudoPassword", sudoPassword},
		{"ansible_ssh_args", "", sshArguments},
		{"ansible_ssh_common_args", "", sshArguments},
		{"ansible_ssh_extra_args", "", sshArguments},
	}
}

func openshiftRules() []rule {
	return []rule{
		{"openshift_clusterid", "name", as(clusterName)},
		{"openshift_cluster_id", "name", as(clusterName)},
		{"cluster_id", "name", as(clusterName)},
		{"openshift_portal_net", "kubernetes.serviceCIDR", as(cidr)},
		{"openshift_master_portal_net", "kubernetes.serviceCIDR", as(cidr)},
		{"osm_cluster_network_cidr", "kubernetes.podCIDR", as(cidr)},
		{"osm_host_subnet_length", "kubernetes.nodePrefix", as(hostBits)},
		{"os_sdn_network_plugin_name", "kubernetes.podNetwork", sdn(networkPlugin)},
		{"openshift_use_flannel", "kubernetes.podNetwork", as(networkIf(true, spec.Flat))},
		{"openshift_use_openshift_sdn", "kubernetes.podNetwork", sdn(networkIf(false, spec.NoNetwork))},
		{"openshift_master_api_port", "api.port", as(number)},
		{"openshift_master_cluster_public_hostname", "api.publicName", as(lower)},
		{"openshift_master_cluster_hostname", "", apiName},
		{"openshift_master_cluster_vip", "api.virtualAddress", as(ip)},
		{"openshift_master_cluster_public_vip", "api.extraNames", as(list)},
		{"openshift_master_named_certificates", "api.namedCertificates", namedCertificates},
		{"openshift_master_identity_providers", "api.oidc", identityProviders},
		{"openshift_kubelet_name_override", "nodeName", as(lower)},
		{"openshift_hostname", "nodeName", as(lower)},
		{"openshift_ip", "internalAddress", as(ip)},
		{"openshift_public_hostname", "publicAddress", as(lower)},
		{"openshift_public_ip", "", publicIP},
		{"openshift_node_labels", "labels", as(textMap)},
		{"openshift_node_group_name", "labels", nodeGroup},
		{"openshift_infra_nodes", "", infraNodes},
		{"openshift_schedulable", "", schedulable},
		{"openshift_scheduleable", "", schedulable},
		{"openshift_docker_additional_registries", "settings.registries.additional", registries},
		{"openshift_docker_insecure_registries", "settings.registries.insecure", registries},
		{"openshift_docker_blocked_registries", "settings.registries.blocked", registries},
		{"openshift_http_proxy", "settings.proxy.http", proxy},
		{"openshift_https_proxy", "settings.proxy.https", proxy},
		{"openshift_no_proxy", "settings.proxy.noProxy", as(list)},
		{"openshift_node_kubelet_args", "settings.kubelet", kubeletFlags},
		{"osm_api_server_args", "settings.apiServer.flags", flags},
		{"osm_controller_args", "settings.controllerManager.flags", flags},
		{"osm_scheduler_args", "settings.scheduler.flags", flags},
		{"debug_level", "settings.logLevel", as(number)},
	}
}

func hostedRules() []rule {
	router := func(read reader) reader { return service("router", read) }
	registry := func(read reader) reader { return service("registry", read) }
	return []rule{
		{"openshift_hosted_manage_router", "services.router", as(enabled)},
		{"openshift_master_default_subdomain", "services.router.subdomain", router(as(lower))},
		{"osm_default_subdomain", "services.router.subdomain", router(as(lower))},
		{"openshift_hosted_router_selector", "services.router.selector", router(as(selector))},
		{"openshift_router_selector", "services.router.selector", router(as(selector))},
		{"openshift_hosted_router_replicas", "services.router.replicas", router(as(number))},
		{"openshift_hosted_router_certificate", "services.router", router(routerCertificate)},
		{"openshift_hosted_manage_registry", "services.registry", as(enabled)},
		{"openshift_hosted_registry_selector", "services.registry.selector", registry(as(selector))},
		{"openshift_registry_selector", "services.registry.selector", registry(as(selector))},
		{"openshift_hosted_registry_replicas", "services.registry.replicas", registry(as(number))},
		{"openshift_hosted_registry_routehost", "services.registry.name", registry(as(lower))},
		{"openshift_hosted_registry_storage_kind", "services.registry", registry(registryStorage)},
		{"openshift_hosted_metrics_deploy", "services.metrics", as(enabled)},
		{"openshift_metrics_install_metrics", "services.metrics", as(enabled)},
	}
}

func kubesprayRules() []rule {
	oidc := func(read reader) reader { return when("kube_oidc_auth", read) }
	return []rule{
		{"dns_domain", "kubernetes.dnsDomain", as(lower)},
		{"cluster_name", "", sprayName},
		{"kube_version", "kubernetes.version", as(kubernetesVersion)},
		{"kube_pods_subnet", "kubernetes.podCIDR", as(cidr)},
		{"kube_service_addresses", "kubernetes.serviceCIDR", as(cidr)},
		{"kube_network_node_prefix", "kubernetes.nodePrefix", as(number)},
		{"kube_network_plugin", "kubernetes.podNetwork", as(networkPlugin)},
		{"metrics_server_enabled", "services.metrics", as(enabled)},
		{"local_path_provisioner_enabled", "services.volumes", as(enabled)},
		{"kube_apiserver_port", "api.port", as(number)},
		{"apiserver_loadbalancer_domain_name", "", apiName},
		{"loadbalancer_apiserver", "", loadBalancer},
		{"kube_vip_address", "api.virtualAddress", when("kube_vip_enabled", as(ip))},
		{"supplementary_addresses_in_ssl_keys", "api.extraNames", as(list)},
		{"kube_oidc_url", "api.oidc.issuerURL", oidc(as(publicURL))},
		{"kube_oidc_client_id", "api.oidc.clientID", oidc(as(text))},
		{"kube_oidc_ca_file", "api.oidc.ca", oidc(hostFile)},
		{"kube_oidc_username_claim", "api.oidc.usernameClaim", oidc(as(text))},
		{"kube_oidc_username_prefix", "api.oidc.usernamePrefix", oidc(as(oidcPrefix))},
		{"kube_oidc_groups_claim", "api.oidc.groupsClaim", oidc(as(text))},
		{"kube_oidc_groups_prefix", "api.oidc.groupsPrefix", oidc(as(text))},
		{"kube_override_hostname", "nodeName", as(lower)},
		{"ip", "internalAddress", as(ip)},
		{"access_ip", "", accessIP},
		{"node_labels", "labels", as(textMap)},
		{"node_annotations", "annotations", as(textMap)},
		{"node_taints", "taints", as(list)},
		{"http_proxy", "settings.proxy.http", proxy},
		{"https_proxy", "settings.proxy.https", proxy},
		{"no_proxy", "settings.proxy.noProxy", as(list)},
		{"additional_no_proxy", "settings.proxy.noProxy", as(list)},
		{"docker_insecure_registries", "settings.registries.insecure", registries},
		{"docker_registry_mirrors", "settings.registries.mirrors", as(hubMirrors)},
		{"containerd_registries_mirrors", "settings.registries.mirrors", registryMirrors},
		{"kube_log_level", "settings.logLevel", as(number)},
		{"kubelet_max_pods", "settings.kubelet.maxPods", as(number)},
		{"kubelet_custom_flags", "settings.kubelet", kubeletFlags},
		{"kube_apiserver_node_port_range", "settings.apiServer.flags.service-node-port-range", as(text)},
		{"kube_kubeadm_apiserver_extra_args", "settings.apiServer.flags", flags},
		{"kube_kubeadm_controller_extra_args", "settings.controllerManager.flags", flags},
		{"kube_kubeadm_scheduler_extra_args", "settings.scheduler.flags", flags},
	}
}
