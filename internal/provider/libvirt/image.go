package libvirt

import (
	"bufio"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"github.com/ulikunitz/xz"

	"slipway/internal/artifact/download"
	"slipway/internal/progress"
)

// defaultImage is the newest build of its release, which has SHA256SUMS beside it.
const defaultImage = "https://cloud-images.ubuntu.com/releases/noble/release/ubuntu-24.04-server-cloudimg-amd64.img"

func isURL(image string) bool {
	return strings.HasPrefix(image, "http://") || strings.HasPrefix(image, "https://")
}

// imageDigest returns what an image must hash to. A file on this machine that the spec gives none for is taken as it is.
func imageDigest(ctx context.Context, image, given string) (string, error) {
	switch {
	case given != "":
		return given, nil
	case !isURL(image):
		return hashFile(image)
	}
	digest, err := download.New().Sum(ctx, strings.TrimSuffix(image, path.Base(image))+"SHA256SUMS", path.Base(image))
	if err != nil {
		return "", fmt.Errorf("the image's checksum: %w; set machine.imageSHA256", err)
	}
	return digest, nil
}

func hashFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", fmt.Errorf("machine.image: %w; write a URL, or a file's absolute path", err)
	}
	defer func() { _ = file.Close() }()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// fetchImage returns the path of an image that has been checked, and unpacked if its name says so.
func (l *libvirt) fetchImage(ctx context.Context, image, digest string, task progress.Task) (string, error) {
	cached := filepath.Join(l.cacheDir, "images", digest)
	if err := os.MkdirAll(filepath.Dir(cached), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(cached + ".lock")
	if _, err := lock.TryLockContext(ctx, time.Second/10); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }()
	file := image
	if isURL(image) {
		if file = cached; !hashesTo(file, digest) {
			if err := download.New().File(ctx, image, digest, file, task); err != nil {
				return "", err
			}
		}
	} else if !hashesTo(file, digest) {
		return "", fmt.Errorf("%s is missing, or its SHA-256 is not %s: fetch it again, or correct machine.imageSHA256", file, digest)
	}
	if ext := path.Ext(image); ext == ".xz" || ext == ".gz" {
		task.Update("unpacking")
		return cached + ".unpacked", unpack(file, ext, cached+".unpacked")
	}
	return file, nil
}

func hashesTo(file, digest string) bool {
	have, _ := hashFile(file) // one that cannot be read has none
	return have == digest
}

func unpack(from, ext, to string) error {
	packed, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = packed.Close() }()
	var plain io.Reader
	if ext == ".xz" {
		plain, err = xz.NewReader(bufio.NewReader(packed))
	} else {
		plain, err = gzip.NewReader(packed)
	}
	if err != nil {
		return fmt.Errorf("unpacking the image: %w", err)
	}
	out, err := renameio.NewPendingFile(to, renameio.WithTempDir(filepath.Dir(to)))
	if err != nil {
		return err
	}
	defer func() { _ = out.Cleanup() }()
	if _, err := io.Copy(out, plain); err != nil {
		return fmt.Errorf("unpacking the image: %w", err)
	}
	return out.CloseAtomicallyReplace()
}
