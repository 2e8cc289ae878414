package artifact

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/progress"
	"slipway/internal/release"
	"slipway/internal/spec"
)

const (
	bundleFormat = 1
	bundleIndex  = "bundle.json"
	maxIndex     = 16 << 20
)

// A Bundle is the index of a tar that has, after it, each file under its SHA-256.
type Bundle struct {
	Format     int         `json:"format"`
	Kubernetes string      `json:"kubernetes"`
	Source     spec.Source `json:"source"`
	Artifacts  []Bundled   `json:"artifacts"`
}

// Bundled is an artifact, and where it came from.
type Bundled struct {
	Artifact
	Origin string `json:"origin"`
	// Pin is the digest that the spec asked for.
	Pin string `json:"pin,omitempty"`
}

// NewBundle first obtains all that the cache lacks.
func (c *Cache) NewBundle(ctx context.Context, r release.Release, refs []Ref) (*Bundle, error) {
	b := &Bundle{Format: bundleFormat, Kubernetes: r.Kubernetes, Source: r.Source}
	return b, c.AddToBundle(ctx, b, r, refs)
}

// AddToBundle adds further artifacts, such as another version of a component that it has.
func (c *Cache) AddToBundle(ctx context.Context, b *Bundle, r release.Release, refs []Ref) error {
	set, err := c.Get(ctx, r, refs)
	if err != nil {
		return err
	}
	for _, ref := range slices.SortedFunc(maps.Keys(set), Ref.Compare) {
		recipe, _ := r.Recipe(ref.Component, ref.Arch) // Get has used it
		b.Artifacts = append(b.Artifacts, Bundled{set[ref], recipe.Origin(), r.Digest(ref.Component, ref.Arch)})
	}
	return nil
}

// Adopt puts a file that no recipe gives into the cache, as an artifact.
func (c *Cache) Adopt(ctx context.Context, a Artifact, name string, write func(io.Writer) error) (Artifact, error) {
	job, err := c.store.Begin(ctx, a.Component, func() {})
	if err != nil {
		return a, err
	}
	defer job.End(true)
	file, err := put(job, name, write)
	a.Files = []File{file}
	a.ID = identify(a.Files)
	return a, err
}

func (b *Bundle) files() map[string]File {
	files := map[string]File{}
	for _, a := range b.Artifacts {
		for _, f := range a.Files {
			files[f.SHA256] = f
		}
	}
	return files
}

// WriteBundle checks each file on its way.
func (c *Cache) WriteBundle(w io.Writer, b *Bundle, task progress.Task) error {
	index, err := json.MarshalIndent(b, "", " ")
	archive, files := tar.NewWriter(w), b.files()
	if err := errors.Join(err, archive.WriteHeader(&tar.Header{Name: bundleIndex, Mode: 0o644, Size: int64(len(index))})); err != nil {
		return err
	}
	if _, err := archive.Write(index); err != nil {
		return err
	}
	for _, digest := range slices.Sorted(maps.Keys(files)) {
		task.Update(files[digest].Name)
		blob, err := c.Open(files[digest])
		if err != nil {
			return err
		}
		if err = archive.WriteHeader(&tar.Header{Name: digest, Mode: 0o644, Size: files[digest].Size}); err == nil {
			_, err = io.Copy(archive, blob)
		}
		if err := errors.Join(err, blob.Close()); err != nil {
			return err
		}
	}
	return archive.Close()
}

// ReadBundle checks every file of a bundle.
func ReadBundle(file string) (*Bundle, error) {
	return readBundle(file, func(_ File, content io.Reader) (string, error) {
		sum := sha256.New()
		_, err := io.Copy(sum, content)
		return fmt.Sprintf("%x", sum.Sum(nil)), err
	})
}

// Import checks and keeps the files that the cache lacks. From then on the cache fetches nothing.
func (c *Cache) Import(ctx context.Context, file string, task progress.Task) (*Bundle, error) {
	if err := cmp.Or(c.noDir, c.store.Check(), c.store.Create()); err != nil {
		return nil, err
	}
	job, err := c.store.Begin(ctx, "bundle", func() { task.Update("waiting for another run that shares this cache") })
	if err != nil {
		return nil, err
	}
	defer job.End(true)
	c.bundle, err = readBundle(file, func(f File, content io.Reader) (string, error) {
		if task.Update(f.Name); c.Holds(f) {
			return f.SHA256, ctx.Err()
		}
		stored, err := put(job, f.Name, func(blob io.Writer) error { _, err := io.Copy(blob, content); return err })
		return stored.SHA256, cmp.Or(err, ctx.Err())
	})
	return c.bundle, err
}

// fromBundle files a bundle's artifacts under their recipes, so that later runs find them without it.
func (c *Cache) fromBundle(r release.Release, wants []want) error {
	for _, w := range wants {
		i := slices.IndexFunc(c.bundle.Artifacts, func(a Bundled) bool {
			return a.Component == w.Component && a.Version == w.Version && a.Pin == r.Digest(a.Component, a.Arch) &&
				a.Arch == strings.TrimPrefix(w.Platform.String(), "linux/") && c.bundle.Source == r.Source
		})
		if i < 0 {
			return fmt.Errorf("the bundle has no %s %s for %s from the source %s: make it again from this spec, with --arch for each kind of host", w.Component, w.Version, w.Platform, r.Source)
		}
		if err := c.store.Save(w.key, c.bundle.Artifacts[i].Artifact); err != nil {
			return err
		}
	}
	return nil
}

func readBundle(file string, digest func(File, io.Reader) (string, error)) (*Bundle, error) {
	in, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	damaged := func(what string) error {
		return fmt.Errorf("%s is damaged, cut short, or not a Slipway bundle (%s): copy it again", file, what)
	}
	b, archive := new(Bundle), tar.NewReader(in)
	if header, err := archive.Next(); err == nil && header.Name == bundleIndex {
		err = json.NewDecoder(io.LimitReader(archive, maxIndex)).Decode(b)
		if b.Format > bundleFormat {
			return nil, fmt.Errorf("%s has format %d and this Slipway reads up to %d: use a newer Slipway", file, b.Format, bundleFormat)
		} else if err != nil {
			b.Format = 0
		}
	}
	if b.Format < 1 || slices.ContainsFunc(b.Artifacts, func(a Bundled) bool { return a.ID != identify(a.Files) || !a.plain() }) {
		return nil, damaged("it has no sound index")
	}
	for left := b.files(); len(left) > 0; {
		header, err := archive.Next()
		if err != nil || left[header.Name].SHA256 == "" {
			return nil, damaged(fmt.Sprint(len(left), " files are missing"))
		}
		f := left[header.Name]
		if have, err := digest(f, archive); errors.Is(err, io.ErrUnexpectedEOF) || err == nil && have != f.SHA256 {
			return nil, damaged(f.Name + " does not match its digest")
		} else if err != nil {
			return nil, err
		}
		delete(left, header.Name)
	}
	return b, nil
}

var plainName = regexp.MustCompile(`^\w[\w.+-]*$`)

// plain reports whether all that becomes part of a path is one name.
func (a Artifact) plain() bool {
	return plainName.MatchString(a.Component) && plainName.MatchString(a.Version) &&
		!slices.ContainsFunc(a.Files, func(f File) bool { return !plainName.MatchString(f.Name) || !plainName.MatchString(f.SHA256) })
}
