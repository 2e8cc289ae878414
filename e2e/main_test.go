//go:build e2e

// Package e2e tests real clusters, through the built binary and kubectl only.
//
// `make test` runs the tests named TestCore*, `make test-guards` those named TestGuard*,
// and `make test-e2e` all of them. The harness is in harness_*_test.go.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/isolate"
)

// These carry what prepare found into the network namespace. Set the first to test a binary of your own.
const (
	binaryEnv  = "SLIPWAY_E2E_BINARY"
	kubectlEnv = "SLIPWAY_E2E_KUBECTL"
	helmEnv    = "SLIPWAY_E2E_HELM"
)

// firstReleaseEnv names the binary of the first released Slipway, which the Makefile builds from its commit.
const firstReleaseEnv = "SLIPWAY_E2E_FIRST_RELEASE"

// Ctrl-C fails the tests instead of ending the process, so that they still take their clusters down.
var interrupted, _ = signal.NotifyContext(context.Background(), os.Interrupt)

func TestMain(m *testing.M) {
	flag.Parse()
	realNetwork, err := chooseNetwork()
	if err != nil {
		log.Fatal(err)
	}
	if realNetwork {
		if err := prepare(realNetwork); err != nil {
			log.Fatal(err)
		}
		os.Exit(m.Run())
	}
	os.Exit(isolate.Run(func() error { return prepare(realNetwork) }, func() int {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "SSH_AUTH_SOCK"} {
			_ = os.Unsetenv(name)
		}
		return m.Run()
	}))
}

// chooseNetwork reports whether the run needs the real network. It then lets only the one test that does so run.
func chooseNetwork() (realNetwork bool, err error) {
	if selected("^TestCloud") {
		return true, flag.Set("test.run", "^TestCloud$")
	}
	if os.Getenv(realCloudEnv) != "" {
		return true, flag.Set("test.run", "^TestOpenStack$")
	}
	if !selected("^TestConformance") {
		return false, nil
	}
	realNetwork, err = usesSuiteImages()
	return realNetwork, errors.Join(err, flag.Set("test.run", "^TestConformance$"))
}

// selected reports whether the pattern of -run starts with a prefix, as the Makefile's targets write it.
func selected(prefix string) bool {
	return strings.HasPrefix(flag.Lookup("test.run").Value.String(), prefix)
}

// prepare does all that needs a network. It fetches only what the selected tests use, since compiling takes long.
func prepare(realNetwork bool) error {
	if err := findBinary(); err != nil {
		return err
	}
	if selected("^TestCloud") {
		return findTool(kubectlEnv, "kubectl", "--set", "source=upstream")
	}
	// The first release has recipes of its own, and the Makefile builds it for the suites that run it.
	if first := os.Getenv(firstReleaseEnv); fileExists(first) {
		if _, err := output(first, "cache", "fill", "-f", "testdata/cache.yaml"); err != nil {
			return err
		}
	}
	switch {
	case selected("^TestConformance"):
		return prepareConformance(!realNetwork)
	case selected("^TestVersions"):
		if err := fillVersions("1.35", "1.36", "1.37"); err != nil {
			return err
		}
	case selected("^TestOperations"):
		operations := []string{"-f", "testdata/cache-operations.yaml"}
		if err := errors.Join(fillCache(operations...), findTool(helmEnv, "helm", operations...)); err != nil {
			return err
		}
	case selected("^TestAWS"):
		if _, err := output(os.Getenv(binaryEnv), "cache", "fill", "-f", "testdata/cache-aws.yaml"); err != nil {
			return err
		}
		if err := fillCache("-f", "testdata/cache-services.yaml"); err != nil {
			return err
		}
	case selected("^TestGuard"), selected("^TestAdopt"):
		if err := fillVersions("1.33.4"); err != nil {
			return err
		}
	case !selected("^TestCore") && !selected("^TestHosts"):
		services := []string{"-f", "testdata/cache-services.yaml"}
		if err := fillVersions("1.33.4", "1.34.0"); err != nil {
			return err
		}
		if err := errors.Join(fillCache(services...), findTool(helmEnv, "helm", services...)); err != nil {
			return err
		}
	}
	return errors.Join(fillCache(), findTool(kubectlEnv, "kubectl"))
}

func fileExists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func findBinary() error {
	if os.Getenv(binaryEnv) != "" {
		return nil
	}
	if _, err := output("make", "-s", "-C", "..", "build"); err != nil {
		return err
	}
	binary, err := filepath.Abs("../bin/slipway")
	return errors.Join(err, os.Setenv(binaryEnv, binary))
}

func fillVersions(versions ...string) error {
	for _, version := range versions {
		if err := fillCache("--set", fmt.Sprintf("kubernetes.version=%q", version)); err != nil {
			return err
		}
	}
	return nil
}

// fillCache fetches the software of testdata/cache.yaml, with further layers from flags.
func fillCache(flags ...string) error {
	_, err := output(os.Getenv(binaryEnv), append([]string{"cache", "fill", "-f", "testdata/cache.yaml"}, flags...)...)
	return err
}

// findTool puts the path of kubectl or helm into an environment variable.
func findTool(variable, tool string, flags ...string) error {
	args := append([]string{"cache", "path", tool, "-f", "testdata/cache.yaml"}, flags...)
	path, err := output(os.Getenv(binaryEnv), args...)
	return errors.Join(err, os.Setenv(variable, path))
}

func output(program string, args ...string) (string, error) {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}
