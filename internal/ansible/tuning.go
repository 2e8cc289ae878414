package ansible

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// tuningRules map kubespray's settings of single components. One that has kubespray's default is left to Slipway's.
func tuningRules() []rule {
	const (
		apiServer  = "settings.apiServer.flags."
		controller = "settings.controllerManager.flags."
		scheduler  = "settings.scheduler.flags."
		etcd       = "settings.etcd.flags."
		kubelet    = "settings.kubelet.config."
		kubeProxy  = "settings.kubeProxy.config."
	)
	audit := func(read reader) reader { return when("kubernetes_audit", read) }
	return []rule{
		{"kubernetes_audit", "api.auditLog", auditLog},
		{"audit_log_maxage", apiServer + "audit-log-maxage", audit(as(text))},
		{"audit_log_maxbackups", apiServer + "audit-log-maxbackup", audit(as(text))},
		{"audit_log_maxsize", apiServer + "audit-log-maxsize", audit(as(text))},
		{"event_ttl_duration", apiServer + "event-ttl", as(text)},
		{"kube_api_aggregator_routing", apiServer + "enable-aggregator-routing", as(boolean)},
		{"kube_api_runtime_config", apiServer + "runtime-config", as(commas)},
		{"kube_apiserver_enable_admission_plugins", apiServer + "enable-admission-plugins", as(admissionPlugins)},
		{"kube_apiserver_disable_admission_plugins", apiServer + "disable-admission-plugins", as(commas)},
		{"kube_apiserver_request_timeout", apiServer + "request-timeout", as(text)},
		{"kube_apiserver_service_account_lookup", apiServer + "service-account-lookup", as(boolean)},
		{"kube_apiserver_pod_eviction_not_ready_timeout_seconds",
			apiServer + "default-not-ready-toleration-seconds", as(text)},
		{"kube_apiserver_pod_eviction_unreachable_timeout_seconds",
			apiServer + "default-unreachable-toleration-seconds", as(text)},
		{"kube_controller_node_monitor_grace_period", controller + "node-monitor-grace-period", as(text)},
		{"kube_controller_node_monitor_period", controller + "node-monitor-period", as(text)},
		{"kube_controller_terminated_pod_gc_threshold", controller + "terminated-pod-gc-threshold", as(text)},

		{"kube_apiserver_feature_gates", apiServer + "feature-gates", as(commas)},
		{"kube_controller_feature_gates", controller + "feature-gates", as(commas)},
		{"kube_scheduler_feature_gates", scheduler + "feature-gates", as(commas)},
		{"kubelet_feature_gates", kubelet + "featureGates", as(featureGates)},
		{"kube_proxy_feature_gates", kubeProxy + "featureGates", as(featureGates)},
		{"kube_feature_gates", apiServer + "feature-gates", as(commas)},
		{"kube_feature_gates", controller + "feature-gates", as(commas)},
		{"kube_feature_gates", scheduler + "feature-gates", as(commas)},
		{"kube_feature_gates", kubelet + "featureGates", as(featureGates)},
		{"kube_feature_gates", kubeProxy + "featureGates", as(featureGates)},

		{"kube_profiling", apiServer + "profiling", as(boolean)},
		{"kube_profiling", controller + "profiling", as(boolean)},
		{"kube_profiling", scheduler + "profiling", as(boolean)},
		{"tls_min_version", apiServer + "tls-min-version", as(text)},
		{"tls_min_version", controller + "tls-min-version", as(text)},
		{"tls_min_version", scheduler + "tls-min-version", as(text)},
		{"tls_min_version", kubelet + "tlsMinVersion", as(text)},
		{"tls_cipher_suites", apiServer + "tls-cipher-suites", as(commas)},
		{"tls_cipher_suites", controller + "tls-cipher-suites", as(commas)},
		{"tls_cipher_suites", scheduler + "tls-cipher-suites", as(commas)},
		{"tls_cipher_suites", kubelet + "tlsCipherSuites", as(list)},

		{"etcd_compaction_retention", etcd + "auto-compaction-retention", as(text)},
		{"etcd_election_timeout", etcd + "election-timeout", as(text)},
		{"etcd_heartbeat_interval", etcd + "heartbeat-interval", as(text)},
		{"etcd_max_request_bytes", etcd + "max-request-bytes", as(text)},
		{"etcd_quota_backend_bytes", etcd + "quota-backend-bytes", as(text)},
		{"etcd_snapshot_count", etcd + "snapshot-count", as(text)},

		{"kubelet_node_custom_flags", "settings.kubelet", onWorkers(kubeletFlags)},
		{"kubelet_node_config_extra_args", "settings.kubelet.config", onWorkers(as(configFields))},
		{"kubelet_config_extra_args", "settings.kubelet.config", as(configFields)},
		{"eviction_hard", kubelet + "evictionHard", as(textMap)},
		{"kubelet_cpu_manager_policy", kubelet + "cpuManagerPolicy", as(text)},
		{"kubelet_event_record_qps", kubelet + "eventRecordQPS", as(number)},
		{"kubelet_fail_swap_on", kubelet + "failSwapOn", as(boolean)},
		{"kubelet_image_gc_high_threshold", kubelet + "imageGCHighThresholdPercent", as(number)},
		{"kubelet_image_gc_low_threshold", kubelet + "imageGCLowThresholdPercent", as(number)},
		{"kubelet_logfiles_max_nr", kubelet + "containerLogMaxFiles", as(number)},
		{"kubelet_logfiles_max_size", kubelet + "containerLogMaxSize", as(text)},
		{"kubelet_pod_pids_limit", kubelet + "podPidsLimit", as(number)},
		{"kubelet_seccomp_default", kubelet + "seccompDefault", as(boolean)},
		{"kubelet_status_update_frequency", kubelet + "nodeStatusUpdateFrequency", as(text)},
		{"kubelet_topology_manager_policy", kubelet + "topologyManagerPolicy", as(text)},
		{"kube_proxy_mode", kubeProxy + "mode", as(lower)},

		{"containerd_registry_auth", "settings.registries.access", registryLogins},
		{"upstream_dns_servers", "services.dns.upstreams", as(list)},
		{"coredns_external_zones", "services.dns.stubZones", stubZones},
		{"metallb_enabled", "services.loadBalancer.addresses", metalLBAddresses},
	}
}

// whole keeps a map as one value, so that another variable's entries are not mixed into it.
type whole struct{ value any }

// MarshalYAML implements yaml.Marshaler.
func (w whole) MarshalYAML() (any, error) { return w.value, nil }

func commas(value any) (string, error) {
	all, err := list(value)
	return strings.Join(all, ","), err
}

// admissionPlugins keeps NodeRestriction, since the flag replaces Slipway's own.
func admissionPlugins(value any) (string, error) {
	plugins, err := list(value)
	if !slices.Contains(plugins, "NodeRestriction") {
		plugins = slices.Insert(plugins, 0, "NodeRestriction")
	}
	return strings.Join(plugins, ","), err
}

func featureGates(value any) (whole, error) {
	pairs, err := textMap(value)
	gates := map[string]bool{}
	for name, position := range pairs {
		on, failure := boolean(position)
		gates[name], err = on, cmp.Or(err, failure)
	}
	return whole{gates}, err
}

func configFields(value any) (map[string]any, error) {
	given, err := mapping(value)
	fields := map[string]any{}
	for name, item := range given {
		content, failure := plain(item)
		err = cmp.Or(err, failure)
		fields[name] = content
		if _, isMap := content.(map[string]any); isMap || content == nil {
			fields[name] = whole{content}
		}
	}
	return fields, err
}

// onWorkers maps a variable that kubespray applies only to the group kube_node.
func onWorkers(read reader) reader {
	return func(h *host, value any) (any, error) {
		if !h.roles.node {
			return nil, nil
		}
		return read(h, value)
	}
}

func auditLog(h *host, value any) (any, error) {
	h.note(h.variable, "mapped to api.auditLog, which has Slipway's own policy and writes "+
		"/var/log/kubernetes/audit.log")
	return boolean(value)
}

func stubZones(h *host, value any) (any, error) {
	zones := map[string]any{}
	return zones, h.eachRecord(value, func(entry *record) error {
		names, servers := field(entry, "zones", list), field(entry, "nameservers", list)
		if len(names) == 0 || len(servers) == 0 {
			return errors.New("each entry needs zones and nameservers")
		}
		for _, name := range names {
			zones[strings.TrimSuffix(name, ":53")] = servers
		}
		return nil
	})
}

// metalLBAddresses returns those of the pools that are announced in layer 2.
func metalLBAddresses(h *host, value any) (any, error) {
	if _, err := boolean(value); err != nil {
		return nil, err
	}
	var addresses []string
	if protocol := other(h, "metallb_protocol", lower); protocol == "" || protocol == "layer2" {
		addresses = other(h, "metallb_ip_range", list)
	}
	config := asRecord(other(h, "metallb_config", mapping))
	pools, announced := field(config, "address_pools", mapping), field(config, "layer2", list)
	leftOut := config.unread()
	for _, name := range sortedKeys(pools) {
		pool := asRecord(pools[name])
		isManual := pool.fields["auto_assign"] != nil && !field(pool, "auto_assign", boolean)
		if isManual || !slices.Contains(announced, name) {
			leftOut = append(leftOut, "the pool "+name)
		} else {
			addresses = append(addresses, field(pool, "ip_range", list)...)
		}
		config.err = cmp.Or(config.err, pool.err)
	}
	h.report("metallb_config", config.err)
	if len(leftOut) > 0 {
		h.report("metallb_config", unused("partly mapped: Slipway has one pool, in layer 2 mode, and so left out "+
			strings.Join(leftOut, ", ")))
	}
	if len(addresses) == 0 {
		return nil, unused("not mapped: the inventory gives MetalLB no addresses for layer 2 mode; " +
			"list some in services.loadBalancer.addresses")
	}
	return addresses, nil
}
