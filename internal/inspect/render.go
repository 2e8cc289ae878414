package inspect

import (
	"context"
	"fmt"
	"path"

	"slipway/internal/decide"
	"slipway/internal/engine"
	"slipway/internal/provider"
	"slipway/internal/world"
)

// Render returns what an engine's run would send, by path: a provider's templates, and the files of each host that
// answers. It leaves secrets out. Where the cloud cannot be asked, the templates are those of a new cluster.
func (c Cluster) Render(ctx context.Context, e *engine.Engine) (map[string][]byte, error) {
	w, files, err := c.templates(ctx, e.Intent)
	if err != nil {
		return nil, err
	}
	var d *decide.Decision
	if len(w.Machines) > 0 {
		if d, err = e.Plan(ctx); err != nil {
			return nil, err
		}
	}
	if d == nil || d.Desired == nil {
		c.Progress.Note("a host's files follow from its facts, " +
			"so there are none until `slipway up` has the machines running")
		return files, nil
	}
	for name, wanted := range d.Desired.Hosts {
		for _, file := range wanted.Files {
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

// templates lists the machines, and returns what a provider that works from templates would send for them.
func (c Cluster) templates(ctx context.Context, intent *decide.Intent) (*world.World, map[string][]byte, error) {
	w, err := c.Observer().List(ctx, world.Scope{})
	renderer, templated := c.Provider().(provider.Renderer)
	if !templated || ctx.Err() != nil {
		return w, map[string][]byte{}, err
	}
	offline := err != nil
	if offline {
		c.Progress.Note("the templates are those of a new cluster, with names in place of IDs, "+
			"since the cloud cannot be asked: %v", err)
		empty := world.Fleet{HasProvider: true, Balanced: c.NeedsBalancer()}
		if w, err = c.Observer().Assign(empty, world.Scope{}); err != nil {
			return nil, nil, err
		}
	}
	want := decide.Want(w, intent)
	if offline {
		want.UID = ""
	}
	files, err := renderer.Templates(ctx, want)
	return w, files, err
}
