package gobuild

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	// assumedRate is how many bytes of source one core compiles in a second, until the build has shown its own pace.
	assumedRate = 75_000
	// assumedFor is how much that assumption weighs against the time that has passed.
	assumedFor = time.Minute
	// linkShare is how long linking takes, as a share of the time to compile all that a program imports.
	linkShare = 0.02
)

// An estimate follows a build through its packages, and tells how long the rest will take.
// It weighs packages by the size of their source, since the largest come last.
type estimate struct {
	// waiting has the size of each package that has yet to start.
	waiting  map[string]int64
	packages int
	// done and total are in bytes of source. total includes an allowance for linking.
	done, total float64
	cores       int
}

// newEstimate takes the sizes of the packages to compile, and the sum of the sizes of all that is linked.
func newEstimate(stale map[string]int64, linked int64, cores int) *estimate {
	e := &estimate{waiting: stale, packages: len(stale), total: linkShare * float64(linked), cores: cores}
	for _, size := range stale {
		e.total += float64(size)
	}
	return e
}

// start notes that a package has begun. It returns false for a name that is none of the build's.
func (e *estimate) start(pkg string) bool {
	size, known := e.waiting[pkg]
	delete(e.waiting, pkg)
	e.done += float64(size)
	return known
}

// describe says how far the build is after some time.
func (e *estimate) describe(elapsed time.Duration) string {
	assumed := assumedRate * float64(e.cores) * assumedFor.Seconds()
	rate := (assumed + e.done) / (assumedFor + elapsed).Seconds()
	left := "under a minute"
	if minutes := (e.total - e.done) / rate / 60; minutes >= 1 {
		left = fmt.Sprintf("about %d min", int(math.Round(minutes)))
	}
	return fmt.Sprintf("%d of %d packages, %s left", e.packages-len(e.waiting), e.packages, left)
}

// measure sizes up what Go's build cache lacks for the targets, and what must be linked.
func (g tool) measure(ctx context.Context, targets []string) (*estimate, error) {
	flags := []string{"-deps", "-json=ImportPath,Dir,GoFiles,Stale,DepOnly,Deps"}
	text, err := g.list(ctx, append(flags, targets...)...)
	if err != nil {
		return nil, err
	}
	sizes, stale := map[string]int64{}, map[string]int64{}
	var linked int64
	// Each package is listed after all that it imports.
	for packages := json.NewDecoder(bytes.NewReader(text)); packages.More(); {
		var p listedPackage
		if err := packages.Decode(&p); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		sizes[p.ImportPath] = p.size()
		if p.Stale {
			stale[p.ImportPath] = sizes[p.ImportPath]
		}
		if !p.DepOnly {
			for _, imported := range p.Deps {
				linked += sizes[imported]
			}
		}
	}
	return newEstimate(stale, linked, runtime.GOMAXPROCS(0)), nil
}

// A listedPackage is part of what `go list -json` prints.
type listedPackage struct {
	ImportPath, Dir string
	GoFiles, Deps   []string
	Stale, DepOnly  bool
}

// size is that of its source. It only feeds an estimate, so a file that cannot be read counts as empty.
func (p listedPackage) size() (total int64) {
	for _, name := range p.GoFiles {
		if info, err := os.Stat(filepath.Join(p.Dir, name)); err == nil {
			total += info.Size()
		}
	}
	return total
}
