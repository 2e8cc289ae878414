package host

import (
	"context"
	_ "embed"
	"slices"
	"strconv"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/plan"
	"slipway/internal/ports"
	"slipway/internal/release"
)

//go:embed kubeadm.sh
var kubeadmFunctions string

// Installation implements Reader.
func (h *SSH) Installation(ctx context.Context, paths []string) (*facts.Installation, error) {
	return facts.ReadInstallation(ctx, h.name, h.named("read what is installed"), paths)
}

// kubeadmScript is newScript with the functions of kubeadm.sh too.
func kubeadmScript() *script {
	s := newScript()
	s.set(map[string]string{
		"previous": layout.Previous, "taken_over": layout.TakenOver, "static_pods": layout.StaticPodDir,
		"kubernetes_dir": layout.KubernetesDir, "etcd_data": layout.EtcdData, "kubelet_dir": layout.KubeletDir,
		"kubelet_client": layout.KubeletDir + "/pki/kubelet-client-current.pem",
	})
	s.raw(kubeadmFunctions)
	return s
}

// sameNamed returns those of a takeover's units that another installer has a unit of the same name for.
func sameNamed(a plan.TakeOver) (units []string) {
	for _, unit := range []string{release.Containerd, release.Kubelet, release.Etcd} {
		if hasUnit(a, unit) {
			units = append(units, unit)
		}
	}
	return units
}

func hasUnit(a plan.TakeOver, name string) bool {
	return slices.ContainsFunc(a.Units(), func(u plan.UnitStep) bool { return u.Name == name })
}

func (w *writer) BeginTakeover(ctx context.Context, a plan.TakeOver) error {
	s := kubeadmScript()
	s.raw("exclusive")
	s.run("remember", sameNamed(a)...)
	for _, manifest := range a.StaticPods {
		s.run("claim", manifest)
	}
	return w.run(ctx, "note what kubeadm has", s)
}

func (w *writer) DisplaceKubeadm(ctx context.Context, a plan.TakeOver) error {
	s := kubeadmScript()
	s.raw("finish_anyway")
	for _, unit := range sameNamed(a) {
		s.run("mask_drop_ins", unit)
	}
	s.raw("systemctl daemon-reload")
	// An API server without Slipway's flags would wait a minute for its watchers, who have moved on by then.
	stop := func(unit string, port, seconds int) {
		if hasUnit(a, unit) {
			s.run("stop_static_pod", unit, strconv.Itoa(port), strconv.Itoa(seconds))
			s.run("systemctl stop", unit)
		}
	}
	stop(release.KubeScheduler, ports.Scheduler, 5)
	stop(release.KubeControllerManager, ports.ControllerManager, 5)
	stop(release.KubeAPIServer, a.APIPort, 3)
	stop(release.Etcd, ports.EtcdPeer, 30)
	var files, servers []string
	for _, u := range a.Units() {
		if files = append(files, desired.UnitPath(u.Name)); u.Tier == desired.Etcd || u.Tier == desired.APIServer {
			servers = append(servers, u.Name)
		}
	}
	if hasUnit(a, release.Etcd) {
		s.run("chown -R etcd:", layout.EtcdData+"/.")
	}
	// From here on a reboot must start ours.
	s.raw(`mkdir -p "$unit_dir/multi-user.target.wants"`)
	s.run(`ln -sf -t "$unit_dir/multi-user.target.wants"`, files...)
	s.each("systemctl start", servers)
	return w.run(ctx, "stop what kubeadm runs", s)
}

func (w *writer) EndTakeover(ctx context.Context) error {
	s := newScript()
	s.run("touch", layout.TakenOver)
	s.run("sync -f", layout.TakenOver)
	return w.run(ctx, "note the takeover", s)
}

func (w *writer) HandBack(ctx context.Context) error {
	s := kubeadmScript()
	s.raw("finish_anyway")
	s.run("hand_back")
	return w.run(ctx, "hand back to kubeadm", s)
}

func (w *writer) Disown(ctx context.Context) error {
	s := kubeadmScript()
	s.raw("exclusive")
	s.run("remove_rest")
	return w.run(ctx, "remove Slipway's own files", s)
}
