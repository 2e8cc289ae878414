package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/cloudcontrol"
	"slipway/internal/desired"
	"slipway/internal/ports"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

const (
	cloudManagerName = "the cloud's controller"
	cloudNamespace   = "slipway-cloud"
	// cloudControllers leave out those for pod ranges, which Slipway gives out, and for routes, which no pod needs.
	cloudControllers = "cloud-node-controller,cloud-node-lifecycle-controller,service-lb-controller"
	// cloudUserKey holds, beside the configuration, whose application credential it names.
	cloudUserKey = "user-id"
)

// HasCloudControllers reports whether the cluster of a record, which may be nil, runs them.
func HasCloudControllers(r *record.Record) bool {
	manager := record.Object{
		APIVersion: "apps/v1", Kind: "DaemonSet", Namespace: cloudNamespace, Name: "cloud-controller-manager",
	}
	return r != nil && slices.Contains(r.Objects, manager)
}

// onControlPlane is where the pods run that may act in the cloud.
func onControlPlane(*cluster) placement { return placement{role: spec.ControlPlane} }

// cloudManagerService is the cloud's controller manager. Package cloudcontrol has what differs between clouds.
func cloudManagerService() hostedService {
	return hostedService{
		name:        cloudManagerName,
		wanted:      func(c *spec.Cluster) bool { return c.Services.Cloud != nil },
		cloudImages: func(cloud *cloudcontrol.Cloud) []string { return []string{cloud.ManagerImage} },
		place:       onControlPlane,
		add:         (*cluster).cloudManager,
	}
}

// A cloudView is what the templates of all the cloud's pods share.
type cloudView struct {
	cloudcontrol.Setup
	// Env are the user's variables.
	Env                 map[string]string
	Revision, ConfigDir string
	APIPort             int
}

func (c *cluster) cloudView() cloudView {
	settings := c.Spec.Services.Cloud
	site := cloudcontrol.Site{Cloud: c.Cloud, Cluster: c.Spec.Name, Login: c.cloudCredential()}
	v := cloudView{Setup: c.cloud.Setup(site), Env: map[string]string{}}
	v.ConfigDir, v.APIPort = cloudcontrol.ConfigDir, ports.APIProxy
	v.Files[cloudcontrol.ConfigFile] += settings.Config
	if site.Login.User != "" {
		v.Files[cloudUserKey] = site.Login.User
	}
	for name, secret := range settings.Env {
		v.Env[name] = c.Secrets.Get(&secret)
	}
	v.Revision = c.revision(fmt.Sprint(v.Files, v.Env))
	return v
}

// cloudCredential returns the spec's, or else Slipway's own. That stays with whoever has made it, since
// no other operator can see it.
func (c *cluster) cloudCredential() cloudcontrol.Credential {
	switch named := c.Spec.Services.Cloud.ApplicationCredential; {
	case named != nil:
		return cloudcontrol.Credential{ID: named.ID, Secret: c.Secrets.Get(&named.Secret)}
	case c.cloud.UsesCredential:
		user := cmp.Or(c.liveSecret(cloudNamespace, "cloud-config", cloudUserKey), c.Cloud.Operator)
		return cloudcontrol.Credential{User: user, Name: c.Cloud.Credential, Secret: c.derive("cloud credential")}
	}
	return cloudcontrol.Credential{}
}

func (c *cluster) cloudManager(state *desired.State) error {
	image, err := c.image(c.cloud.ManagerImage)
	if err != nil {
		return err
	}
	service := desired.Service{
		Name: cloudManagerName, Key: "services.cloud", Updates: desired.RollFreely,
		BeforeCharts: true, InitialisesNodes: true,
	}
	if own := c.cloudCredential(); own.User != "" && own.User == c.Cloud.Operator && !c.Cloud.Issued {
		service.LacksCredential, state.CloudSecret = true, own.Secret
	}
	state.Services = append(state.Services, service)
	args := flags{
		"cloud-provider":                  c.cloud.Name,
		"cloud-config":                    cloudcontrol.ConfigDir + "/" + cloudcontrol.ConfigFile,
		"cluster-name":                    c.Spec.Name,
		"controllers":                     cloudControllers,
		"configure-cloud-routes":          "false",
		"bind-address":                    "127.0.0.1",
		"leader-elect-resource-namespace": cloudNamespace,
	}.with(c.Spec.Services.Cloud.Flags, nil)
	return c.addTemplate(state, cloudManagerName, "cloud.yaml", struct {
		cloudView
		Image string
		Args  []string
	}{c.cloudView(), image, containerArgs(args)})
}

// describeInstance gives a Node what the cloud's controller and disk driver know its machine by.
func (c *cluster) describeInstance(h *topology.Host, n *desired.Node) {
	if c.Spec.Services.Cloud == nil || h.Instance == nil {
		return
	}
	n.ProviderID = c.cloud.ProviderID(c.Cloud, *h.Instance)
	labels := map[string]string{
		corev1.LabelTopologyRegion: c.Cloud.Region, corev1.LabelTopologyZone: h.Instance.Zone,
		corev1.LabelInstanceTypeStable: h.Instance.Type,
	}
	// The controller has its own way to spell a name that is no label's value.
	maps.DeleteFunc(labels, func(_, value string) bool {
		return value == "" || len(validation.IsValidLabelValue(value)) > 0
	})
	maps.Copy(n.Labels, labels)
	if othersExist := len(c.nodes) > len(c.With(spec.ControlPlane)); othersExist && h.Is(spec.ControlPlane) {
		n.Labels[corev1.LabelNodeExcludeBalancers] = ""
	}
}

// metadataGuard drops what pods send to the metadata server, but for DNS. The host's own packets do not pass this hook.
func metadataGuard(h *host) {
	isWanted := !h.c.Cloud.Loose || h.c.Spec.Services.Cloud != nil
	if h.c.cloud == nil || !h.c.cloud.MetadataIsOpen || !isWanted {
		return
	}
	h.needs("nft")
	const table = "ip slipway-metadata"
	u := h.unit("slipway-metadata", desired.System, "Keeps pods from the cloud's metadata server")
	u.Type = "oneshot"
	u.Service = append(u.Service, "ExecStop=-nft delete table "+table, "\n[Unit]", "Before=containerd.service")
	u.finish("nft " + execWord("add table "+table+"; flush table "+table+"; "+
		"add chain "+table+" pods { type filter hook prerouting priority raw; }; "+
		"add rule "+table+" pods ip daddr 169.254.169.254 tcp dport != 53 drop"))
}
