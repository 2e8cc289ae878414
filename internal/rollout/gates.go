package rollout

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"slipway/internal/facts"
	"slipway/internal/plan"
	"slipway/internal/progress"
	"slipway/internal/remote"
	"slipway/internal/topology"
	"slipway/internal/wait"
)

// crashLimit is how often a unit may exit before waiting for it is hopeless.
const crashLimit = 2

// await polls a check, and shows why it does not hold yet.
func await(ctx context.Context, limit time.Duration, task progress.Task, check func(context.Context) error) error {
	return wait.For(ctx, limit, func(ctx context.Context) error {
		err := check(ctx)
		if err != nil {
			task.Update(err.Error())
		}
		return err
	})
}

type unitError struct {
	unit string
	err  error
}

func (e *unitError) Error() string { return e.unit + " is not healthy: " + e.err.Error() }
func (e *unitError) Unwrap() error { return e.err }

func (r *Rollout) awaitUnits(ctx context.Context, h *topology.Host, units []plan.UnitStep, task progress.Task) error {
	host := r.Hosts[h.Name]
	for _, u := range units {
		if u.Health == "" {
			continue
		}
		crashed := crashWatch(host, u)
		err := wait.For(ctx, r.GateLimit, func(ctx context.Context) error {
			err := Probe(ctx, host, u.Health)
			if err == nil && u.ReadiesNode {
				err = r.nodeReady(ctx, h)
			}
			if err == nil {
				return nil
			}
			task.Update(u.Name + ": " + err.Error())
			if err := crashed(ctx); err != nil {
				return wait.Final(err)
			}
			return err
		})
		if err != nil {
			return &unitError{u.Name, err}
		}
	}
	return nil
}

// crashWatch returns a check that fails once systemd has had to start the unit again and again,
// or the host has gone. It asks at most once in two seconds.
func crashWatch(host *remote.Host, u plan.UnitStep) func(context.Context) error {
	asked, first := time.Now(), -1
	return func(ctx context.Context) error {
		if time.Since(asked) < 2*time.Second {
			return nil
		}
		out, err := host.Run(ctx, "systemctl show --value -p NRestarts "+remote.Quote(u.Name), nil)
		asked = time.Now()
		if _, gone := errors.AsType[*remote.UnreachableError](err); gone {
			return err
		}
		restarts, _ := strconv.Atoi(strings.TrimSpace(string(out)))
		if first < 0 {
			first = restarts
		}
		if restarts-first >= crashLimit {
			return errors.New("it keeps exiting")
		}
		return nil
	}
}

// Probe fetches a health URL on a host's loopback.
func Probe(ctx context.Context, host *remote.Host, url string) error {
	return Expect(ctx, host, url, "", http.StatusOK)
}

// Expect fetches a URL from a host, for a site's name if one is given, and demands a status.
func Expect(ctx context.Context, host *remote.Host, url, site string, status int) error {
	client := &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{
		DialContext: host.Dial, DisableKeepAlives: true,
		// SSH has proved the host, and nothing secret is sent.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Host = site
	response, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == status {
		return nil
	}
	// Kubernetes and etcd list their checks, and mark the failed ones.
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	for line := range strings.Lines(string(body)) {
		if failed, ok := strings.CutPrefix(line, "[-]"); ok {
			return errors.New(strings.TrimSuffix(strings.TrimSpace(failed), ": reason withheld"))
		}
	}
	return fmt.Errorf("%s answers %s", url, response.Status)
}

func (r *Rollout) nodeReady(ctx context.Context, h *topology.Host) error {
	node, err := r.Kube.Node(ctx, h.Node)
	if err != nil {
		return err
	}
	if ready, why := facts.NodeReady(node); !ready {
		return fmt.Errorf("the node is not Ready: %s", why)
	}
	return nil
}

func (r *Rollout) awaitNode(ctx context.Context, h *topology.Host, task progress.Task) error {
	err := await(ctx, r.GateLimit, task, func(ctx context.Context) error { return r.nodeReady(ctx, h) })
	if err != nil && ctx.Err() == nil {
		return r.withJournal(ctx, h, &unitError{"kubelet", err}, nil)
	}
	return err
}

func (r *Rollout) awaitAPI(ctx context.Context, task progress.Task) error {
	err := await(ctx, r.GateLimit, task, r.Kube.Ready)
	if err != nil {
		return fmt.Errorf("%w; see `slipway exec --role control-plane -- journalctl -u kube-apiserver -u etcd -n 30`", err)
	}
	return nil
}

// awaitDNS asks as a pod would, at the Service's address, which takes kube-proxy and the pod network too.
func (r *Rollout) awaitDNS(ctx context.Context, h *topology.Host, task progress.Task) error {
	err := await(ctx, r.GateLimit, task, func(ctx context.Context) error { return LookUpAPI(ctx, r.Hosts[h.Name], r.Topology) })
	if err != nil {
		return fmt.Errorf("%w; see `kubectl -n kube-system get pods -o wide`, and check that UDP port 8472 is open between the nodes", err)
	}
	return nil
}

// LookUpAPI resolves the kubernetes Service through the cluster's DNS, from a node.
func LookUpAPI(ctx context.Context, host *remote.Host, t *topology.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	server := net.JoinHostPort(t.DNSServiceIP().String(), "53")
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return host.Dial(ctx, "tcp", server)
	}}
	name := "kubernetes.default.svc." + t.Spec.Kubernetes.DNSDomain + "."
	addresses, err := resolver.LookupNetIP(ctx, "ip4", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		// Its own text would name this machine's name server, which was never asked.
		return fmt.Errorf("DNS at %s does not answer: %s", server, failure.Err)
	}
	if err == nil && addresses[0].Unmap() != t.APIServiceIP() {
		return fmt.Errorf("DNS at %s says that %s is %s", server, name, addresses[0])
	}
	return err
}
