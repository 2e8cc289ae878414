package local

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"slipway/internal/progress"
)

const (
	imageSuite   = "trixie"
	imageMirror  = "http://deb.debian.org/debian"
	imageKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

	imagePackages = "systemd,systemd-sysv,dbus,openssh-server,sudo,iproute2,iptables,nftables,ipset,conntrack," +
		"procps,haproxy,keepalived,tar,util-linux,ca-certificates,python3,iputils-ping,curl,e2fsprogs"
)

//go:embed image.sh
var imageScript string

// Prepare checks that this machine can run hosts, and builds the base image if the cache lacks it.
func Prepare(ctx context.Context, opts Options) error {
	if err := checkMachine(); err != nil {
		return err
	}
	_, err := cachedImage(ctx, opts)
	return err
}

// ImageName names the base image after its recipe.
func ImageName() string {
	return fmt.Sprintf("%s-%s-%.6x", imageSuite, runtime.GOARCH, sha256.Sum256([]byte(imagePackages+imageScript)))
}

// PackImage writes the base image as a tar.
func PackImage(ctx context.Context, opts Options, w io.Writer) error {
	image, err := cachedImage(ctx, opts)
	if err != nil {
		return err
	}
	return tarImage(ctx, image, "--create", nil, w)
}

// UnpackImage puts such a tar in the cache, unless the image is there.
func UnpackImage(ctx context.Context, opts Options, r io.Reader) error {
	home := filepath.Join(opts.CacheDir, "local")
	if err := errors.Join(checkMachine(), os.MkdirAll(home, 0o700)); err != nil {
		return err
	}
	unlock, err := lock(ctx, home)
	if err != nil {
		return err
	}
	defer unlock()
	if image := filepath.Join(home, ImageName()); !exists(image) {
		return publish(image, func(partial string) error {
			return errors.Join(os.MkdirAll(partial, 0o755), tarImage(ctx, partial, "--extract", r, nil))
		})
	}
	return nil
}

func tarImage(ctx context.Context, dir, verb string, in io.Reader, out io.Writer) error {
	var stderr strings.Builder
	cmd := command(ctx, "tar", verb, "--file=-", "--directory", dir, "--numeric-owner", "--xattrs", "--xattrs-include=security.capability", ".")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, &stderr
	if err := wait(ctx, cmd); err != nil {
		return fmt.Errorf("the base image: %w: %s", err, lastLines(stderr.String()))
	}
	return nil
}

// cachedImage returns the folder of the base image.
func cachedImage(ctx context.Context, opts Options) (string, error) {
	if opts.CacheDir == "" {
		return "", errors.New("the local provider has no cache folder for its base image: set SLIPWAY_CACHE_DIR")
	}
	home, err := filepath.Abs(filepath.Join(opts.CacheDir, "local"))
	if err != nil {
		return "", err
	}
	image := filepath.Join(home, ImageName())
	if exists(image) {
		return image, nil
	}
	if err := needPrograms(program{"mmdebstrap", "mmdebstrap"}, program{"unshare", "util-linux"}); err != nil {
		return "", err
	}
	if !exists(imageKeyring) {
		return "", errors.New("the local provider needs Debian's keys to verify its base image: install the package debian-archive-keyring")
	}
	// The image has setuid programs, so only root may look inside.
	if err := errors.Join(os.MkdirAll(opts.CacheDir, 0o755), os.MkdirAll(home, 0o700)); err != nil {
		return "", err
	}
	return image, progress.Do(opts.reporter(), "base image", "build Debian "+imageSuite, func(task progress.Task) error {
		task.Update("waiting for another build")
		unlock, err := lock(ctx, home)
		if err != nil {
			return err
		}
		defer unlock()
		if exists(image) {
			return nil
		}
		return publish(image, func(partial string) error { return buildImage(ctx, partial, task) })
	})
}

func (o Options) reporter() progress.Reporter {
	if o.Progress == nil {
		return progress.Discard{}
	}
	return o.Progress
}

func buildImage(ctx context.Context, dir string, task progress.Task) error {
	// In namespaces of its own, mmdebstrap leaves no mount or child behind, however it ends.
	cmd := command(ctx, "unshare", "--pid", "--kill-child", "--mount-proc", "--",
		"mmdebstrap", "--mode=root", "--variant=minbase", "--format=directory",
		"--keyring="+imageKeyring, "--include="+imagePackages,
		"--dpkgopt=path-exclude=/usr/share/man/*", "--dpkgopt=path-exclude=/usr/share/locale/*",
		`--customize-hook=chroot "$1" sh -c "$SLIPWAY_IMAGE_SCRIPT"`,
		imageSuite, dir, "deb "+imageMirror+" "+imageSuite+" main")
	cmd.Env = append(os.Environ(), "SLIPWAY_IMAGE_SCRIPT="+imageScript)
	log := &buildLog{task: task}
	cmd.Stdout, cmd.Stderr = log, log
	if err := wait(ctx, cmd); err != nil {
		return fmt.Errorf("build the base image: %w\n%s\ncheck that %s is reachable and that debian-archive-keyring is up to date",
			err, lastLines(log.text.String()), imageMirror)
	}
	// A power cut must not leave a published image with empty files.
	_, err := run(ctx, "sync", "--file-system", dir)
	return err
}

// buildLog keeps mmdebstrap's output and shows its steps.
type buildLog struct {
	task progress.Task
	text strings.Builder
}

func (l *buildLog) Write(p []byte) (int, error) {
	for line := range strings.Lines(string(p)) {
		if step, ok := strings.CutPrefix(line, "I: "); ok && strings.HasSuffix(step, "...\n") {
			l.task.Update(strings.TrimSuffix(step, "...\n"))
		}
	}
	return l.text.Write(p)
}

// ensureBase gives the cluster its own copy of the image, so that clearing the cache cannot harm it.
func (c *cluster) ensureBase(ctx context.Context, opts Options) error {
	if exists(c.path(baseDir)) {
		return nil
	}
	image, err := cachedImage(ctx, opts)
	if err != nil {
		return err
	}
	return publish(c.path(baseDir), func(partial string) error {
		// Hard links cost nothing, but cannot cross file systems.
		_, err := run(ctx, "cp", "--archive", "--link", image, partial)
		if _, failed := errors.AsType[*exec.ExitError](err); !failed {
			return err
		}
		if err := removeTree(partial); err != nil {
			return err
		}
		_, err = run(ctx, "cp", "--archive", "--reflink=auto", image, partial)
		return err
	})
}
