package host

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"slipway/internal/ports"
)

const (
	probeLimit  = 5 * time.Second
	lookUpLimit = 2 * time.Second
)

// A StatusError is a server's own word that it does not work.
type StatusError struct{ Reason string }

func (e *StatusError) Error() string { return e.Reason }

// CheckTunnel implements Reader.
func (h *SSH) CheckTunnel(ctx context.Context) error { return h.conn.CheckDial(ctx) }

// Probe implements Reader.
func (h *SSH) Probe(ctx context.Context, url string, status int) error {
	return h.ProbeSite(ctx, url, "", status)
}

// ProbeSite is Probe with a site's name in the Host header.
func (h *SSH) ProbeSite(ctx context.Context, url, site string, status int) error {
	client := &http.Client{Timeout: probeLimit, Transport: &http.Transport{
		DialContext: h.conn.Dial, DisableKeepAlives: true,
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
			return &StatusError{strings.TrimSuffix(strings.TrimSpace(failed), ": reason withheld")}
		}
	}
	return &StatusError{fmt.Sprintf("%s answers %s", url, response.Status)}
}

// LookUp implements Reader.
func (h *SSH) LookUp(ctx context.Context, server netip.Addr, name string) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, lookUpLimit)
	defer cancel()
	address := netip.AddrPortFrom(server, ports.DNS).String()
	resolver := net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return h.conn.Dial(ctx, "tcp", address)
	}}
	addresses, err := resolver.LookupNetIP(ctx, "ip4", name)
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		// Its own text would name this machine's name server, which was never asked.
		return netip.Addr{}, fmt.Errorf("DNS at %s does not answer: %s", address, failure.Err)
	}
	if err != nil {
		return netip.Addr{}, err
	}
	return addresses[0].Unmap(), nil
}
