package cluster

import (
	"context"
	"fmt"
	"path"

	"slipway/internal/provider"
)

// Render returns what a run would send, by path: a provider's templates, and the files of each host that answers.
// It leaves secrets out. Where the cloud cannot be asked, the templates are those of a new cluster.
func (c *Cluster) Render(ctx context.Context) (map[string][]byte, error) {
	files := map[string][]byte{}
	renderer, templated := c.provider.(provider.Renderer)
	f, err := c.listMachines(ctx)
	offline := err != nil && templated && ctx.Err() == nil
	if offline {
		c.Progress.Note("the templates are those of a new cluster, with names in place of IDs, since the cloud cannot be asked: %v", err)
		c.balanced = c.needsBalancer()
		f, err = c.assign(provider.Fleet{})
	}
	if err != nil {
		return nil, err
	}
	if templated {
		want := c.want(f, true)
		if offline {
			want.UID = ""
		}
		if files, err = renderer.Templates(ctx, want); err != nil {
			return nil, err
		}
	}
	if len(f.machines) == 0 {
		c.Progress.Note("a host's files follow from its facts, so there are none until `slipway up` has made the machines")
		return files, nil
	}
	s, err := c.survey(ctx, f, nil)
	if err != nil {
		return nil, err
	}
	d, err := c.decide(ctx, s)
	if err != nil {
		return nil, err
	}
	for name, host := range d.desired.Hosts {
		for _, file := range host.Files {
			switch {
			case file.Link != "":
				file.Content = fmt.Appendf(nil, "(a link to %s)\n", file.Link)
			case file.Secret:
				file.Content = []byte("(secret, not shown)\n")
			}
			files[path.Join("hosts", name, file.Path)] = file.Content
		}
	}
	return files, d.Incomplete()
}
