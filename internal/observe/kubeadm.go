package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/facts"
	"slipway/internal/kubeadm"
	"slipway/internal/progress"
	"slipway/internal/world"
)

// maxReadings bounds a chain of files of which each names the next.
const maxReadings = 10

// surveyKubeadm reads what another installer has set up on the hosts, and asks that cluster with its own keys.
func (l *look) surveyKubeadm(ctx context.Context) {
	survey := &kubeadm.Survey{Unseen: map[string]error{}, EtcdVersions: map[string]string{}}
	_ = progress.Do(l.Progress, "cluster", "read what kubeadm has set up", func(progress.Task) error {
		var mu sync.Mutex
		Each(l.World.Machines, func(m *world.Machine) {
			h, err := l.readInstallation(ctx, m)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				survey.Unseen[m.Name] = err
			} else {
				survey.Hosts = append(survey.Hosts, h)
			}
		})
		slices.SortFunc(survey.Hosts, func(a, b kubeadm.Host) int { return cmp.Compare(a.Name, b.Name) })
		survey.Unasked = l.askKubeadms(ctx, survey)
		return nil
	})
	l.Kubeadm = world.Known(survey)
}

// readInstallation asks again for as long as the files so far name further ones.
func (l *look) readInstallation(ctx context.Context, m *world.Machine) (kubeadm.Host, error) {
	reported, err := m.Facts.Get()
	h := kubeadm.Host{Name: m.Name, Facts: reported, Installation: new(facts.Installation)}
	for range maxReadings {
		if err != nil {
			return h, err
		}
		wanted := kubeadm.Wanted(h)
		if h.Services != nil && len(wanted) == len(h.Asked) {
			return h, nil
		}
		h.Installation, err = l.Site.Reader(m).Installation(ctx, wanted)
	}
	return h, errors.New(m.Name + ": its configuration files name one another too deeply")
}

// askKubeadms goes by what runs on the hosts, since the spec's roles are yet to be checked against that.
func (l *look) askKubeadms(ctx context.Context, survey *kubeadm.Survey) error {
	access, err := kubeadm.Access(survey.Hosts)
	if err != nil {
		return err
	}
	ends := world.Endpoints{Record: access}
	for _, h := range survey.Hosts {
		if h.RunsEtcd() {
			ends.Etcd = append(ends.Etcd, l.Find(h.Name))
		}
		if h.RunsAPIServer() {
			ends.API = append(ends.API, l.Find(h.Name))
		}
	}
	etcd, api, err := l.Site.ReadClients(ends)
	if err != nil {
		return err
	}
	if err := api.Ready(ctx); err != nil {
		return err
	}
	if survey.Nodes, err = api.Nodes(ctx); err != nil {
		return err
	}
	if survey.SystemPods, err = api.Pods(ctx, metav1.NamespaceSystem, ""); err != nil {
		return err
	}
	if survey.EtcdMembers, err = etcd.Members(ctx); err != nil {
		return err
	}
	for _, m := range ends.Etcd {
		status, err := etcd.Status(ctx, m.Name)
		if err != nil {
			return fmt.Errorf("etcd on %s: %w", m.Name, err)
		}
		survey.EtcdVersions[m.Name] = status.Version
	}
	return nil
}
