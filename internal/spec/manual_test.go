package spec

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A part of a spec must be valid over one of these.
var manualBases = []string{
	"",
	"provider: {local: {}}\npools: {master: {roles: [control-plane, etcd], count: 1}, compute: {roles: [worker, nfs], count: 1}}",
	"machine: {image: debian-13}\npools: {master: {roles: [control-plane, etcd], count: 1}}",
	"provider: {ssh: {}}\npools: {master: {roles: [control-plane, etcd]}, compute: {roles: [worker]}}\nhosts: {one.example.com: {pool: master}}",
}

func loadPart(name, text string) (errs []string) {
	for _, base := range manualBases {
		_, err := Load([]Input{{Name: "base", Data: []byte("apiVersion: slipway/v1\nkind: Cluster\nname: demo\n" + base)}, {Name: name, Data: []byte(text)}}, nil)
		if err == nil {
			return nil
		}
		errs = append(errs, err.Error())
	}
	return errs
}

func manualFiles(t *testing.T, patterns ...string) map[string]string {
	files := map[string]string{}
	for _, pattern := range patterns {
		names, _ := filepath.Glob("../../" + pattern)
		if len(names) == 0 {
			t.Fatalf("there is no %s", pattern)
		}
		for _, name := range names {
			text, err := os.ReadFile(name)
			if err != nil {
				t.Fatal(err)
			}
			files[name] = string(text)
		}
	}
	return files
}

func TestEveryExampleIsValid(t *testing.T) {
	for name, text := range manualFiles(t, "examples/*.yaml") {
		if _, err := Load([]Input{{Name: name, Data: []byte(text)}}, nil); err != nil {
			t.Error(err)
		}
	}
	for name, text := range manualFiles(t, "examples/hooks/*/hooks.yaml") {
		if errs := loadPart(name, text); errs != nil {
			t.Error(strings.Join(errs, "\nor: "))
		}
	}
}

func TestTheManualsYAMLAndLinks(t *testing.T) {
	block, link := regexp.MustCompile("(?s)```yaml\n(.*?)```"), regexp.MustCompile(`\]\(([^):#]*)(#[^)]*)?\)`)
	heading, notInAnchor := regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	for name, page := range manualFiles(t, "*.md", "docs/*.md") {
		for _, found := range block.FindAllStringSubmatch(page, -1) {
			if errs := loadPart(name, found[1]); errs != nil {
				t.Errorf("%s\n%s", found[1], strings.Join(errs, "\nor: "))
			}
		}
		for _, found := range link.FindAllStringSubmatch(page, -1) {
			target := filepath.Join(filepath.Dir(name), found[1])
			if found[1] == "" {
				target = name
			}
			_, err := os.Stat(target)
			text, _ := os.ReadFile(target) // a folder has no headings
			anchors := []string{""}
			for _, h := range heading.FindAllStringSubmatch(string(text), -1) {
				anchors = append(anchors, "#"+strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			if err != nil || !slices.Contains(anchors, found[2]) {
				t.Errorf("%s links to %s%s, which is not there", name, found[1], found[2])
			}
		}
	}
}
