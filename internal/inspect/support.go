package inspect

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"sync"
	"time"

	"slipway/internal/layout"
	"slipway/internal/observe"
	"slipway/internal/progress"
	"slipway/internal/record"
	"slipway/internal/remote"
	"slipway/internal/render"
	"slipway/internal/world"
)

// SupportBundle writes a gzipped tar of what a cluster can tell of itself, however unwell it is.
// version is Slipway's.
func (c Cluster) SupportBundle(ctx context.Context, w io.Writer, version string) error {
	seen, err := c.Observer().World(ctx, world.Scope{HostsOnly: true})
	if err != nil {
		return err
	}
	stored, _ := seen.Record.Get() // The status says why there is none.
	packed := gzip.NewWriter(w)
	archive, redact := tar.NewWriter(packed), c.redactor(stored)
	var mu sync.Mutex
	var errs []error
	add := func(name string, content []byte, trouble error) {
		if trouble != nil {
			content = fmt.Appendf(content, "\n(failed: %v)\n", trouble)
		}
		text := redact(string(content))
		mu.Lock()
		defer mu.Unlock()
		header := &tar.Header{Name: path.Join(c.Spec.Name, name), Mode: 0o600, Size: int64(len(text))}
		header.ModTime = time.Now()
		errs = append(errs, archive.WriteHeader(header))
		_, err := io.WriteString(archive, text)
		errs = append(errs, err)
	}
	addJSON := func(name string, value any, trouble error) {
		text, err := json.MarshalIndent(value, "", "  ")
		add(name, text, errors.Join(trouble, err))
	}
	add("version", fmt.Appendln(nil, version), nil)
	text, err := c.Spec.YAML()
	add("cluster.yaml", text, err)
	status, err := c.Status(ctx, false)
	addJSON("status.json", status, err)
	if stored != nil {
		public := stored.Clone()
		public.Keys = record.Keys{}
		addJSON("record.json", public, nil)
	}
	observe.Each(seen.Machines, func(m *world.Machine) {
		dir := "hosts/" + m.Name + "/"
		reported, err := m.Facts.Get()
		if err != nil {
			add(dir+"error", nil, err)
			return
		}
		_ = progress.Do(c.Progress, m.Name, "collect journals", func(progress.Task) error {
			public := *reported
			public.Record, public.Files, public.Written = nil, nil, nil
			addJSON(dir+"facts.json", public, nil)
			out, err := c.Conn(m).Run(ctx, systemReport, nil)
			add(dir+"system.txt", out, err)
			for _, name := range slices.Sorted(maps.Keys(reported.Files)) {
				if unit := path.Base(name); path.Dir(name) == layout.UnitDir {
					add(dir+"units/"+unit, reported.Files[name].Content, nil)
					journal := "journalctl --no-pager -o short-iso -n 5000 -u " + remote.Quote(unit)
					out, err := c.Conn(m).Run(ctx, journal, nil)
					add(dir+"journals/"+unit+".log", out, err)
				}
			}
			return ctx.Err()
		})
	})
	return errors.Join(append(errs, context.Cause(ctx), archive.Close(), packed.Close())...)
}

const systemReport = `for command in 'uname -a' uptime 'df -h' 'free -m' 'ip address' 'ip route' 'systemctl --failed --no-pager' 'journalctl --no-pager -k -n 300'; do
	echo "# $command"; $command 2>&1
done; true`

// What is secret by its form: private keys, tokens, and whatever follows a telling name or stands in a URL.
var (
	secretText  = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*PRIVATE KEY-----|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+|AGE-SECRET-KEY-\w+`)
	secretValue = regexp.MustCompile(`(?i)(://[^/\s:@]+:)[^/\s@]+(@)|((?:password|passwd|secret|token)\\?"?(?:=|: )\\?["']?|(?:bearer|authorization: basic) )[^\s"'\\{]+()`)
)

// redactor also removes each secret that Slipway knows, in the forms that it takes on a host.
func (c Cluster) redactor(r *record.Record) func(string) string {
	var known []string
	if r != nil {
		known = append(known, render.Passwords(r.Keys)...)
		for _, key := range r.Keys.Encryption {
			known = append(known, string(key.Secret))
		}
	}
	replacer := c.Secrets.Redactor(known...)
	return func(text string) string {
		return secretValue.ReplaceAllString(secretText.ReplaceAllString(replacer.Replace(text), "(secret)"), "$1$3(secret)$2")
	}
}
