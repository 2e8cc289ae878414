package gce

import (
	"context"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/iam/v1"

	"slipway/internal/provider"
	"slipway/internal/wait"
)

// iamLag is how long a new service account or role may stay unknown to the rest of Google Cloud.
const iamLag = 2 * time.Minute

// ownAccount returns the address of the service account that Slipway makes for the control plane.
func (g *gce) ownAccount(s *site) string {
	// A project in a domain, such as example.com:shop, has its accounts under shop.example.com.
	project := g.project
	if domain, name, scoped := strings.Cut(project, ":"); scoped {
		project = name + "." + domain
	}
	return provider.ShortName(s.uid) + "@" + project + ".iam.gserviceaccount.com"
}

func (g *gce) ownAccountPath(s *site) string {
	return "projects/" + g.project + "/serviceAccounts/" + g.ownAccount(s)
}

func (g *gce) ownRole(s *site) string {
	return "projects/" + g.project + "/roles/" + strings.ReplaceAll(provider.ShortName(s.uid), "-", "_")
}

// account returns the service account of a pool's machines, or "".
func (g *gce) account(s *site, pool string) string {
	if g.spec.NeedsOwnIdentity(pool) {
		return g.ownAccount(s)
	}
	return g.spec.NamedIdentity(pool)
}

func accountOf(i *compute.Instance) string {
	for _, account := range i.ServiceAccounts {
		return account.Email
	}
	return ""
}

func (g *gce) lacksAccount(i *compute.Instance) bool {
	return g.spec.RunsCloudControllers(g.madeWith(i).Pool) && accountOf(i) == ""
}

// obstacles name the running machines that lack an account, since only a stopped one can be given it.
func (g *gce) obstacles(s *site) (obstacles []string) {
	for _, i := range s.instances {
		if g.lacksAccount(i) && i.Status != "TERMINATED" {
			obstacles = append(obstacles, i.Name+" has no service account for services.cloud, and can get one "+
				"only while it is stopped: run `gcloud compute instances stop "+i.Name+" --zone "+path.Base(i.Zone)+
				"` and then `slipway up`, for one control-plane machine at a time")
		}
	}
	return obstacles
}

// givesOwnAccount reports whether an Apply is about to give a machine that account.
func (g *gce) givesOwnAccount(s *site, fresh []placed) bool {
	isNew := func(p placed) bool { return g.spec.NeedsOwnIdentity(p.Pool) }
	isStopped := func(i *compute.Instance) bool {
		return i.Status == "TERMINATED" && g.lacksAccount(i) && g.spec.NeedsOwnIdentity(g.madeWith(i).Pool)
	}
	return slices.ContainsFunc(fresh, isNew) || slices.ContainsFunc(s.instances, isStopped)
}

// makeIdentity makes the account, and gives it a role with just the permissions that it needs.
func (g *gce) makeIdentity(ctx context.Context, s *site) error {
	project, member := "projects/"+g.project, "serviceAccount:"+g.ownAccount(s)
	title := "Control plane of cluster " + g.spec.Name
	role := &iam.Role{Title: title, Description: g.mark(s), Stage: "GA", IncludedPermissions: g.Identity.Grants}
	err := provider.InTurn(
		func() error {
			request := &iam.CreateServiceAccountRequest{AccountId: provider.ShortName(s.uid)}
			request.ServiceAccount = &iam.ServiceAccount{DisplayName: title, Description: g.mark(s)}
			_, err := g.iam.Projects.ServiceAccounts.Create(project, request).Context(ctx).Do()
			return ignoreConflict(err)
		},
		func() error { return g.makeRole(ctx, g.ownRole(s), role) },
		func() error {
			binding := &resourcemanager.Binding{Role: g.ownRole(s), Members: []string{member}}
			return g.setBinding(ctx, g.ownRole(s), binding)
		},
		// Attaching a disk to a machine takes the right to act as that machine's account.
		func() error {
			binding := &iam.Binding{Role: "roles/iam.serviceAccountUser", Members: []string{member}}
			request := &iam.SetIamPolicyRequest{Policy: &iam.Policy{Bindings: []*iam.Binding{binding}}}
			return whileLagging(ctx, func() error {
				_, err := g.iam.Projects.ServiceAccounts.SetIamPolicy(g.ownAccountPath(s), request).Context(ctx).Do()
				return err
			})
		},
	)
	return explain("make service account "+g.ownAccount(s), err)
}

// makeRole brings one that exists up to date. A restored cluster finds its role deleted, which keeps the name taken.
func (g *gce) makeRole(ctx context.Context, name string, role *iam.Role) error {
	roles := g.iam.Projects.Roles
	have, err := roles.Get(name).Context(ctx).Do()
	if hasCode(err, http.StatusNotFound) {
		request := &iam.CreateRoleRequest{RoleId: path.Base(name), Role: role}
		_, err = roles.Create("projects/"+g.project, request).Context(ctx).Do()
		return ignoreConflict(err)
	}
	if err == nil && have.Deleted {
		_, err = roles.Undelete(name, new(iam.UndeleteRoleRequest)).Context(ctx).Do()
	}
	if err == nil {
		_, err = roles.Patch(name, role).UpdateMask("includedPermissions").Context(ctx).Do()
	}
	return err
}

// setBinding replaces the project's bindings of one role, or with nil removes them. It writes all others back as
// they are, with their conditions, and the policy's etag makes it start again if someone else has come between.
func (g *gce) setBinding(ctx context.Context, role string, binding *resourcemanager.Binding) error {
	const withConditions = 3
	ask := &resourcemanager.GetIamPolicyRequest{}
	ask.Options = &resourcemanager.GetPolicyOptions{RequestedPolicyVersion: withConditions}
	return whileLagging(ctx, func() error {
		policy, err := g.projects.Projects.GetIamPolicy(g.project, ask).Context(ctx).Do()
		if err != nil {
			return err
		}
		isOfRole := func(b *resourcemanager.Binding) bool { return b.Role == role }
		if binding == nil && !slices.ContainsFunc(policy.Bindings, isOfRole) {
			return nil
		}
		policy.Version, policy.Bindings = withConditions, slices.DeleteFunc(policy.Bindings, isOfRole)
		if binding != nil {
			policy.Bindings = append(policy.Bindings, binding)
		}
		request := &resourcemanager.SetIamPolicyRequest{Policy: policy}
		_, err = g.projects.Projects.SetIamPolicy(g.project, request).Context(ctx).Do()
		return err
	})
}

// whileLagging repeats a call that has met someone else's change, or names something that IAM does not know yet.
func whileLagging(ctx context.Context, call func() error) error {
	return wait.Patiently(ctx, iamLag, func(context.Context) error {
		err := call()
		isUnknown := hasCode(err, http.StatusBadRequest) && strings.Contains(err.Error(), "does not exist")
		if isUnknown || hasCode(err, http.StatusConflict) || hasCode(err, http.StatusNotFound) {
			return err
		}
		return wait.Final(err)
	})
}

// deleteIdentity asks IAM only if there can be one, so that other clusters need no permission there.
func (g *gce) deleteIdentity(ctx context.Context, s *site) error {
	runsAsIt := func(i *compute.Instance) bool { return accountOf(i) == g.ownAccount(s) }
	if !g.spec.MakesIdentity() && !slices.ContainsFunc(s.instances, runsAsIt) {
		return nil
	}
	accounts, roles := g.iam.Projects.ServiceAccounts, g.iam.Projects.Roles
	err := provider.InTurn(
		func() error { return g.setBinding(ctx, g.ownRole(s), nil) },
		func() error {
			role, err := roles.Get(g.ownRole(s)).Context(ctx).Do()
			if err == nil && !role.Deleted {
				_, err = roles.Delete(g.ownRole(s)).Context(ctx).Do()
			}
			return ignoreAbsent(err)
		},
		func() error {
			_, err := accounts.Delete(g.ownAccountPath(s)).Context(ctx).Do()
			return ignoreAbsent(err)
		},
	)
	return explain("delete service account "+g.ownAccount(s), err)
}

func ignoreConflict(err error) error {
	if hasCode(err, http.StatusConflict) {
		return nil
	}
	return err
}
