// Package download fetches files over HTTP: checked, resumed where they were cut, and through
// the proxy that the environment names.
package download

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"golang.org/x/net/http/httpproxy"

	"slipway/internal/progress"
)

// maxSize is several times the largest file of any release.
const maxSize = 2 << 30

// A Client downloads files.
type Client struct {
	HTTP *http.Client
	// Stall is how long a transfer may be silent before it is tried again.
	Stall time.Duration
	// Pause is the wait after the first try that gained nothing. It doubles with each further one.
	Pause time.Duration
}

// New returns a Client that honours HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
func New() Client {
	const stall = 30 * time.Second
	proxy := httpproxy.FromEnvironment().ProxyFunc()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	transport.ResponseHeaderTimeout = stall
	// Checksums and ranges are of the bytes as they are stored.
	transport.DisableCompression = true
	return Client{HTTP: &http.Client{Transport: transport}, Stall: stall, Pause: 250 * time.Millisecond}
}

// File makes path hold the file at address, carrying on from whatever path holds already.
// A file that does not match the SHA-256 digest is removed.
func (c Client) File(ctx context.Context, address, digest, path string, task progress.Task) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	// Whoever reads the file next sees any write that failed late.
	defer func() { _ = file.Close() }()
	for {
		t := &transfer{file: file, task: task}
		if t.size, err = file.Seek(0, io.SeekEnd); err != nil {
			return err
		}
		inherited := t.size > 0
		t.best = t.size
		if err := c.retry(ctx, address, func() (bool, error) { return c.resume(ctx, address, t) }); err != nil {
			return err
		}
		sum := sha256.New()
		if _, err := io.Copy(sum, io.NewSectionReader(file, 0, t.size)); err != nil {
			return err
		}
		got := hex.EncodeToString(sum.Sum(nil))
		if got == digest {
			return nil
		}
		if !inherited {
			return errors.Join(fmt.Errorf("%s has SHA-256 %s, not the published %s", Redact(address), got, digest), os.Remove(path))
		}
		// The fault may lie in what an earlier run left.
		if err := file.Truncate(0); err != nil {
			return err
		}
	}
}

// UncheckedFile downloads a file afresh, for a caller that checks it by something other than its SHA-256.
func (c Client) UncheckedFile(ctx context.Context, address, path string, task progress.Task) error {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	t := &transfer{file: file, task: task}
	err = c.retry(ctx, address, func() (bool, error) { return c.resume(ctx, address, t) })
	return errors.Join(err, file.Close())
}

// A final error is one that trying again cannot heal.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// retry calls try until it succeeds, fails for good, or gains nothing four times running.
func (c Client) retry(ctx context.Context, address string, try func() (gained bool, err error)) error {
	for idle := 0; ; {
		gained, err := try()
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%s: %w", Redact(address), ctx.Err())
		case gained:
			idle = 0
			continue
		case idle == 3 || errors.As(err, new(final)):
			return fmt.Errorf("%s: %w", Redact(address), err)
		}
		select {
		case <-ctx.Done():
		case <-time.After(c.Pause << idle):
		}
		idle++
	}
}

// resume asks once for the rest of a file.
func (c Client) resume(ctx context.Context, address string, t *transfer) (gained bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.Stall, func() { cancel(fmt.Errorf("nothing arrived for %s", c.Stall)) })
	defer watchdog.Stop()
	t.alive = func() { watchdog.Reset(c.Stall) }

	response, err := c.get(ctx, address, t.size)
	if err != nil {
		return false, err
	}
	defer func() { _ = response.Body.Close() }()
	switch response.StatusCode {
	case http.StatusRequestedRangeNotSatisfiable:
		return false, nil // There is no more; the digest decides.
	case http.StatusOK: // The server ignores ranges.
		if err := t.file.Truncate(0); err != nil {
			return false, final{err}
		}
		t.size = 0
	}
	t.total = 0
	if response.ContentLength >= 0 {
		t.total = t.size + response.ContentLength
	}
	_, err = io.Copy(t, response.Body)
	gained = t.size > t.best && !errors.As(err, new(final))
	t.best = max(t.best, t.size)
	return gained, err
}

// get asks for a file from an offset on.
func (c Client) get(ctx context.Context, address string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil || (request.URL.Scheme != "http" && request.URL.Scheme != "https") {
		return nil, final{errors.New("not an http:// or https:// URL")}
	}
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	response, err := c.HTTP.Do(request)
	if err != nil {
		// Drop the URL that it quotes: after a redirect, that may hold a token.
		err = errors.Unwrap(err)
		if errors.As(err, new(*tls.CertificateVerificationError)) {
			return nil, final{err}
		}
		return nil, err
	}
	code := response.StatusCode
	if code == http.StatusOK || offset > 0 && (code == http.StatusPartialContent || code == http.StatusRequestedRangeNotSatisfiable) {
		return response, nil
	}
	_ = response.Body.Close()
	err = fmt.Errorf("the server answered %s", response.Status)
	if code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout {
		return nil, err
	}
	return nil, final{err}
}

// A transfer appends to a file and reports how far it is.
type transfer struct {
	file *os.File
	task progress.Task
	// best is the furthest that any try came; total is 0 when unknown.
	size, best, total int64
	alive             func()
}

func (t *transfer) Write(p []byte) (int, error) {
	t.alive()
	if max(t.size, t.total) > maxSize {
		return 0, final{fmt.Errorf("larger than the limit of %d MiB", maxSize>>20)}
	}
	n, err := t.file.Write(p)
	before := t.size
	t.size += int64(n)
	if err != nil {
		return n, final{err}
	}
	if t.size>>20 != before>>20 {
		if t.total > 0 {
			t.task.Update(fmt.Sprintf("%d of %d MiB", t.size>>20, t.total>>20))
		} else {
			t.task.Update(fmt.Sprintf("%d MiB", t.size>>20))
		}
	}
	return n, nil
}

// Redact drops the user and password from a URL or an image's name, even a malformed one.
func Redact(address string) string {
	at := strings.LastIndex(address, "@")
	if at < 0 {
		return address
	}
	if scheme, _, ok := strings.Cut(address[:at], "://"); ok {
		return scheme + "://" + address[at+1:]
	}
	return address[at+1:]
}
