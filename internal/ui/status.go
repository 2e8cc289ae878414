package ui

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"slipway/internal/inspect"
	"slipway/internal/remote"
	"slipway/internal/site"
)

// Status prints how a cluster is doing, with its problems last.
func Status(w io.Writer, s *inspect.Status) error {
	hosts := [][]string{{"HOST", "ROLES", "ADDRESS", "STATUS", "VERSION"}}
	for _, h := range s.Hosts {
		hosts = append(hosts, []string{h.Name, Join(h.Roles), h.Address, either(h.Ready, "Ready", "unwell"), cmp.Or(h.Version, "-")})
	}
	members := [][]string{{"ETCD MEMBER", "ID", "STATUS"}}
	for _, m := range s.Etcd {
		members = append(members, []string{m.Name, m.ID, either(m.Learner, "learner", either(m.Healthy, "healthy", "unwell"))})
	}
	services := [][]string{{"SERVICE", "AVAILABLE"}}
	for _, service := range s.Services {
		services = append(services, []string{service.Name, fmt.Sprintf("%d/%d", service.Available, service.Wanted)})
	}
	versions := [][]string{{"COMPONENT", "VERSION"}}
	for _, name := range slices.Sorted(maps.Keys(s.Versions)) {
		if s.Versions[name] != s.Kubernetes {
			versions = append(versions, []string{name, s.Versions[name]})
		}
	}
	parts := []string{fmt.Sprintf("Cluster %s: Kubernetes %s at %s\n", s.Name, s.Kubernetes, s.Endpoint),
		Table(hosts), Table(members), Table(services), Table(versions)}
	if s.Registry != "" {
		parts = append(parts, "The registry is at "+s.Registry+".\n")
	}
	for _, proof := range s.Proved {
		parts = append(parts, "Tried: "+proof+".\n")
	}
	if c := s.Certificate; c != nil {
		parts = append(parts, fmt.Sprintf("The first certificate to expire is %s on %s, on %s.\n", c.Path, c.Host, c.Expires.Format(time.DateOnly)))
	}
	if s.LastBackup.IsZero() {
		parts = append(parts, "There has been no backup.\n")
	} else {
		parts = append(parts, fmt.Sprintf("The newest backup is %s old.\n", duration.HumanDuration(max(0, time.Since(s.LastBackup)))))
	}
	if len(s.Notes) > 0 {
		parts = append(parts, "Notes:\n  - "+strings.Join(s.Notes, "\n  - ")+"\n")
	}
	parts = append(parts, either(s.Healthy, "All is well.\n", "Problems:\n  - "+strings.Join(s.Problems, "\n  - ")+"\n"))
	_, err := io.WriteString(w, Printable(strings.Join(parts, "\n")))
	return err
}

// EtcdStatus prints each member's report, and then any problems.
func EtcdStatus(w io.Writer, s *inspect.EtcdStatus) error {
	mebibytes := func(size int64) string { return fmt.Sprintf("%d MiB", size>>20) }
	rows := [][]string{{"HOST", "ID", "STATUS", "VERSION", "SIZE", "IN USE", "QUOTA", "ALARMS"}}
	for _, m := range s.Members {
		row := []string{m.Host, m.ID, "unwell", "-", "-", "-", "-", "-"}
		if answers := m.Version != ""; answers {
			row = []string{
				m.Host, m.ID, either(m.Healthy, either(m.Leader, "leader", "follower"), "unwell"), m.Version,
				mebibytes(m.Size), mebibytes(m.InUse), mebibytes(m.Quota), cmp.Or(Join(m.Alarms), "none"),
			}
		}
		rows = append(rows, row)
	}
	text := Table(rows)
	if len(s.Problems) > 0 {
		text += "\nProblems:\n  - " + strings.Join(s.Problems, "\n  - ") + "\n"
	}
	_, err := io.WriteString(w, Printable(text))
	return err
}

// Result prints how an `up` ended, and how to use the cluster.
func Result(w io.Writer, r *site.Result) error {
	_, err := fmt.Fprintf(w, "\nCluster %s %s: Kubernetes %s, %s %s (%.1fs).\n\n  export KUBECONFIG=%s\n  %s get nodes\n",
		r.Name, either(r.Changed, "is up", "needed no change"), r.Kubernetes, plural(r.Nodes, "node"),
		either(r.Waiting, "waiting for a pod network", "Ready"), r.Took.Seconds(),
		remote.Quote(r.Kubeconfig), remote.Quote(cmp.Or(r.Kubectl, "kubectl")))
	if err == nil && r.Registry != "" {
		_, err = fmt.Fprintf(w, "\nPush images to %s. The login and CA are in Secret slipway-registry/registry-login.\n", r.Registry)
	}
	return err
}
