package legacy

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// An option is one of bin/cluster's, given with -o or in the environment. Of two that set a key, the later wins.
type option struct {
	name string
	keys []string
	read func(string) (any, error)
}

// errNoUse sends an option to vars, as one that Slipway does not know.
var errNoUse = errors.New("no use")

func text(value string) (any, error) { return value, nil }

// words reads "a,b" and Python's "['a', 'b']" alike.
func words(value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return strings.ContainsRune(`,[]'" `, r) })
}

func list(value string) (any, error) { return append([]string{}, words(value)...), nil }

func truth(value string) (any, error) {
	switch strings.ToLower(value) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return nil, errors.New("write yes or no")
}

// image passes over the old defaults, which no longer get updates and are too old for Kubernetes.
func image(value string) (any, error) {
	if slices.Contains([]string{"centos-7", "centos-70-raw", "ami-6d1c2007", "libra-rhel7", "rhel-7"}, value) {
		return nil, errNoUse
	}
	return value, nil
}

func network(when bool, mode string) func(string) (any, error) {
	return func(value string) (any, error) {
		if said, err := truth(value); err != nil || said != when {
			return nil, err
		}
		return mode, nil
	}
}

func is(name string, read func(string) (any, error), keys ...string) option {
	return option{name, keys, read}
}

// pools gives a key under machine for each of the pools of an old host type.
func pools(kind, key string) []string {
	if kind == "node" {
		return []string{"pools.compute.machine." + key, "pools.infra.machine." + key}
	}
	return []string{"pools." + kind + ".machine." + key}
}

func options(provider string) []option {
	all := []option{
		is("SLIPWAY_SOURCE", text, "source"),
		is("SLIPWAY_KUBERNETES_VERSION", text, "kubernetes.version"),
		is("use_openshift_sdn", network(false, "none"), "kubernetes.podNetwork"),
		is("use_flannel", network(true, "flat"), "kubernetes.podNetwork"),
		is("use_calico", network(true, "none"), "kubernetes.podNetwork"),
		is("sdn_network_plugin_name", func(value string) (any, error) {
			switch value {
			case "redhat/openshift-ovs-multitenant":
				return "multitenant", nil
			case "redhat/openshift-ovs-subnet", "redhat/openshift-ovs-networkpolicy":
				return "flat", nil
			}
			return "none", nil
		}, "kubernetes.podNetwork"),
		is("openshift_node_labels", labels, "pools.master.labels", "pools.compute.labels", "pools.infra.labels"),
		is("docker_additional_registries", list, "settings.registries.additional"),
		is("docker_insecure_registries", list, "settings.registries.insecure"),
		is("docker_blocked_registries", list, "settings.registries.blocked"),
	}
	switch provider {
	case "gce":
		return append(all, gceOptions()...)
	case "aws":
		return append(all, awsOptions()...)
	case "openstack":
		return append(all, openStackOptions()...)
	case "libvirt":
		return append(all, libvirtOptions()...)
	}
	return all
}

func labels(value string) (any, error) {
	var parsed map[string]string
	if yaml.Unmarshal([]byte(value), &parsed) != nil {
		return nil, errors.New(`write it as "{'region': 'east'}"`)
	}
	return parsed, nil
}

func gceOptions() []option {
	all := []option{
		is("GCE_EMAIL", text, "provider.gce.serviceAccountEmail"), is("gce_service_account_email_address", text, "provider.gce.serviceAccountEmail"),
		is("GCE_PEM_FILE_PATH", text, "provider.gce.credentialsFile"), is("gce_service_account_pem_file_path", text, "provider.gce.credentialsFile"),
		is("GCE_PROJECT", text, "provider.gce.project"), is("gce_project_id", text, "provider.gce.project"),
		is("GCE_ZONE", text, "provider.gce.zone"), is("zone", text, "provider.gce.zone"),
		is("network", text, "provider.gce.network"), is("subnetwork", text, "provider.gce.subnetwork"),
		is("gce_ssh_user", text, "ssh.user"),
		is("gce_machine_type", text, "machine.type"), is("machine_type", text, "machine.type"),
		is("gce_machine_image", image, "machine.image"), is("image_name", image, "machine.image"),
	}
	for _, kind := range []string{"master", "node", "etcd"} {
		all = append(all, is("gce_machine_"+kind+"_type", text, pools(kind, "type")...), is("gce_machine_"+kind+"_image", image, pools(kind, "image")...))
	}
	return all
}

func awsOptions() []option {
	all := []option{
		is("ec2_region", text, "provider.aws.region"), is("ec2_keypair", text, "provider.aws.keyPair"),
		is("ec2_image_name", image, "machine.image"), is("ec2_image", image, "machine.image"), is("ec2_instance_type", text, "machine.type"),
		is("ec2_security_groups", list, "provider.aws.securityGroups"), is("ec2_vpc_subnet", list, "provider.aws.subnets"),
		is("ec2_assign_public_ip", truth, "machine.publicAddress"),
		is("ec2_node_instance_type", text, "pools.compute.machine.type"),
		is("os_docker_vol_size", text, "pools.master.machine.volume", "pools.compute.machine.volume", "pools.infra.machine.volume"),
	}
	for _, kind := range []string{"master", "etcd", "infra"} {
		all = append(all, is("ec2_"+kind+"_instance_type", text, pools(kind, "type")...))
	}
	for _, kind := range []string{"master", "etcd", "node"} {
		all = append(all, is("os_"+kind+"_root_vol_size", text, pools(kind, "disk")...), is("os_"+kind+"_root_vol_type", text, pools(kind, "diskType")...),
			is("os_"+kind+"_root_vol_iops", text, pools(kind, "diskIOPS")...))
	}
	return all
}

func openStackOptions() []option {
	return []option{
		is("floating_ip_pool", text, "provider.openstack.externalNetwork"), is("external_net", text, "provider.openstack.externalNetwork"),
		is("dns", list, "provider.openstack.nameServers"),
		is("public_key", func(value string) (any, error) { return strings.TrimSuffix(value, ".pub"), nil }, "ssh.keyFile"),
		is("ssh_from", list, "firewall.sshFrom"), is("node_port_from", list, "firewall.nodePortsFrom"),
		is("heat_timeout", func(value string) (any, error) {
			if _, err := strconv.Atoi(value); err != nil {
				return nil, errors.New("write a number of minutes")
			}
			return value + "m", nil
		}, "provider.openstack.timeout"),
		is("net_cidr", text, "provider.openstack.subnet"),
		is("subnet_24_prefix", func(value string) (any, error) { return value + ".0/24", nil }, "provider.openstack.subnet"),
		is("image_name", image, "machine.image"),
		is("master_flavor", text, "pools.master.machine.type"), is("etcd_flavor", text, "pools.etcd.machine.type"),
		is("infra_flavor", text, "pools.infra.machine.type"), is("node_flavor", text, "pools.compute.machine.type"),
	}
}

func libvirtOptions() []option {
	return []option{
		is("libvirt_uri", text, "provider.libvirt.uri"), is("libvirt_storage_pool", text, "provider.libvirt.pool"),
		is("libvirt_storage_pool_path", text, "provider.libvirt.poolPath"),
		is("libvirt_instance_memory_mib", text, "machine.memory"), is("libvirt_instance_vcpu", text, "machine.cpus"),
		is("image_url", text, "machine.image"), is("image_sha256", text, "machine.imageSHA256"),
	}
}
