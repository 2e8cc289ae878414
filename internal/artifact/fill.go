package artifact

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"slipway/internal/artifact/store"
	"slipway/internal/progress"
)

// A batch is wants that are cheapest to obtain together, under one lock and one line of progress.
type batch struct {
	subject, action string
	obtain          func(context.Context, *store.Job, []want, progress.Task) error
	wants           []want
}

// fill obtains all wants at once. The first failure stops the rest, which the next run resumes.
func (c *Cache) fill(ctx context.Context, wants []want) error {
	batches := map[string]batch{}
	for _, w := range wants {
		if w.Origin() == "" {
			return fmt.Errorf("the cluster has %s %s, which this Slipway's packages source cannot make: add --refresh-components", w.Component, w.Version)
		}
		name, b := c.batchFor(w)
		b.wants = append(batches[name].wants, w)
		batches[name] = b
	}
	group, ctx := errgroup.WithContext(ctx)
	for name, b := range batches {
		group.Go(func() error {
			err := progress.Do(c.progress, b.subject, b.action, func(task progress.Task) error {
				return c.run(ctx, name, b, task)
			})
			if err != nil {
				return fmt.Errorf("getting %s: %w", names(b.wants), err)
			}
			return nil
		})
	}
	return group.Wait()
}

func (c *Cache) batchFor(w want) (name string, b batch) {
	switch {
	case w.Conda != nil:
		return "conda", batch{subject: "conda-forge", action: "fetching packages", obtain: c.fromConda}
	case w.Build != nil:
		return "go-" + w.Build.Module, batch{subject: "go build", action: "compiling " + w.Build.Module + " programs", obtain: c.fromSource}
	case w.Debian != nil:
		return w.key, batch{subject: w.Component, action: "downloading Debian's " + w.Version, obtain: c.fromDebian}
	case w.Module != nil:
		return w.key, batch{subject: w.Component, action: "downloading " + w.Version, obtain: c.fromModule}
	case w.Pull != nil:
		return w.key, batch{subject: w.Component, action: "pulling " + w.Version + " for " + w.Platform.Arch, obtain: c.fromRegistry}
	default:
		return w.key, batch{subject: w.Component, action: "downloading " + w.Version + " for " + w.Platform.Arch, obtain: c.fromRelease}
	}
}

func (c *Cache) run(ctx context.Context, name string, b batch, task progress.Task) (err error) {
	job, err := c.store.Begin(ctx, name, func() { task.Update("waiting for another run that shares this cache") })
	if err != nil {
		return err
	}
	defer func() { job.End(err == nil) }()
	// Whoever held the lock before may have done some of the work.
	wants := slices.DeleteFunc(slices.Clone(b.wants), func(w want) bool {
		_, done := c.lookup(w)
		return done
	})
	if len(wants) == 0 {
		return nil
	}
	return b.obtain(ctx, job, wants, task)
}

// save records that a want is met by files already in the store.
func (c *Cache) save(w want, image string, files ...File) error {
	return c.store.Save(w.key, Artifact{
		Component: w.Component, Version: w.Version, Arch: w.Platform.Arch,
		Files: files, Image: image, ID: identify(files),
	})
}

// savePrograms meets a want with the files at paths, which are in the order of its Files.
func (c *Cache) savePrograms(job *store.Job, w want, paths []string) error {
	files := make([]File, len(paths))
	for i, path := range paths {
		var err error
		files[i], err = put(job, w.Files[i], func(blob io.Writer) error { return copyFile(blob, path) })
		if err != nil {
			return err
		}
	}
	return c.save(w, "", files...)
}

func put(job *store.Job, name string, write func(io.Writer) error) (File, error) {
	digest, size, err := job.Put(write)
	if err != nil {
		return File{}, fmt.Errorf("storing %s: %w", name, err)
	}
	return File{Name: name, SHA256: digest, Size: size}, nil
}

func copyFile(to io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	_, err = io.Copy(to, file)
	return err
}
