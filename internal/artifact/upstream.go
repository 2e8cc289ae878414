package artifact

import (
	"archive/tar"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"slipway/internal/artifact/download"
	"slipway/internal/artifact/image"
	"slipway/internal/artifact/store"
	"slipway/internal/progress"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const (
	probeTimeout = 3 * time.Second
	advice       = "check the network, HTTPS_PROXY and the mirrors in cluster.yaml"
)

// UpstreamAnswers asks once, for at most three seconds, for one of Kubernetes's checksums.
// A proxy's refusal or a portal's page is not an answer.
func (c *Cache) UpstreamAnswers(ctx context.Context, r release.Release) error {
	r.Source = spec.Upstream
	recipe, err := r.Recipe(release.Kubelet, "amd64")
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	client := download.New()
	defer client.HTTP.CloseIdleConnections()
	address := c.mirrors.apply(recipe.Download.Sums)
	if _, err := client.SumOnce(ctx, address, release.Kubelet); err != nil {
		return fmt.Errorf("%s: %w", download.Redact(address), err)
	}
	return nil
}

func (c *Cache) fromRelease(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	w := wants[0]
	client := download.New()
	defer client.HTTP.CloseIdleConnections()
	name := path.Base(w.Download.URL)
	local := filepath.Join(job.Keep, name)
	var err error
	digest := w.Download.SHA256
	if digest == "" {
		digest, err = client.Sum(ctx, c.mirrors.apply(w.Download.Sums), name)
	}
	if err == nil {
		err = client.File(ctx, c.mirrors.apply(w.Download.URL), digest, local, task)
	}
	if err != nil {
		return fmt.Errorf("%w: %s", err, advice)
	}
	if !strings.HasSuffix(name, ".tar.gz") && !strings.HasSuffix(name, ".tgz") {
		return c.savePrograms(job, w, []string{local})
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	archive, err := gzip.NewReader(file)
	if err == nil {
		err = c.saveMembers(job, w, archive)
	}
	if err != nil {
		return fmt.Errorf("unpacking %s: %w", name, err)
	}
	return nil
}

func (c *Cache) fromRegistry(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	w := wants[0]
	client := download.New()
	defer client.HTTP.CloseIdleConnections()
	reference := c.mirrors.apply(w.Pull.Reference)
	if redacted := download.Redact(reference); redacted != reference {
		return fmt.Errorf("the mirror for %s holds credentials: remove them, and use `docker login`", redacted)
	}
	if w.Pull.SHA256 != "" {
		reference += "@sha256:" + w.Pull.SHA256
	}
	img, err := image.Pull(ctx, client, reference, w.Platform, job.Keep, task)
	if err != nil {
		return fmt.Errorf("pulling %s: %w: %s", reference, err, advice)
	}
	if !w.Image {
		root := mutate.Extract(img)
		defer func() { _ = root.Close() }()
		if err := c.saveMembers(job, w, root); err != nil {
			return fmt.Errorf("unpacking %s: %w", reference, err)
		}
		return nil
	}
	// The image keeps its upstream name, so that a change of mirror changes nothing on the hosts.
	file, err := put(job, ImageFile, func(blob io.Writer) error { return image.Write(blob, w.Pull.Reference, img) })
	if err != nil {
		return err
	}
	return c.save(w, w.Pull.Reference, file)
}

// saveMembers meets a want from a tar stream. No name in the archive ever becomes a path on disk.
func (c *Cache) saveMembers(job *store.Job, w want, stream io.Reader) error {
	files := make([]File, len(w.Files))
	archive := tar.NewReader(stream)
	for {
		next := slices.Index(files, File{})
		if next < 0 {
			return c.save(w, "", files...)
		}
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return fmt.Errorf("it holds no file %s", path.Join(w.Dir, w.Files[next]))
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(w.Files, func(name string) bool { return path.Join("/", w.Dir, name) == path.Join("/", header.Name) })
		if i < 0 || header.Typeflag != tar.TypeReg {
			continue
		}
		files[i], err = put(job, w.Files[i], func(blob io.Writer) error {
			_, err := io.Copy(blob, archive)
			return err
		})
		if err != nil {
			return err
		}
	}
}

// mirrors maps the start of a URL or an image's name to its replacement.
type mirrors map[string]string

// apply replaces the longest start of address that has a mirror and ends where a part of its path
// does. Letter case and a closing slash do not matter, nor whether the start is written with https://.
func (m mirrors) apply(address string) string {
	bare := strings.TrimPrefix(address, "https://")
	var bestKey, best string
	for key := range m {
		start := strings.TrimPrefix(strings.ToLower(strings.TrimRight(strings.TrimSpace(key), "/")), "https://")
		if !strings.HasPrefix(bare, start+"/") && !strings.HasPrefix(bare, start+":") {
			continue
		}
		if len(start) > len(best) || start == best && key < bestKey {
			bestKey, best = key, start
		}
	}
	if best == "" {
		return address
	}
	mirror := strings.TrimRight(strings.TrimSpace(m[bestKey]), "/")
	if bare != address && !strings.Contains(mirror, "://") {
		mirror = "https://" + mirror
	}
	return mirror + bare[len(best):]
}
