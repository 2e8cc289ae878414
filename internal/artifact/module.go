package artifact

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"golang.org/x/mod/sumdb/dirhash"

	"slipway/internal/artifact/download"
	"slipway/internal/artifact/store"
	"slipway/internal/progress"
)

// fromModule takes files out of a Go module. Proxies may pack a module differently, so its content is what is checked.
func (c *Cache) fromModule(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	w := wants[0]
	client := download.New()
	defer client.HTTP.CloseIdleConnections()
	address, local := c.mirrors.apply(w.Module.URL), filepath.Join(job.Scratch, "module.zip")
	if err := client.UncheckedFile(ctx, address, local, task); err != nil {
		return fmt.Errorf("%w: %s", err, advice)
	}
	sum, err := dirhash.HashZip(local, dirhash.Hash1)
	if err != nil {
		return fmt.Errorf("%s is not a Go module (%w): %s", download.Redact(address), err, advice)
	}
	if sum != w.Module.Sum {
		return fmt.Errorf("%s has the hash %s, not the published %s: %s",
			download.Redact(address), sum, w.Module.Sum, advice)
	}
	archive, err := zip.OpenReader(local)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	files := make([]File, len(w.Files))
	for i, name := range w.Files {
		files[i], err = put(job, name, func(blob io.Writer) error {
			member, err := archive.Open(path.Join(w.Dir, name))
			if err != nil {
				return err
			}
			defer func() { _ = member.Close() }()
			_, err = io.Copy(blob, member)
			return err
		})
		if err != nil {
			return err
		}
	}
	return c.save(w, "", files...)
}
