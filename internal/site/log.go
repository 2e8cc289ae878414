package site

import (
	"fmt"
	"io"
	"log/slog"

	"slipway/internal/spec"
)

// newLog returns a log that leaves the spec's secrets out, since a program's error message may repeat one.
func newLog(secrets spec.Secrets, w io.Writer) *slog.Logger {
	replacer := secrets.Redactor()
	redact := func(_ []string, field slog.Attr) slog.Attr {
		if field.Key == "error" || field.Key == "text" {
			return slog.String(field.Key, replacer.Replace(fmt.Sprint(field.Value.Any())))
		}
		return field
	}
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{ReplaceAttr: redact}))
}
