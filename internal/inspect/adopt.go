package inspect

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"slipway/internal/kubeadm"
	"slipway/internal/world"
)

// A Description is a cluster that kubeadm made, and the ways in to its hosts, by the names that it gives them.
type Description struct {
	*kubeadm.Cluster
	Logins kubeadm.Logins
}

// Describe reads the cluster of one control-plane host, and changes nothing. It logs in to each further host as it
// learns of it. The hosts in named keep their names, and all others get their Node's. open readies a spec's hosts.
func Describe(
	ctx context.Context, first string, logins kubeadm.Logins, named []string, open func(spec []byte) (*Cluster, error),
) (*Description, error) {
	logins.Hosts = maps.Clone(logins.Hosts)
	for {
		text, err := logins.Spec(first)
		if err != nil {
			return nil, err
		}
		c, err := open(text)
		if err != nil {
			return nil, err
		}
		survey, err := c.survey(ctx, first)
		if err != nil {
			return nil, err
		}
		isTried := func(address string) bool {
			return slices.ContainsFunc(slices.Collect(maps.Values(logins.Hosts)),
				func(login kubeadm.Login) bool { return login.Address == address })
		}
		unread := slices.DeleteFunc(kubeadm.Unread(*survey), isTried)
		if len(unread) == 0 {
			logins.SSH = c.Spec.SSH
			return describe(*survey, logins, named), nil
		}
		for _, address := range unread {
			logins.Hosts[address] = kubeadm.Login{Address: address}
		}
	}
}

func (c Cluster) survey(ctx context.Context, first string) (*kubeadm.Survey, error) {
	observer := c.Observer()
	observer.Adopt = true
	w, err := observer.World(ctx, world.Scope{HostsOnly: true})
	if err != nil {
		return nil, err
	}
	reported, err := w.Find(first).Facts.Get()
	if err != nil {
		return nil, err
	}
	if name, uid := reported.Cluster(); uid != "" {
		return nil, fmt.Errorf("%s belongs to Slipway's cluster %s already: use that cluster's spec", first, name)
	}
	survey, err := w.Kubeadm.Get()
	if err != nil {
		return nil, err
	}
	isFirstControlPlane := func(h kubeadm.Host) bool { return h.Name == first && h.RunsAPIServer() }
	if survey.Unseen[first] == nil && !slices.ContainsFunc(survey.Hosts, isFirstControlPlane) {
		return nil, fmt.Errorf("%s has no API server in /etc/kubernetes/manifests: "+
			"name a control-plane host of a cluster that kubeadm or kubespray made", first)
	}
	return survey, survey.Unseen[first]
}

func describe(survey kubeadm.Survey, tried kubeadm.Logins, named []string) *Description {
	logins := kubeadm.Logins{Cluster: tried.Cluster, SSH: tried.SSH, Hosts: map[string]kubeadm.Login{}}
	var hosts []kubeadm.Host
	for _, h := range survey.Hosts {
		// One machine may have been reached at two addresses.
		isSame := func(other kubeadm.Host) bool {
			return other.Facts.MachineID == h.Facts.MachineID && other.NodeName() == h.NodeName()
		}
		if slices.ContainsFunc(hosts, isSame) {
			continue
		}
		login := tried.Hosts[h.Name]
		if !slices.Contains(named, h.Name) {
			h.Name = h.NodeName()
		}
		hosts, logins.Hosts[h.Name] = append(hosts, h), login
	}
	survey.Hosts = hosts
	return &Description{kubeadm.Read(survey), logins}
}
