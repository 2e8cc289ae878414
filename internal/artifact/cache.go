package artifact

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/semaphore"

	"slipway/internal/artifact/gobuild"
	"slipway/internal/artifact/store"
	"slipway/internal/progress"
	"slipway/internal/release"
)

// Options configure a Cache.
type Options struct {
	// Dir is Slipway's cache folder, of which the Cache uses "software". The default is
	// $SLIPWAY_CACHE_DIR, or else "slipway" in the user's cache folder.
	Dir string
	// Mirrors replaces the start of a URL (https://dl.k8s.io) or an image's name (registry.k8s.io).
	Mirrors  map[string]string
	Progress progress.Reporter
}

// A Cache is safe for many goroutines, and for many processes on one folder.
type Cache struct {
	store    store.Store
	mirrors  mirrors
	progress progress.Reporter
	// compiling lets one module compile at a time: a build uses every core, and finds what those before it share.
	compiling *semaphore.Weighted
	// bundle, once imported, is all that there is.
	bundle *Bundle
	// noDir says why there is no folder to use.
	noDir error
}

// New returns a Cache without touching the disk.
func New(o Options) *Cache {
	c := &Cache{mirrors: o.Mirrors, progress: o.Progress, compiling: semaphore.NewWeighted(1)}
	if c.progress == nil {
		c.progress = progress.Discard{}
	}
	dir, err := cacheDir(o.Dir)
	if err != nil {
		c.noDir = fmt.Errorf("finding the cache folder: %w: set SLIPWAY_CACHE_DIR", err)
	}
	c.store.Dir = filepath.Join(dir, "software")
	return c
}

func cacheDir(dir string) (string, error) {
	if dir == "" {
		dir = os.Getenv("SLIPWAY_CACHE_DIR")
	}
	if dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "slipway"), err
}

// A want is a recipe and the key under which the index files its result.
type want struct {
	release.Recipe
	key string
}

// Get returns the artifacts, first obtaining those that the cache lacks. When it has them all,
// Get writes nothing, hashes no blob, and needs neither the network nor another program.
func (c *Cache) Get(ctx context.Context, r release.Release, refs []Ref) (Set, error) {
	set, missing, err := c.survey(r, refs)
	if err != nil || len(missing) == 0 {
		return set, err
	}
	if err := c.store.Create(); err != nil {
		return nil, fmt.Errorf("making the cache: %w: set SLIPWAY_CACHE_DIR to a folder that you can write to", err)
	}
	if c.bundle != nil {
		err = c.fromBundle(r, missing)
	} else {
		err = c.fill(ctx, missing)
	}
	if err != nil && ctx.Err() == nil && c.completeFromFirstRelease(r, refs, set) {
		c.progress.Note("going on with an earlier Slipway's files, without bandwidth limits, after this: %v", err)
		return set, nil
	}
	if err != nil {
		return nil, err
	}
	set, missing, err = c.survey(r, refs)
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s vanished from the cache %s: run the command again", names(missing), c.store.Dir)
	}
	return set, err
}

// completeFromFirstRelease adds to a set what the first release would have cached for the refs that it lacks,
// and reports whether it then has them all. So a cache that was filled for use without a network stays good.
func (c *Cache) completeFromFirstRelease(r release.Release, refs []Ref, set Set) bool {
	for _, ref := range refs {
		if _, has := set[ref]; has {
			continue
		}
		recipe, err := r.Recipe(ref.Component, ref.Arch)
		if err != nil {
			return false
		}
		w, err := wantOf(recipe.AsFirstRelease())
		a, isCached := c.lookup(w)
		if err != nil || !isCached {
			return false
		}
		set[ref] = a
	}
	return true
}

// Has reports whether Get would succeed without a network.
func (c *Cache) Has(r release.Release, refs []Ref) bool {
	set, _, err := c.survey(r, refs)
	return err == nil && c.completeFromFirstRelease(r, refs, set)
}

// Holds reports whether a file is there, whichever recipe once gave it.
func (c *Cache) Holds(f File) bool { return c.store.Holds(f.SHA256, f.Size) }

// Open reads a file. If it does not match its digest, the last Read fails and the next Get replaces it.
func (c *Cache) Open(f File) (io.ReadCloser, error) {
	blob, err := c.store.Open(f.SHA256)
	if err != nil {
		return nil, fmt.Errorf("reading %s from the cache: %w", f.Name, err)
	}
	return blob, nil
}

// Program returns a lasting path, ending in name, at which one of an artifact's programs can be run.
func (c *Cache) Program(a Artifact, name string) (string, error) {
	i := slices.IndexFunc(a.Files, func(f File) bool { return f.Name == name })
	if i < 0 || a.Image != "" {
		return "", fmt.Errorf("%s has no program %q", a.Component, name)
	}
	link := filepath.Join(c.store.Dir, "bin", a.Version+"-"+a.ID, name)
	target, err := filepath.Rel(filepath.Dir(link), c.store.Path(a.Files[i].SHA256))
	if err != nil {
		return "", err
	}
	if current, _ := os.Readlink(link); current == target {
		return link, nil
	}
	if err := os.MkdirAll(filepath.Dir(link), 0o755); err != nil {
		return "", err
	}
	return link, renameio.Symlink(target, link)
}

// survey sorts refs into those that the cache has and those that it lacks.
func (c *Cache) survey(r release.Release, refs []Ref) (Set, []want, error) {
	if c.noDir != nil {
		return nil, nil, c.noDir
	}
	if err := c.store.Check(); err != nil {
		return nil, nil, err
	}
	set := Set{}
	var missing []want
	for _, ref := range refs {
		if _, repeated := set[ref]; repeated {
			continue
		}
		w, err := wantFor(r, ref)
		if err != nil {
			return nil, nil, err
		}
		if a, ok := c.lookup(w); ok {
			a.Arch = ref.Arch
			set[ref] = a
		} else if !slices.ContainsFunc(missing, func(m want) bool { return m.key == w.key }) {
			missing = append(missing, w)
		}
	}
	return set, missing, nil
}

func wantFor(r release.Release, ref Ref) (want, error) {
	recipe, err := r.Recipe(ref.Component, ref.Arch)
	if err != nil {
		return want{}, err
	}
	return wantOf(recipe)
}

func wantOf(recipe release.Recipe) (want, error) {
	inputs, err := json.Marshal(recipe)
	if err != nil {
		return want{}, err
	}
	if recipe.Build != nil {
		module, err := gobuild.Digest(recipe.Build.Module)
		if err != nil {
			return want{}, err
		}
		inputs = append(inputs, module...)
	}
	return want{recipe, recipe.Component + "-" + recipe.Version + "-" + shortDigest(inputs)}, nil
}

func (c *Cache) lookup(w want) (Artifact, bool) {
	var a Artifact
	if !c.store.Load(w.key, &a) || a.ID != identify(a.Files) {
		return Artifact{}, false
	}
	for i, f := range a.Files {
		if !c.store.Holds(f.SHA256, f.Size) {
			return Artifact{}, false
		}
		a.Files[i].Path = c.store.Path(f.SHA256)
	}
	return a, true
}

func names(wants []want) string {
	var list []string
	for _, w := range wants {
		list = append(list, w.Component)
	}
	return strings.Join(list, ", ")
}
