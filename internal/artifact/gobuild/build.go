// Package gobuild compiles other projects' programs from their Go modules, reproducibly.
// Programs in one build module share versions, so that what they have in common compiles once.
package gobuild

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/progress"
	"slipway/internal/release"
)

const linkFlags = "-s -w -buildid="

// buildEnv fixes all that shapes the output. Another Go fetches this toolchain as a module.
func buildEnv() []string {
	return []string{
		"GOTOOLCHAIN=go1.26.8", "GOOS=linux", "GOARCH=amd64", "GOAMD64=v1", "CGO_ENABLED=0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GO111MODULE=on", "GOEXPERIMENT=", "GOFIPS140=off",
	}
}

func buildFlags() []string {
	return []string{
		"-trimpath", "-buildvcs=false", "-gcflags=all=-dwarf=false",
		"-tags=no_btrfs,no_devmapper,no_zfs,no_tracing,no_rdt,nri_no_wasm,urfave_cli_no_docs,grpcnotrace",
	}
}

// Build compiles builds, which all name one module, in the empty folder dir. It returns the paths
// of each build's programs. Go's own caches let an interrupted build resume.
func Build(ctx context.Context, dir string, builds []release.Build, task progress.Task) ([][]string, error) {
	program, err := exec.LookPath("go")
	if err != nil {
		return nil, errors.New("the packages source needs Go, which is not on PATH: install it (https://go.dev/doc/install), or set source: upstream")
	}
	g := tool{program: program, dir: filepath.Join(dir, "module"), temp: dir, task: task}
	if err := stage(builds[0].Module, g.dir); err != nil {
		return nil, err
	}

	// The standard library keeps the processors busy while modules download. Should it fail to
	// compile, the real build says why.
	warming, stop := context.WithCancel(ctx)
	warmed := make(chan struct{})
	go func() {
		defer close(warmed)
		_, _ = g.run(warming, nil, nil, "build", "net/http", "encoding/json", "text/template", "go/parser")
	}()
	defer func() { stop(); <-warmed }()

	out := filepath.Join(dir, "out")
	args := []string{"-v", "-o", out + "/"}
	var targets []string
	programs := make([][]string, len(builds))
	for i, b := range builds {
		for _, target := range b.Packages {
			if len(b.Without) > 0 {
				if target, err = g.trim(ctx, target, b.Without); err != nil {
					return nil, err
				}
			}
			targets = append(targets, target)
			args = append(args, "-ldflags="+target+"="+strings.Join(append([]string{linkFlags}, b.Stamps...), " -X "))
			programs[i] = append(programs[i], filepath.Join(out, programName(target)))
		}
	}
	if _, err := g.list(ctx, append([]string{"-deps"}, targets...)...); err != nil {
		return nil, err
	}
	task.Update("compiling the standard library")
	<-warmed
	return programs, g.compile(ctx, args, targets)
}

var majorVersion = regexp.MustCompile(`/v\d+$`)

// programName is what `go build` calls a package's program.
func programName(pkg string) string { return path.Base(majorVersion.ReplaceAllString(pkg, "")) }

// A tool runs the go command in a staged module.
type tool struct {
	program, dir, temp string
	task               progress.Task
}

// list runs `go list`, which downloads the modules that it needs and checks them against go.sum.
func (g tool) list(ctx context.Context, args ...string) ([]byte, error) {
	// GOMAXPROCS is also how many modules Go downloads at once.
	return g.run(ctx, []string{"GOMAXPROCS=16"}, func(line string) bool {
		module, downloading := strings.CutPrefix(line, "go: downloading ")
		if downloading {
			g.task.Update("downloading " + module)
		}
		return downloading
	}, "list", args...)
}

// trim copies a main package into the module without some imports, and returns the copy's name.
func (g tool) trim(ctx context.Context, pkg string, imports []string) (string, error) {
	text, err := g.list(ctx, "-find", "-json=Dir,GoFiles", pkg)
	if err != nil {
		return "", err
	}
	var found listedPackage
	if err := json.Unmarshal(text, &found); err != nil {
		return "", fmt.Errorf("go list %s: %w", pkg, err)
	}
	name := "./" + programName(pkg)
	return name, copyWithout(found.Dir, filepath.Join(g.dir, name), found.GoFiles, imports)
}

// compile builds the targets, and shows how far it is and how long the rest will take.
func (g tool) compile(ctx context.Context, args, targets []string) error {
	work, err := g.measure(ctx, targets)
	if err != nil {
		return err
	}
	began := time.Now()
	g.task.Update(work.describe(0))
	_, err = g.run(ctx, nil, func(line string) bool {
		isPackage := work.start(line)
		if isPackage {
			g.task.Update(work.describe(time.Since(began)))
		}
		return isPackage
	}, "build", append(args, targets...)...)
	return err
}

// run returns a go command's output. Lines of its stderr that onLine does not claim go into the error.
func (g tool) run(ctx context.Context, env []string, onLine func(string) bool, verb string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, g.program, slices.Concat([]string{verb}, buildFlags(), args)...)
	cmd.Dir = g.dir
	// The compiler collects garbage less often, up to a limit that a small machine can bear.
	cmd.Env = slices.Concat([]string{"GOGC=400", "GOMEMLIMIT=1500MiB"}, os.Environ(), buildEnv(), env, []string{"GOTMPDIR=" + g.temp})
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	var stdout bytes.Buffer
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	var complaints []string
	for lines := bufio.NewScanner(stderr); lines.Scan(); {
		if onLine == nil || !onLine(lines.Text()) {
			complaints = append(complaints, lines.Text())
		}
	}
	if err := cmd.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, fmt.Errorf("go %s failed (%w): check GOPROXY and free disk space, then run the command again\n%s",
			verb, err, strings.Join(complaints[max(0, len(complaints)-20):], "\n"))
	}
	return stdout.Bytes(), nil
}
