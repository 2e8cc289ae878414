package site

import (
	"fmt"
	"io"
	"log/slog"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/spec"
)

// newLog returns a log that leaves the spec's secrets out, since a program's error message may repeat one.
func newLog(secrets spec.Secrets, w io.Writer) *slog.Logger {
	known := secrets.All()
	// Of two secrets that begin alike, the longer must be tried first.
	slices.SortFunc(known, func(a, b string) int { return len(b) - len(a) })
	var pairs []string
	for _, secret := range known {
		inURL := strings.TrimPrefix(url.UserPassword("", secret).String(), ":")
		pairs = append(pairs, secret, "(secret)", inURL, "(secret)")
	}
	replacer := strings.NewReplacer(pairs...)
	redact := func(_ []string, field slog.Attr) slog.Attr {
		if field.Key == "error" || field.Key == "text" {
			return slog.String(field.Key, replacer.Replace(fmt.Sprint(field.Value.Any())))
		}
		return field
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: redact}))
}
