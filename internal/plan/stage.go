package plan

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"slipway/internal/desired"
	"slipway/internal/spec"
	"slipway/internal/topology"
)

// stage gives every host its packages, programs and files, all hosts at once.
func (p *planner) stage(stored *Op) (staged []*Op) {
	hosts, prepared := p.inPlay(), map[*topology.Host]*Op{}
	p.noteSkipped()
	for _, h := range hosts {
		prepared[h] = stored
	}
	p.hooks(p.Spec, spec.BeforeInstall, p.Desired, hosts, prepared)
	for _, h := range hosts {
		hp := diffHost(h, p.Desired.Hosts[h.Name])
		p.hosts = append(p.hosts, hp)
		p.noteEditedFiles(hp)
		packages := p.installPackages(hp, prepared[h])
		var put *Op
		if len(hp.firstChanges) > 0 {
			put = &Op{Host: h, Action: hp.first, Effect: Adds, Changes: hp.firstChanges}
			if !h.Facts.Programs["tar"] {
				put.Needs = []*Op{packages}
			}
			p.add(put, prepared[h])
		}
		hp.ready = p.all(prepared[h], packages, put)
		hp.base = hp.ready
		staged = append(staged, hp.ready)
	}
	p.staged = p.ended(staged...)
	return staged
}

// inPlay returns the hosts that this run may change.
func (p *planner) inPlay() []*topology.Host {
	return slices.DeleteFunc(answering(p.Hosts), func(h *topology.Host) bool { return p.Skipped[h.Name] != "" })
}

// noteSkipped names each host that is left alone, or for a --limit in a large cluster those that differ.
func (p *planner) noteSkipped() {
	for _, name := range slices.Sorted(maps.Keys(p.Skipped)) {
		state := "is left as it is"
		if want := p.Desired.Hosts[name]; want != nil {
			i := slices.IndexFunc(p.Hosts, func(h *topology.Host) bool { return h.Name == name })
			hp := diffHost(p.Hosts[i], want)
			_, leftovers := hp.leftovers(p.Desired.Hooks[name])
			if len(hp.firstChanges)+len(hp.tiers)+len(leftovers) > 0 {
				state += ", although it differs from the spec"
			} else if p.Limited && len(p.Skipped) > 10 {
				continue
			}
		}
		p.Notes = append(p.Notes, fmt.Sprintf("%s %s and %s", name, p.Skipped[name], state))
	}
	if p.Limited {
		p.Notes = append(p.Notes, "with --limit, the hosted services and all other hosts are left as they are")
	}
}

func (p *planner) installPackages(hp *hostPlan, needs *Op) *Op {
	install := InstallPackages{Env: hp.want.ProxyEnv, Upgrade: p.UpdatePackagesOn == hp.Name}
	var changes []Change
	if install.Upgrade {
		changes = append(changes, Change{Verb: Update, What: "all packages"})
	}
	for _, pkg := range hp.want.Packages {
		if !hp.Facts.Programs[pkg.Program] {
			install.Packages = append(install.Packages, pkg)
			changes = append(changes, Change{Verb: Create, What: "package " + pkg.Name})
		}
	}
	if len(changes) == 0 {
		return nil
	}
	return p.add(&Op{Host: hp.Host, Action: install, Effect: Adds, Changes: changes}, needs)
}

func (p *planner) importImages() {
	for _, hp := range p.hosts {
		var action ImportImages
		var changes []Change
		// A containerd that was healthy before and is stopped now still has its images.
		unseen := hp.Facts.Images == nil && hp.Facts.Units["containerd"].Applied != ""
		for _, s := range hp.want.Software {
			if s.Image == "" {
				continue
			}
			archive := path.Join(desired.SoftwareDir(s), s.Files[0].Name)
			_, sent := hp.Facts.Software[archive]
			if hp.Facts.Images[s.Image] {
				continue
			}
			action.Archives = append(action.Archives, archive)
			if !unseen || !sent {
				changes = append(changes, Change{Verb: Create, What: "image " + s.Image})
			}
		}
		if len(action.Archives) > 0 {
			hp.ready = p.add(&Op{Host: hp.Host, Action: action, Effect: effectOf(changes), Changes: changes}, hp.ready)
		}
	}
}

func effectOf(changes []Change) Effect {
	if len(changes) == 0 {
		return Checks
	}
	return Adds
}

// tidy comes last on each host: until then a failed change can go back to the old programs.
func (p *planner) tidy() {
	for _, hp := range p.hosts {
		if action, changes := hp.leftovers(p.Desired.Hooks[hp.Name]); len(changes) > 0 {
			op := &Op{Host: hp.Host, Action: action, Effect: Adds, Changes: changes}
			if len(action.Units) > 0 {
				op.Effect = Disrupts
			}
			p.add(op, hp.ready, hp.base)
		}
	}
}
