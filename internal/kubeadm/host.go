package kubeadm

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/facts"
	"slipway/internal/layout"
)

// host is one machine as far as it can be read alone.
type host struct {
	Host
	// These are nil for what does not run here.
	api         *apiServerInfo
	controllers *controllersInfo
	etcd        *etcdInfo
	kubelet     *kubeletInfo
	// versions has the image tag of each of Kubernetes's static pods.
	versions map[string]string
	// caKeys has the private key of each CA that is here, by its certificate.
	caKeys   map[string]string
	settings Settings
	// secretFiles has the content of the files in settings that no spec may show.
	secretFiles map[string]string

	// wanted are the paths that the reading has looked for.
	wanted           []string
	obstacles, notes []string
}

// Wanted returns the paths that reading a host takes. Files name further files, so the list may grow once it is read.
func Wanted(h Host) []string {
	return slices.Compact(slices.Sorted(slices.Values(append(readHost(h).wanted, h.Asked...))))
}

// NodeName returns the name that the host's kubelet goes by, or would.
func (h Host) NodeName() string {
	var override string
	if service := h.Services[kubelet.unit]; service != nil {
		override = parseFlags(service.Args[1:]).last("hostname-override")
	}
	return strings.ToLower(cmp.Or(override, h.Facts.Hostname))
}

// RunsAPIServer reports whether the host has kubeadm's manifest for one.
func (h Host) RunsAPIServer() bool { return h.has(manifestOf(apiServer.unit)) }

// RunsEtcd reports whether the host has a member, as a static pod or as a unit.
func (h Host) RunsEtcd() bool { return h.has(manifestOf(etcd.unit)) || h.Services[etcd.unit] != nil }

func (h Host) has(path string) bool {
	_, found := h.Files[path]
	return found
}

func readHost(surveyed Host) *host {
	h := &host{
		Host: surveyed, versions: map[string]string{}, caKeys: map[string]string{},
		settings: Settings{}, secretFiles: map[string]string{},
	}
	if name, uid := h.Facts.Cluster(); uid != "" {
		h.refuse("it belongs to Slipway's cluster %s already", name)
		return h
	}
	h.readStaticPods()
	h.readEtcd()
	if h.RunsAPIServer() {
		h.readAPIServer()
		h.readControllerManager()
		h.readScheduler()
	}
	if h.Services[kubelet.unit] != nil {
		h.readKubelet()
		h.readContainerd()
	} else if h.RunsAPIServer() {
		h.refuse("its kubelet does not run; start it")
	}
	return h
}

func (h *host) refuse(format string, args ...any) {
	h.obstacles = append(h.obstacles, fmt.Sprintf(format, args...))
}

func (h *host) note(format string, args ...any) {
	h.notes = append(h.notes, fmt.Sprintf(format, args...))
}

// file returns one on the host, if there is one.
func (h *host) file(path string) (facts.File, bool) {
	if strings.HasPrefix(path, "/") && !strings.HasSuffix(path, "/") {
		h.wanted = append(h.wanted, path)
	}
	f, found := h.Files[path]
	return f, found
}

// needed returns the content of a file without which the host cannot be understood.
func (h *host) needed(path, what string) []byte {
	f, found := h.file(path)
	if !found {
		h.refuse("%s is not in a file that Slipway can find (%s); it reads only what kubeadm lays out",
			what, cmp.Or(path, "no flag names one on the host"))
	}
	return f.Content
}

// filesUnder returns the paths of those in a folder, and in the folders there.
func (h *host) filesUnder(folder string) []string {
	h.wanted = append(h.wanted, folder+"/")
	isElsewhere := func(path string) bool { return !strings.HasPrefix(path, folder+"/") }
	return slices.DeleteFunc(sortedKeys(h.Files), isElsewhere)
}

func manifestOf(unit string) string { return layout.StaticPodDir + "/" + unit + ".yaml" }

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
