package artifact

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"runtime"

	"slipway/internal/artifact/conda"
	"slipway/internal/artifact/gobuild"
	"slipway/internal/artifact/image"
	"slipway/internal/artifact/store"
	"slipway/internal/layout"
	"slipway/internal/progress"
	"slipway/internal/release"
)

func (c *Cache) fromConda(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	if err := canUsePackages(); err != nil {
		return err
	}
	var packages []conda.Package
	for _, w := range wants {
		packages = append(packages, conda.Package{Name: w.Conda.Package, Version: w.Version, Build: w.Conda.Build, SHA256: w.Conda.SHA256})
		for _, l := range w.Conda.Libraries {
			packages = append(packages, conda.Package{Name: l.Package, Version: l.Version, Build: l.Build, SHA256: l.SHA256})
		}
	}
	prefix := filepath.Join(job.Scratch, "prefix")
	if err := conda.Install(ctx, prefix, job.Keep, layout.BinDir, packages, task); err != nil {
		return err
	}
	for _, w := range wants {
		var paths []string
		for _, name := range w.Files {
			paths = append(paths, filepath.Join(prefix, w.Dir, name))
		}
		for _, l := range w.Conda.Libraries {
			w.Files = append(w.Files, l.File)
			paths = append(paths, filepath.Join(prefix, "lib", l.File))
		}
		if err := c.savePackaged(ctx, job, w, paths, task); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cache) fromSource(ctx context.Context, job *store.Job, wants []want, task progress.Task) error {
	if err := canUsePackages(); err != nil {
		return err
	}
	var builds []release.Build
	for _, w := range wants {
		builds = append(builds, *w.Build)
	}
	task.Update("waiting for the other modules, which compile one at a time")
	if err := c.compiling.Acquire(ctx, 1); err != nil {
		return err
	}
	programs, err := gobuild.Build(ctx, job.Scratch, builds, task)
	c.compiling.Release(1)
	if err != nil {
		return err
	}
	for i, w := range wants {
		if err := c.savePackaged(ctx, job, w, programs[i], task); err != nil {
			return err
		}
	}
	return nil
}

// savePackaged stores programs as they are or, where the want is an image, inside one.
func (c *Cache) savePackaged(ctx context.Context, job *store.Job, w want, paths []string, task progress.Task) error {
	extras, err := fetchExtras(ctx, job, w, task)
	if err != nil {
		return err
	}
	task.Update("storing " + w.Component)
	if !w.Image {
		return c.savePrograms(job, w, paths)
	}
	img, reference, err := image.Assemble(w.Recipe, paths, extras)
	if err != nil {
		return fmt.Errorf("assembling the image of %s: %w", w.Component, err)
	}
	file, err := put(job, ImageFile, func(blob io.Writer) error { return image.Write(blob, reference, img) })
	if err != nil {
		return err
	}
	return c.save(w, reference, file)
}

// fetchExtras returns the paths of the further files that a want's image holds.
func fetchExtras(ctx context.Context, job *store.Job, w want, task progress.Task) ([]string, error) {
	if w.Root == nil || len(w.Root.Extras) == 0 {
		return nil, nil
	}
	prefix := filepath.Join(job.Scratch, "extras-"+w.Component)
	var packages []conda.Package
	var paths []string
	for _, e := range w.Root.Extras {
		packages = append(packages, conda.Package{Name: e.Package, Version: e.Version, Build: e.Build, SHA256: e.SHA256})
		paths = append(paths, filepath.Join(prefix, e.File))
	}
	return paths, conda.Install(ctx, prefix, job.Keep, layout.BinDir, packages, task)
}

func canUsePackages() error {
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		return fmt.Errorf("the packages source works on linux/amd64 only, and this is %s/%s: set source: upstream", runtime.GOOS, runtime.GOARCH)
	}
	return nil
}
