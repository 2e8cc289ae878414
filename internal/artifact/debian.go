package artifact

import (
	"archive/tar"
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"

	"github.com/blakesmith/ar"
	"github.com/ulikunitz/xz"

	"slipway/internal/artifact/download"
	"slipway/internal/artifact/store"
	"slipway/internal/progress"
)

// fromDebian meets a want of one program from a Debian package.
func (c *Cache) fromDebian(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	w := wants[0]
	client := download.New()
	defer client.HTTP.CloseIdleConnections()
	deb := filepath.Join(job.Keep, "package.deb")
	var errs []error
	for _, url := range w.Debian.URLs {
		if err := client.File(ctx, c.mirrors.apply(url), w.Debian.SHA256, deb, task); err != nil {
			errs = append(errs, err)
			continue
		}
		content, err := readFromDeb(deb, path.Join(w.Dir, w.Files[0]))
		if err != nil {
			return fmt.Errorf("unpacking %s: %w", url, err)
		}
		program := filepath.Join(job.Scratch, w.Files[0])
		if err := os.WriteFile(program, content, 0o644); err != nil {
			return err
		}
		return c.savePackaged(ctx, job, w, []string{program}, task)
	}
	return fmt.Errorf("%w: %s", errors.Join(errs...), advice)
}

func readFromDeb(deb, name string) ([]byte, error) {
	file, err := os.Open(deb)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	members := ar.NewReader(file)
	for member := new(ar.Header); member.Name != "data.tar.xz"; {
		if member, err = members.Next(); err != nil {
			return nil, fmt.Errorf("looking for data.tar.xz: %w", err)
		}
	}
	data, err := xz.NewReader(bufio.NewReader(members))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(data); ; {
		header, err := files.Next()
		if err != nil {
			return nil, fmt.Errorf("looking for %s: %w", name, err)
		}
		if path.Clean(header.Name) == name {
			return io.ReadAll(files)
		}
	}
}
