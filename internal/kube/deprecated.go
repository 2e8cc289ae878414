package kube

import (
	"context"
	"path"
	"regexp"
	"slices"

	"slipway/internal/facts"
)

var (
	deprecatedLine = regexp.MustCompile(`(?m)^apiserver_requested_deprecated_apis\{(.*)\} 1$`)
	metricLabel    = regexp.MustCompile(`(\w+)="([^"]*)"`)
)

// DeprecatedAPIs returns those with an end that any server has been asked for since it started.
func (c *Client) DeprecatedAPIs(ctx context.Context) (apis []facts.DeprecatedAPI, err error) {
	for _, s := range c.servers {
		metrics, err := s.rest.Get().AbsPath("/metrics").MaxRetries(0).Timeout(callLimit).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		for _, labels := range samples(deprecatedLine, metrics) {
			name := path.Join(labels["group"], labels["version"]) + " " + labels["resource"]
			api := facts.DeprecatedAPI{Name: name, RemovedIn: labels["removed_release"]}
			if api.RemovedIn != "" && !slices.Contains(apis, api) {
				apis = append(apis, api)
			}
		}
	}
	return apis, nil
}

// samples returns the labels of each line of metrics that matches. The pattern's first group holds them.
func samples(pattern *regexp.Regexp, metrics []byte) (all []map[string]string) {
	for _, line := range pattern.FindAllSubmatch(metrics, -1) {
		labels := map[string]string{}
		for _, label := range metricLabel.FindAllSubmatch(line[1], -1) {
			labels[string(label[1])] = string(label[2])
		}
		all = append(all, labels)
	}
	return all
}
