package render

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/internal/cloudcontrol"
	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/record"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const cloudDisksName = "the cloud's disks"

var cloudClass = record.Object{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass", Name: "cloud"}

func wantsCloudDisks(c *spec.Cluster) bool { return c.Services.CloudDisks() }

// diskControllerService is the half of the block-storage driver that makes and attaches disks.
func diskControllerService() hostedService {
	return hostedService{
		name:   "the cloud's disk controller",
		wanted: wantsCloudDisks,
		images: []string{release.CSIProvisioner, release.CSIAttacher, release.CSIResizer},
		place:  onControlPlane,
		add:    (*cluster).diskController,
	}
}

// diskDriverService is the half that mounts them, on every node. It has no credentials.
func diskDriverService() hostedService {
	return hostedService{
		name:   cloudDisksName,
		wanted: wantsCloudDisks,
		cloudImages: func(cloud *cloudcontrol.Cloud) []string {
			return []string{cloud.DriverImage, release.CSIRegistrar}
		},
		add: (*cluster).diskDriver,
	}
}

func (c *cluster) diskController(state *desired.State) error {
	driver, err1 := c.image(c.cloud.DriverImage)
	provisioner, err2 := c.image(release.CSIProvisioner)
	attacher, err3 := c.image(release.CSIAttacher)
	resizer, err4 := c.image(release.CSIResizer)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return err
	}
	view := c.cloudView()
	// A class's parameters cannot be changed.
	if live := c.Live.Objects[cloudClass]; live != nil {
		view.Parameters, _, _ = unstructured.NestedStringMap(live.Object, "parameters")
	}
	return c.addTemplate(state, cloudDisksName, "cloud-disk-controller.yaml", struct {
		cloudView
		Name, Socket, Driver, Provisioner, Attacher, Resizer string
	}{view, c.cloud.Driver, cloudcontrol.Socket, driver, provisioner, attacher, resizer})
}

func (c *cluster) diskDriver(state *desired.State) error {
	driver, err1 := c.image(c.cloud.DriverImage)
	registrar, err2 := c.image(release.CSIRegistrar)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	state.Services = append(state.Services, desired.Service{
		Name: cloudDisksName, Needs: []string{cloudManagerName}, Updates: desired.RollFreely, BeforeCharts: true,
	})
	return c.addTemplate(state, cloudDisksName, "cloud-disk-driver.yaml", struct {
		cloudView
		Name, Socket, Driver, Registrar, Kubelet string
	}{c.cloudView(), c.cloud.Driver, cloudcontrol.Socket, driver, registrar, layout.KubeletDir})
}
