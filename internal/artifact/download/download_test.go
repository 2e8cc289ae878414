package download

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"slipway/internal/progress"
)

// cutWriter drops the connection after some bytes of the body.
type cutWriter struct {
	http.ResponseWriter
	after  int
	linger func()
}

func (w cutWriter) Write(p []byte) (int, error) {
	if len(p) <= w.after {
		return w.ResponseWriter.Write(p)
	}
	_, _ = w.ResponseWriter.Write(p[:w.after])
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.linger()
	panic(http.ErrAbortHandler)
}

func TestFile(t *testing.T) {
	whole := make([]byte, 10000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(whole)
	serve := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(whole))
	}
	cut := func(w http.ResponseWriter, r *http.Request) { serve(cutWriter{w, 1000, func() {}}, r) }
	noRanges := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { r.Header.Del("Range"); next(w, r) }
	}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for title, c := range map[string]struct {
		left     []byte
		handler  http.HandlerFunc
		requests int32
		err      string
	}{
		"cut again and again": {nil, cut, 10, ""},
		"stalls": {nil, func(w http.ResponseWriter, r *http.Request) {
			serve(cutWriter{w, 6000, func() { <-r.Context().Done() }}, r)
		}, 2, ""},
		"whole file left":     {whole, serve, 1, ""},
		"wrong bytes left":    {[]byte("junk"), serve, 2, ""},
		"too many bytes left": {bytes.Repeat(whole, 2), serve, 2, ""},
		"no ranges":           {whole[:500], noRanges(serve), 1, ""},
		"no ranges, and cut":  {nil, noRanges(cut), 5, "unexpected EOF"},
		"not found":           {nil, status(http.StatusNotFound), 1, "404"},
		"unavailable":         {nil, status(http.StatusServiceUnavailable), 4, "503"},
		"too large": {nil, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(maxSize+1))
			_, _ = w.Write(whole)
		}, 1, "limit of 2048 MiB"},
	} {
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				c.handler(w, r)
			}))
			defer server.Close()
			path := filepath.Join(t.TempDir(), "file")
			if err := os.WriteFile(path, c.left, 0o644); err != nil {
				t.Fatal(err)
			}
			client := Client{HTTP: server.Client(), Stall: 2 * time.Second, Pause: time.Millisecond}
			err := client.File(t.Context(), server.URL, fmt.Sprintf("%x", sha256.Sum256(whole)), path, progress.Discard{})
			got, _ := os.ReadFile(path)
			if c.err == "" && (err != nil || !bytes.Equal(got, whole)) || c.err != "" && (err == nil || !strings.Contains(err.Error(), c.err)) {
				t.Errorf("got %d bytes and error %v, want error %q", len(got), err, c.err)
			}
			if requests.Load() != c.requests {
				t.Errorf("made %d requests, want %d", requests.Load(), c.requests)
			}
		})
	}
}

func TestFindSumAmongAnyLines(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	digest := func() string { return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, random.Uint64()))) }
	for range 500 {
		want := digest()
		lines := []string{
			pick(want, strings.ToUpper(want)) + pick("  ", " *", "\t", "  ./") + "runc.arm64",
			digest() + "  runc.arm64.asc", digest() + "  old-runc.arm64", digest(),
			"-----BEGIN PGP SIGNED MESSAGE-----", "Hash: SHA256", "",
		}
		random.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		text := pick("", "\ufeff") + strings.Join(lines, pick("\n", "\r\n")) + "\n"
		if got, err := findSum(text, "runc.arm64"); got != want {
			t.Fatalf("got %s, %v from %q", got, err, text)
		}
		if got, err := findSum(text, "runc.amd64"); err == nil {
			t.Fatalf("got %s for a file that is not in %q", got, text)
		}
		if got, err := findSum(text+digest()+"  runc.arm64", "runc.arm64"); err == nil {
			t.Fatalf("got %s from lines that disagree", got)
		}
	}
}
