package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// A Manifest is one of the user's files of objects.
type Manifest struct{ Name, Text string }

const (
	customGroup = "custom resources"
	fromSlipway = "Slipway's own objects"
)

// replaceableKinds are those of which Slipway only needs one to exist, so the user's own takes the place of ours.
var replaceableKinds = []string{"Namespace", "GatewayClass"}

// manifests go in two groups. Custom resources wait for the charts, which may bring their definitions.
func (c *cluster) manifests(state *desired.State) error {
	var objects []desired.Object
	from := map[record.Object]string{}
	for _, o := range state.Objects {
		if o.Group != desired.Definitions {
			from[o.Ref()] = fromSlipway
		}
	}
	for _, m := range c.Manifests {
		parsed, err := parseObjects(desired.Manifests, m.Text)
		if err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
		for _, o := range parsed {
			// The user's own copy of a definition takes the place of ours.
			state.Objects = slices.DeleteFunc(state.Objects, func(ours desired.Object) bool {
				return ours.Group == desired.Definitions && ours.Ref() == o.Ref()
			})
			other, twice := from[o.Ref()]
			if other == fromSlipway && slices.Contains(replaceableKinds, o.GetKind()) {
				i := slices.IndexFunc(state.Objects, func(ours desired.Object) bool { return ours.Ref() == o.Ref() })
				state.Objects[i].Unstructured = o.Unstructured
				continue
			}
			if twice {
				return fmt.Errorf("%s: %s is also in %s: keep one", m.Name, o.Ref(), other)
			}
			from[o.Ref()] = m.Name
			if group := o.GroupVersionKind().Group; strings.Contains(group, ".") && !builtIn(group) {
				o.Group = customGroup
			}
			objects = append(objects, o)
		}
	}
	first := map[string]int{"Namespace": -2, "CustomResourceDefinition": -1}
	slices.SortStableFunc(objects, func(a, b desired.Object) int { return first[a.GetKind()] - first[b.GetKind()] })
	state.Objects = append(state.Objects, objects...)
	state.Services = append(state.Services,
		desired.Service{Name: desired.Manifests, BeforeCharts: true, Key: "services.manifests"},
		desired.Service{Name: customGroup, Needs: []string{desired.Charts}, Key: "services.manifests"})
	return nil
}

func builtIn(group string) bool {
	name, found := strings.CutSuffix(group, ".k8s.io")
	return found && (!strings.Contains(name, ".") || name == "rbac.authorization" || name == "flowcontrol.apiserver")
}

func (c *cluster) charts(state *desired.State) error {
	for _, name := range slices.Sorted(maps.Keys(c.Spec.Services.Charts)) {
		cfg := c.Spec.Services.Charts[name]
		values, err := json.Marshal(cfg.Values)
		if err != nil {
			return fmt.Errorf("services.charts.%s.values: %w", name, err)
		}
		hash := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %s %x", cfg.Chart, cfg.Repo, cfg.Version, values, c.ChartFiles[name]))
		state.Charts = append(state.Charts, desired.Chart{Chart: cfg, Values: values, Hash: fmt.Sprintf("%x", hash), Release: Release(name, cfg)})
	}
	return nil
}

// Release identifies one of the spec's charts.
func Release(name string, chart spec.Chart) record.Release {
	return record.Release{Name: name, Namespace: cmp.Or(chart.Namespace, "default")}
}
