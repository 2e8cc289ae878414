package kubeadm

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"slipway/internal/layout"
)

// A program is a component as it runs now: in a static pod, or as another installer's unit.
type program struct {
	*component
	flags flags
	// mounts has the host's path for each path in its container. It is nil for a unit.
	mounts map[string]string
}

// onHost returns where a path that the program sees is on the host, or "" for one inside its image.
func (p *program) onHost(seen string) string {
	if p.mounts == nil || !path.IsAbs(seen) {
		return seen
	}
	for mount := path.Clean(seen); mount != "/"; mount = path.Dir(mount) {
		if source, isMounted := p.mounts[mount]; isMounted {
			return path.Join(source, strings.TrimPrefix(path.Clean(seen), mount))
		}
	}
	return ""
}

// takePath is flags.take for a flag that names a file. It returns the path on the host.
func (p *program) takePath(flag string) string { return p.onHost(p.flags.take(flag)) }

// service returns the program of a unit that runs.
func (h *host) service(c *component) *program {
	service := h.Services[c.unit]
	proxy := map[string]string{}
	for name, value := range service.Env {
		if strings.HasSuffix(strings.ToLower(name), "_proxy") && !strings.HasPrefix(name, etcdPrefix) {
			proxy[name] = value
		}
	}
	h.carryEnvironment(c, proxy)
	for _, dropIn := range service.DropIns {
		h.note("%s is left alone and stays in effect; a new host gets it only from settings.files", dropIn)
	}
	return &program{component: c, flags: parseFlags(service.Args[1:])}
}

var imageTag = regexp.MustCompile(`:v(\d+\.\d+\.\d+)(@.*)?$`)

// staticPod returns the program of one of kubeadm's manifests, or nil if that cannot be understood.
func (h *host) staticPod(c *component) *program {
	file, pod := manifestOf(c.unit), new(corev1.Pod)
	manifest, found := h.file(file)
	if !found {
		h.refuse("it has no %s, which each of kubeadm's control-plane hosts has; put it back", file)
		return nil
	}
	if err := yaml.Unmarshal(manifest.Content, pod); err != nil {
		h.refuse("%s is not a Pod (%v); correct it", file, err)
		return nil
	}
	if len(pod.Spec.Containers) != 1 || len(pod.Spec.InitContainers)+len(pod.Spec.HostAliases) > 0 {
		h.refuse("%s has further containers or hostAliases, which a unit cannot have; "+
			"move those to a static pod of their own, or to /etc/hosts", file)
		return nil
	}
	container := pod.Spec.Containers[0]
	command := slices.Concat(container.Command, container.Args)
	if len(command) == 0 || path.Base(command[0]) != c.unit {
		h.refuse("%s does not run %s directly; take the wrapper out of its command", file, c.unit)
		return nil
	}
	if tag := imageTag.FindStringSubmatch(container.Image); tag != nil {
		h.versions[c.unit] = tag[1]
	} else if c != etcd {
		h.refuse("the image %s is not tagged as a release of Kubernetes, such as v1.34.3; run one that is",
			container.Image)
	}
	h.carryEnvironment(c, h.environmentOf(file, container))
	return &program{component: c, flags: parseFlags(command[1:]), mounts: h.mountsOf(file, pod)}
}

func (h *host) environmentOf(file string, container corev1.Container) map[string]string {
	env, isIndirect := map[string]string{}, len(container.EnvFrom) > 0
	for _, variable := range container.Env {
		env[variable.Name] = variable.Value
		isIndirect = isIndirect || variable.ValueFrom != nil
	}
	if isIndirect {
		h.refuse("%s has valueFrom or envFrom, which a unit cannot have; write the values out", file)
	}
	return env
}

func (h *host) mountsOf(file string, pod *corev1.Pod) map[string]string {
	mounts := map[string]string{}
	for _, mount := range pod.Spec.Containers[0].VolumeMounts {
		i := slices.IndexFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
		if i < 0 || pod.Spec.Volumes[i].HostPath == nil {
			h.refuse("the volume %s in %s is no hostPath, which a unit cannot have; make it one", mount.Name, file)
			continue
		}
		mounts[path.Clean(mount.MountPath)] = path.Join(pod.Spec.Volumes[i].HostPath.Path, mount.SubPath)
	}
	return mounts
}

// readStaticPods carries those that are the user's own, such as kube-vip or kubespray's proxy for the API.
func (h *host) readStaticPods() {
	kubeadms := []string{apiServer.unit, controllerManager.unit, scheduler.unit, etcd.unit}
	for _, file := range h.filesUnder(layout.StaticPodDir) {
		isKubeadms := slices.ContainsFunc(kubeadms, func(unit string) bool { return file == manifestOf(unit) })
		isIgnored := strings.HasPrefix(path.Base(file), ".") || path.Dir(file) != layout.StaticPodDir
		pod := new(corev1.Pod)
		if isKubeadms || isIgnored || yaml.Unmarshal(h.Files[file].Content, pod) != nil || pod.Kind != "Pod" {
			continue
		}
		if slices.Contains(kubeadms, pod.Name) {
			h.refuse("%s would start %s once kubeadm's manifest is gone; move it out of that folder", file, pod.Name)
			continue
		}
		h.carryFile(file, file, nil)
		h.note("the static pod %s runs on as it is, from settings.files", pod.Name)
		h.carryProxyConfiguration(pod.Name)
	}
}

// carryProxyConfiguration carries the file without which kubespray's proxy would not start on a new worker.
func (h *host) carryProxyConfiguration(pod string) {
	config := map[string]string{"nginx-proxy": "/etc/nginx/nginx.conf", "haproxy": "/etc/haproxy/haproxy.cfg"}[pod]
	if _, found := h.file(config); found {
		h.carryFile(config, config, nil)
		h.note("%s lists the API servers; edit it under settings.files when they change", config)
	}
}
