package cloudcontrol

import (
	"strconv"

	"slipway/internal/provider"
	"slipway/internal/release"
)

// openStack is cloud-provider-openstack and its Cinder driver. Only their pods on the control plane get the credential.
func openStack() *Cloud {
	return &Cloud{
		Name: "openstack", Driver: "cinder.csi.openstack.org",
		ManagerImage: release.OpenStackController, DriverImage: release.OpenStackDisks,
		Identity:       provider.Identity{Grants: []string{"member", "_member_", "reader", "load-balancer_member"}},
		UsesCredential: true,
		ProviderID:     func(_ provider.Cloud, m provider.Machine) string { return "openstack:///" + m.ID },
		Setup:          openStackSetup,
	}
}

func openStackSetup(s Site) Setup {
	files, caFile := map[string]string{}, ""
	if s.CA != "" {
		files["ca.crt"], caFile = s.CA, ConfigDir+"/ca.crt"
	}
	// OVN keeps each client's address, so the controller must itself admit the clients of each Service.
	method, isOVN := "", s.BalancerProvider == "ovn"
	if isOVN {
		method = "SOURCE_IP_PORT"
	}
	credential := s.Login
	files[ConfigFile] = section("Global", "auth-url", s.AuthURL, "region", s.Region, "ca-file", caFile,
		"application-credential-id", credential.ID, "application-credential-name", credential.Name,
		"user-id", credential.User, "application-credential-secret", credential.Secret) +
		section("LoadBalancer", "enabled", strconv.FormatBool(s.HasBalancers),
			"floating-network-id", s.ExternalNetwork, "internal-lb", strconv.FormatBool(s.ExternalNetwork == ""),
			"lb-provider", s.BalancerProvider, "lb-method", method,
			"manage-security-groups", strconv.FormatBool(isOVN), "create-monitor", "true")
	both := []string{"--endpoint=unix://" + Socket, "--with-topology=" + strconv.FormatBool(s.ZonedDisks)}
	return Setup{
		Files: files, ManagerCommand: []string{"/bin/openstack-cloud-controller-manager"},
		DriverCommand: []string{"/bin/cinder-csi-plugin"},
		ControllerArgs: append([]string{
			"--provide-node-service=false", "--cloud-config=" + ConfigDir + "/" + ConfigFile, "--cluster=" + s.Cluster,
		}, both...),
		NodeArgs: append([]string{"--provide-controller-service=false"}, both...),
	}
}
