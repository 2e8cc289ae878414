//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

var (
	conformanceVersion = flag.String("kubernetes", "", "the version that TestConformance tests; the newest by default")
	conformanceFocus   = flag.String("focus", "", "a regular expression for the names of the conformance tests to run")
	conformanceImages  = flag.String("images", "", "upstream or stand-ins; by default upstream, if it answers")
	conformanceReport  = flag.String("junit", "../bin/conformance/junit.xml", "the JUnit file to write")
)

// These carry what prepareConformance found into the network namespace.
const (
	suiteEnv    = "SLIPWAY_E2E_SUITE"
	standInsEnv = "SLIPWAY_E2E_STAND_INS"
)

// suiteRegistry has the suite's own images.
const suiteRegistry = "registry.k8s.io"

// TestConformance runs every [Conformance] test of Kubernetes' own suite against a local cluster.
func TestConformance(t *testing.T) {
	suite, standIns := os.Getenv(suiteEnv), os.Getenv(standInsEnv) != ""
	if suite == "" {
		t.Fatal("run this test alone, with `make conformance`")
	}
	body := localSpec(1, 2) + "kubernetes: {version: " + filepath.Base(suite) + "}\n"
	var served []string
	if standIns {
		const subnet, machine = "198.18.40.0/24", "198.18.40.1"
		body = strings.Replace(body, "local: {}", "local: {subnet: "+subnet+"}", 1)
		var port int
		port, served = serveStandIns(t, suite)
		mirror := fmt.Sprintf("http://%s:%d", machine, port)
		body += fmt.Sprintf("settings: {registries: {mirrors: {%s: [%q]}}}\n", suiteRegistry, mirror)
	}
	c := newSite(t).cluster(t, "conformance", body)
	c.up(t)
	pullImages(t, c, served)

	report, err := filepath.Abs(*conformanceReport)
	check(t, err)
	runSuite(t, c, suite, report)
	judgeConformance(t, readReport(t, report), standIns)
	t.Log("the JUnit file is", report)
}

// runSuite shows the suite's progress as it goes. Ginkgo runs the serial tests last, on their own.
func runSuite(t *testing.T, c *cluster, suite, report string) {
	// The tests mostly wait, so several fit on a core.
	processes := min(4*runtime.NumCPU(), 16)
	reports := t.TempDir()
	args := []string{
		fmt.Sprint("--procs=", processes), "--timeout=6h", "--no-color", "--silence-skips",
		"--label-filter=Conformance",
	}
	if *conformanceFocus != "" {
		args = append(args, "--focus="+*conformanceFocus)
	}
	args = append(args, filepath.Join(suite, "e2e.test"), "--", "--provider=skeleton", "--disable-log-dump",
		"--kubeconfig="+c.kubeconfig(), "--kubectl-path="+os.Getenv(kubectlEnv), "--report-dir="+reports)

	cmd := exec.CommandContext(interrupted, filepath.Join(suite, "ginkgo"), args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Env = append(os.Environ(), "KUBECACHEDIR="+filepath.Join(c.dir, "kubectl-cache"))
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.dir, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		t.Log("ginkgo:", err) // The report tells which failures count.
	}
	check(t, os.MkdirAll(filepath.Dir(report), 0o755))
	check(t, os.WriteFile(report, []byte(readFile(t, filepath.Join(reports, "junit_01.xml"))), 0o644))
}

// usesSuiteImages reports whether the cluster is to pull the suite's own images, for which it needs the real network.
func usesSuiteImages() (bool, error) {
	switch *conformanceImages {
	case "upstream":
		return true, nil
	case "stand-ins":
		return false, nil
	case "":
		return os.Getenv(standInsEnv) == "" && suiteRegistryAnswers(), nil
	}
	return false, fmt.Errorf("IMAGES is %q: choose upstream or stand-ins", *conformanceImages)
}

func suiteRegistryAnswers() bool {
	ctx, cancel := context.WithTimeout(interrupted, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://"+suiteRegistry+"/v2/", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer func() { _ = response.Body.Close() }()
	return response.StatusCode == http.StatusOK
}

// prepareConformance builds the cluster's software and the suite, one after the other: each is a large compile.
func prepareConformance(standIns bool) error {
	version, err := packagedPatch(*conformanceVersion)
	if err != nil {
		return err
	}
	if err := fillCache("--set", "kubernetes.version="+version); err != nil {
		return err
	}
	if err := findTool(kubectlEnv, "kubectl", "--set", "kubernetes.version="+version); err != nil {
		return err
	}
	suite, err := filepath.Abs(filepath.Join("../bin/conformance", version))
	if err != nil {
		return err
	}
	if _, err := output("../scripts/build-conformance", version, suite, "suite"); err != nil {
		return err
	}
	if standIns {
		_, err = output("../scripts/build-conformance", version, suite, "stand-ins")
		err = errors.Join(err, os.Setenv(standInsEnv, "yes"))
	}
	return errors.Join(err, os.Setenv(suiteEnv, suite))
}

// packagedPatch returns the patch that the packages source gives for a minor version, or for "" the newest minor's.
func packagedPatch(version string) (string, error) {
	text, err := output(os.Getenv(binaryEnv), "version", "--kubernetes", "-o", "json")
	if err != nil {
		return "", err
	}
	var known struct {
		Kubernetes []struct{ Minor, Packages string }
	}
	if err := json.Unmarshal([]byte(text), &known); err != nil {
		return "", err
	}
	for _, k := range known.Kubernetes {
		if version == "" || version == k.Minor {
			return k.Packages, nil
		}
	}
	return version, nil // It is a patch already, or Slipway will say that it is unknown.
}
