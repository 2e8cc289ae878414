package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/ports"
	"slipway/internal/provider"
	"slipway/internal/release"
	"slipway/internal/wait"
	"slipway/internal/world"
)

// Etcd is what can be asked of etcd.
type Etcd interface {
	// Members fails without a quorum.
	Members(ctx context.Context) ([]facts.EtcdMember, error)
	Status(ctx context.Context, host string) (facts.EtcdStatus, error)
}

const (
	// doubtLimit is how long etcd or the API may be silent, while their units run, before they count as down.
	doubtLimit = 20 * time.Second
	// healthLimit is the same for one member, or one API server.
	healthLimit = 5 * time.Second
)

// askCluster looks at etcd and the API. Without a record there are no keys to ask with.
func (l *look) askCluster(ctx context.Context) {
	if l.Record.Err() != nil {
		return
	}
	if l.stored == nil || l.stored.Loading() {
		l.Etcd, l.API = world.Known[[]facts.EtcdMember](nil), world.Known(facts.API{})
		l.Pods = world.Known[[]*corev1.Pod](nil)
		return
	}
	if neverServed := !l.stored.Etcd.Formed() && l.stored.Restore == nil; neverServed {
		l.Pods = world.Known[[]*corev1.Pod](nil)
	}
	ends := l.Endpoints(l.stored)
	etcd, api, err := l.Site.ReadClients(ends)
	if err != nil {
		l.Etcd, l.API = world.Unknown[[]facts.EtcdMember](err), world.Unknown[facts.API](err)
		return
	}
	// A plan restarts what is down all at once, so one missed answer must not pass for an outage.
	began := time.Now()
	for {
		l.judge(ctx, ends, etcd, api)
		outOfTime := !l.Patient || time.Since(began) > doubtLimit
		if outOfTime || !l.mayYetAnswer(ends) || wait.Sleep(ctx, time.Second/4) != nil {
			break
		}
	}
	if l.scope.EtcdStatus {
		Each(ends.Etcd, func(m *world.Machine) { m.EtcdStatus = world.Observed(etcd.Status(ctx, m.Name)) })
	}
	if state, err := l.API.Get(); err == nil && state.Serving {
		l.readAPI(ctx, api)
	}
}

// judge asks etcd and the API once, and each of their servers' own health checks as a second opinion.
func (l *look) judge(ctx context.Context, ends world.Endpoints, etcd Etcd, api API) {
	var members []facts.EtcdMember
	var noQuorum, notReady error
	var group sync.WaitGroup
	group.Go(func() { members, noQuorum = etcd.Members(ctx) })
	group.Go(func() { notReady = api.Ready(ctx) })
	var etcdHealth, apiHealth health
	group.Go(func() { etcdHealth = l.probe(ctx, ends.Etcd, release.Etcd, ports.EtcdHealthURL()) })
	group.Go(func() {
		apiHealth = l.probe(ctx, ends.API, release.KubeAPIServer, ports.APIHealthURL(l.stored.APIPort))
	})
	group.Wait()
	if noQuorum != nil {
		etcdHealth.checkCertificates(l.World, layout.PKIDir+"/etcd/server.crt")
	}
	if notReady != nil {
		apiHealth.checkCertificates(l.World, layout.PKIDir+"/apiserver.crt")
	}
	for _, m := range slices.Concat(ends.Etcd, ends.API) {
		m.UnhealthyEtcd, m.UnhealthyAPI = etcdHealth.failed[m.Name], apiHealth.failed[m.Name]
	}

	l.Etcd = world.Known(members)
	if noQuorum != nil {
		l.Etcd = world.Observed[[]facts.EtcdMember](nil, l.whyEtcdMayServe(etcdHealth, noQuorum))
	}
	members, unknown := l.Etcd.Get()
	switch {
	case unknown == nil && members == nil:
		// An API server calls itself ready for a moment after etcd has lost its quorum, and then answers nothing.
		l.API = world.Known(facts.API{})
	case notReady == nil:
		l.API = world.Known(facts.API{Serving: true})
	default:
		l.API = world.Observed(facts.API{}, cmp.Or(apiHealth.contradicts(notReady), apiHealth.unaskable.Join()))
	}
}

// whyEtcdMayServe returns nil if etcd is known to have no quorum. Any member that was asked would have told of one,
// so there can be one only among those that could not be asked.
func (l *look) whyEtcdMayServe(checks health, noQuorum error) error {
	if err := checks.contradicts(noQuorum); err != nil {
		return err
	}
	unaskable := world.Causes{}
	for name := range l.stored.Etcd.Members {
		m := l.Find(name)
		switch {
		case m == nil || m.State != provider.Running || errors.Is(m.Facts.Err(), world.ErrForeignHost):
		case !m.Answers():
			unaskable[name] = m.Facts.Err()
		case checks.unaskable[name] != nil:
			unaskable[name] = checks.unaskable[name]
		}
	}
	if len(unaskable) > len(l.stored.Etcd.Members)/2 {
		return unaskable.Join()
	}
	return nil
}

// mayYetAnswer reports whether enough of etcd or of the API runs for another try to be worth it.
func (l *look) mayYetAnswer(ends world.Endpoints) bool {
	running := func(machines []*world.Machine, unit string) (n int) {
		for _, m := range machines {
			if state := m.Unit(unit); state.Active && state.Applied != "" && m.NoTunnel == nil {
				n++
			}
		}
		return n
	}
	if members, _ := l.Etcd.Get(); members == nil {
		return running(ends.Etcd, release.Etcd) > len(l.stored.Etcd.Members)/2
	}
	state, _ := l.API.Get()
	return !state.Serving && running(ends.API, release.KubeAPIServer) > 0
}

// health is what the checks of one unit said on the hosts that have it.
type health struct {
	unit    string
	healthy []string
	// failed has all that did not pass, and unaskable those of them that run behind a tunnel which does not work.
	failed, unaskable world.Causes
}

// checkCertificates counts a server as failed if its certificate is damaged, or has expired by its host's clock.
// Its health check does not show that, and only a restart with a new one mends it.
func (h *health) checkCertificates(w *world.World, path string) {
	h.healthy = slices.DeleteFunc(h.healthy, func(name string) bool {
		reported, _ := w.Find(name).Facts.Get()
		chain := pki.Certificates(reported.Files[path].Content)
		if len(chain) == 0 || chain[0].NotAfter.Before(reported.Time) {
			h.failed[name] = fmt.Errorf("%w: %s has expired or is damaged", world.ErrBadCertificate, path)
		}
		return h.failed[name] != nil
	})
}

// contradicts returns an error if a server passes its own check although our request has failed.
func (h *health) contradicts(failure error) error {
	if len(h.healthy) == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s is healthy, and yet a request fails (%w): check this machine's clock, and try again",
		slices.Min(h.healthy), h.unit, failure)
}

func (l *look) probe(ctx context.Context, machines []*world.Machine, unit, url string) health {
	result := health{unit: unit, failed: world.Causes{}, unaskable: world.Causes{}}
	var mu sync.Mutex
	Each(machines, func(m *world.Machine) {
		state := m.Unit(unit)
		if !state.Exists {
			return
		}
		reader := l.Site.Reader(m)
		check := func(ctx context.Context) error { return reader.Probe(ctx, url, http.StatusOK) }
		failure := check(ctx)
		var noTunnel error
		if failure != nil && state.Active {
			noTunnel = reader.CheckTunnel(ctx)
		}
		if failure != nil && state.Active && noTunnel == nil && l.Patient && unit == release.Etcd {
			failure = wait.For(ctx, healthLimit, check)
		}
		mu.Lock()
		defer mu.Unlock()
		if failure == nil {
			result.healthy = append(result.healthy, m.Name)
			return
		}
		result.failed[m.Name] = failure
		if noTunnel != nil {
			result.unaskable[m.Name] = noTunnel
		}
	})
	return result
}
