package ansible

import (
	"cmp"
	"errors"
	"path"
	"strings"

	"slipway/internal/spec"
)

// present is a key that needs to be there, even if nothing is under it.
type present struct{}

// service maps a variable of a hosted service, and so switches the service on, unless the inventory switches it off.
func service(name string, read reader) reader {
	return func(h *host, value any) (any, error) {
		if manage := "openshift_hosted_manage_" + name; h.has(manage) && !other(h, manage, boolean) {
			return nil, unused("not mapped: " + manage + " is false")
		}
		value, err := read(h, value)
		if err == nil {
			h.set(key{"services", name}, present{})
		}
		return value, err
	}
}

// addDefaultServices adds the two that openshift-ansible installs unless it is told not to.
func (h *host) addDefaultServices() {
	for _, name := range []string{"router", "registry"} {
		if h.roles.controlPlane && h.In("OSEv3") && !h.has("openshift_hosted_manage_"+name) {
			h.set(key{"services", name}, present{})
		}
	}
}

func enabled(value any) (any, error) {
	if on, err := boolean(value); !on {
		return nil, err
	}
	return present{}, nil
}

// selector leaves out the infra role's label, since a service runs there anyway.
func selector(value any) (map[string]any, error) {
	labels, err := textMap(value)
	delete(labels, "node-role.kubernetes.io/infra")
	return labels, err
}

func routerCertificate(h *host, value any) (any, error) {
	certificate, err := h.certificate(asRecord(value))
	return map[string]any{"certificate": certificate.Certificate, "key": certificate.Key}, err
}

const storagePrefix = "openshift_hosted_registry_storage_"

// registryStorage maps the kind of storage, with the variables that describe that kind.
func registryStorage(h *host, value any) (any, error) {
	get := func(suffix string) string { return other(h, storagePrefix+suffix, text) }
	kind, err := lower(value)
	var volume map[string]any
	switch {
	case err != nil:
		return nil, err
	case kind == "object" && get("provider") == "s3":
		return bucket(h)
	case kind != "nfs" && kind != "openstack":
		h.note(h.variable, "partly mapped: Slipway has no such storage, so the registry uses the nodes' own disks")
		return nil, nil
	case h.has(storagePrefix+"create_pv") && !other(h, storagePrefix+"create_pv", boolean):
		h.note(h.variable, "partly mapped: without create_pv, the registry uses the nodes' own disks")
		return nil, nil
	case kind == "nfs":
		nfs := map[string]any{"path": path.Join(cmp.Or(get("nfs_directory"), "/exports"), cmp.Or(get("volume_name"), "registry"))}
		if server := get("host"); server != "" {
			nfs["server"] = server
		}
		volume = map[string]any{"nfs": nfs}
	default:
		h.note(h.variable, "mapped to Cinder's CSI driver, which you must install")
		csi := map[string]any{"driver": "cinder.csi.openstack.org", "handle": get("openstack_volumeID")}
		if filesystem := get("openstack_filesystem"); filesystem != "" {
			csi["fsType"] = filesystem
		}
		volume = map[string]any{"csi": csi}
	}
	volume["size"], volume["accessModes"] = cmp.Or(get("volume_size"), "5Gi"), other(h, storagePrefix+"access_modes", list)
	h.set(key{"services", "volumes", "persistent", "registry"}, volume)
	return map[string]any{"volume": "registry"}, nil
}

func bucket(h *host) (any, error) {
	s3 := map[string]any{}
	for suffix, name := range map[string]string{"bucket": "bucket", "region": "region", "accesskey": "accessKey", "secretkey": "secretKey"} {
		variable := storagePrefix + "s3_" + suffix
		if !h.has(variable) {
			return nil, errors.New("S3 needs all of " + storagePrefix + "s3_{bucket,region,accesskey,secretkey}")
		}
		value := other(h, variable, text)
		if s3[name] = value; strings.HasSuffix(suffix, "key") {
			s3[name] = h.secret("SLIPWAY_REGISTRY_S3_"+strings.ToUpper(suffix), variable, value)
		}
	}
	if endpoint := other(h, storagePrefix+"s3_regionendpoint", publicURL); endpoint != "" {
		s3["endpoint"] = endpoint
	}
	return map[string]any{"s3": s3}, nil
}

const ownNetwork = "the pod network is flannel with NetworkPolicy; to bring a plugin, set kubernetes.podNetwork to none"

// networkPlugin keeps Slipway's network in place of a plugin that the playbooks would have installed.
func networkPlugin(value any) (any, error) {
	switch name, err := lower(value); {
	case err != nil:
		return nil, err
	case name == "redhat/openshift-ovs-multitenant":
		return string(spec.Multitenant), nil
	case name == "redhat/openshift-ovs-subnet", name == "redhat/openshift-ovs-networkpolicy", name == "flannel":
		return string(spec.Flat), nil
	case name == "cni", name == "none":
		return string(spec.NoNetwork), nil
	}
	return nil, unused("not mapped: " + ownNetwork)
}

// sdn maps a variable that turns OpenShift's own network off, which means none only if no other is turned on.
func sdn(read func(any) (any, error)) reader {
	return func(h *host, value any) (any, error) {
		network, err := read(value)
		for _, plugin := range []string{"flannel", "calico", "nuage", "contiv", "kuryr"} {
			if on, _ := boolean(h.vars["openshift_use_"+plugin].Value); on && network == string(spec.NoNetwork) {
				return string(spec.Flat), err
			}
		}
		return network, err
	}
}

// networkIf gives a pod network when a switch has the given position.
func networkIf(position bool, network spec.PodNetwork) func(any) (any, error) {
	return func(value any) (any, error) {
		if on, err := boolean(value); err != nil || on != position {
			return nil, err
		}
		return string(network), nil
	}
}
