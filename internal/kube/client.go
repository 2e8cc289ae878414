// Package kube works with a cluster's API, through tunnels to its control-plane hosts.
package kube

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/remote"
	"slipway/internal/wait"
)

const (
	callLimit = 20 * time.Second
	// retryLimit outlasts the restart of an API server.
	retryLimit = 90 * time.Second
)

// A Client talks to one API server at a time, and moves to the next when that one fails.
type Client struct {
	servers []*server
	current atomic.Int64
	// resources caches what each API group and version serves.
	resources sync.Map
}

type server struct {
	*dynamic.DynamicClient
	rest rest.Interface
}

// New returns a client for the API servers on these hosts. It opens nothing yet.
func New(config *tls.Config, port int, hosts []*remote.Host) (*Client, error) {
	c := new(Client)
	for _, host := range hosts {
		transport := &http.Transport{
			TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true, MaxConnsPerHost: 4,
			DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
				return host.Dial(ctx, "tcp", "127.0.0.1:"+strconv.Itoa(port))
			},
		}
		client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(&rest.Config{
			Host: "https://localhost", Transport: transport, QPS: -1, UserAgent: "slipway", WarningHandler: rest.NoWarnings{},
		}))
		if err != nil {
			return nil, err
		}
		c.servers = append(c.servers, &server{dynamic.New(client), client})
	}
	if len(c.servers) == 0 {
		return nil, errors.New("no control-plane host answers")
	}
	return c, nil
}

// once makes one attempt. A failure that is not the API's own answer moves the client on.
func (c *Client) once(ctx context.Context, do func(context.Context, *server) error) error {
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	at := c.current.Load()
	err := do(ctx, c.servers[at%int64(len(c.servers))])
	if transient(err) {
		c.current.CompareAndSwap(at, at+1)
	}
	return err
}

// call repeats a request while its failure can heal.
func (c *Client) call(ctx context.Context, do func(context.Context, *server) error) error {
	return wait.For(ctx, retryLimit, func(ctx context.Context) error {
		err := c.once(ctx, do)
		if transient(err) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
			return err
		}
		return wait.Final(err)
	})
}

func transient(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err) && !budgetRefusal(err)
	}
	return err != nil
}

// Ready returns nil if any API server is ready, and makes the client use that one.
func (c *Client) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	answers := make(chan error, len(c.servers))
	var chosen sync.Once
	for i, s := range c.servers {
		go func() {
			err := s.rest.Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
			if err == nil {
				chosen.Do(func() { c.current.Store(int64(i)) })
			}
			answers <- err
		}()
	}
	var err error
	for range c.servers {
		if err = <-answers; err == nil {
			return nil
		}
	}
	return fmt.Errorf("no API server is ready: %w", err)
}
