package kube

import (
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

var (
	deprecatedLine = regexp.MustCompile(`(?m)^apiserver_requested_deprecated_apis\{(.*)\} 1$`)
	metricLabel    = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// Doomed returns the APIs that a version has dropped, of those that any server has been asked for since it started.
func (c *Client) Doomed(ctx context.Context, target string) (apis []string, err error) {
	for _, s := range c.servers {
		metrics, err := s.rest.Get().AbsPath("/metrics").MaxRetries(0).Timeout(callLimit).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		apis = append(apis, doomed(string(metrics), version.MustParseGeneric(target))...)
	}
	return slices.Compact(slices.Sorted(slices.Values(apis))), nil
}

func doomed(metrics string, target *version.Version) (apis []string) {
	for _, line := range deprecatedLine.FindAllStringSubmatch(metrics, -1) {
		labels := map[string]string{}
		for _, label := range metricLabel.FindAllStringSubmatch(line[1], -1) {
			labels[label[1]] = label[2]
		}
		if removed, err := version.ParseGeneric(labels["removed_release"]); err == nil && target.AtLeast(removed) {
			apis = append(apis, strings.Join([]string{path.Join(labels["group"], labels["version"]), labels["resource"]}, " "))
		}
	}
	return apis
}
