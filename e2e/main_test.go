//go:build e2e

// Package e2e tests real clusters, through the built binary and kubectl only.
//
// `make test` runs the tests named TestCore*, and `make test-e2e` all of them. The harness is in harness_*_test.go.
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

// Ctrl-C fails the tests instead of ending the process, so that they still take their clusters down.
var interrupted, _ = signal.NotifyContext(context.Background(), os.Interrupt)

func TestMain(m *testing.M) {
	if flag.Parse(); os.Getenv(realCloudEnv) != "" {
		// A real cloud needs the real network, which no other test may have.
		if err := errors.Join(flag.Set("test.run", "^TestOpenStack$"), prepare()); err != nil {
			log.Fatal(err)
		}
		os.Exit(m.Run())
	}
	os.Exit(isolate.Run(prepare, func() int {
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy", "SSH_AUTH_SOCK"} {
			_ = os.Unsetenv(name)
		}
		return m.Run()
	}))
}

// prepare does all that needs a network.
func prepare() error {
	if os.Getenv(binaryEnv) == "" {
		if _, err := output("make", "-s", "-C", "..", "build"); err != nil {
			return err
		}
		binary, err := filepath.Abs("../bin/slipway")
		if err != nil {
			return err
		}
		if err := os.Setenv(binaryEnv, binary); err != nil {
			return err
		}
	}
	spec, tools := []string{"-f", "testdata/cache.yaml"}, map[string]string{kubectlEnv: "kubectl"}
	// The hosted services take minutes to compile, and the core tests need none of them.
	if !strings.HasPrefix(flag.Lookup("test.run").Value.String(), "^TestCore") {
		spec, tools[helmEnv] = append(spec, "-f", "testdata/cache-services.yaml"), "helm"
		for _, version := range []string{"1.33.4", "1.34.0"} {
			if _, err := output(os.Getenv(binaryEnv), "cache", "fill", "-f", "testdata/cache.yaml", "--set", "kubernetes.version="+version); err != nil {
				return err
			}
		}
	}
	if _, err := output(os.Getenv(binaryEnv), append([]string{"cache", "fill"}, spec...)...); err != nil {
		return err
	}
	for name, tool := range tools {
		path, err := output(os.Getenv(binaryEnv), append([]string{"cache", "path", tool}, spec...)...)
		if err := errors.Join(err, os.Setenv(name, path)); err != nil {
			return err
		}
	}
	return nil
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
