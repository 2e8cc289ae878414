package gcetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	resourcemanager "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/iam/v1"
)

// identities are what IAM and the Resource Manager have of the project.
type identities struct {
	// accounts says of each whether a policy may name it yet.
	accounts map[string]bool
	roles    map[string]*iam.Role
	policy   resourcemanager.Policy
}

// newIdentities has someone else's binding, with a condition, which must come through every change.
func newIdentities() identities {
	others := &resourcemanager.Binding{Role: "roles/viewer", Members: []string{"group:auditors@example.com"}}
	others.Condition = &resourcemanager.Expr{Expression: `request.time < timestamp("2030-01-01T00:00:00Z")`}
	return identities{
		accounts: map[string]bool{}, roles: map[string]*iam.Role{},
		policy: resourcemanager.Policy{Version: 3, Etag: "0", Bindings: []*resourcemanager.Binding{others}},
	}
}

func (ids *identities) resources() []string {
	all := slices.Sorted(maps.Keys(ids.accounts))
	for _, name := range slices.Sorted(maps.Keys(ids.roles)) {
		if role := ids.roles[name]; !role.Deleted {
			all = append(all, fmt.Sprint(name, " ", role.IncludedPermissions))
		}
	}
	for _, b := range ids.policy.Bindings {
		all = append(all, fmt.Sprint("binding ", b.Role, " ", b.Members, " ", b.Condition != nil))
	}
	return all
}

// knowsAccount takes any on trust but those that Slipway makes.
func (ids *identities) knowsAccount(email string) bool {
	_, exists := ids.accounts[email]
	return exists || !strings.HasPrefix(email, "slipway-")
}

// An iamRequest has the fields of all that the stand-in takes.
type iamRequest struct {
	AccountID, RoleID   string
	Role                *iam.Role
	Policy              resourcemanager.Policy
	Options             resourcemanager.GetPolicyOptions
	Permissions         []string
	IncludedPermissions []string
}

func (c *Cloud) serveIAM(w http.ResponseWriter, r *http.Request) {
	var body iamRequest
	_ = json.NewDecoder(r.Body).Decode(&body) // Some have none.
	name, verb, _ := strings.Cut(r.PathValue("path"), ":")
	collection := regexp.MustCompile(`serviceAccounts|roles|$`).FindString(name)
	call := strings.Join(strings.Fields(r.Method+" "+collection+" "+verb), " ")
	isRead := r.Method == http.MethodGet || verb == "getIamPolicy" || verb == "testIamPermissions"

	c.mu.Lock()
	var answer any = refuse(http.StatusForbidden, "Permission denied on resource '%s'", name)
	if c.intercept == nil || !c.intercept(call, !isRead) {
		answer = c.actOnIAM(call, name, body)
	}
	c.mu.Unlock()
	c.reply(w, answer)
}

var (
	accountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)
	roleID    = regexp.MustCompile(`^[\w.]{3,64}$`)
)

func (c *Cloud) actOnIAM(call, name string, body iamRequest) any {
	role := c.roles[name]
	_, isAccount := c.accounts[path.Base(name)]
	switch {
	case call == "POST testIamPermissions":
		isLacked := func(permission string) bool { return slices.Contains(c.settings.Lacks, permission) }
		return object{"permissions": slices.DeleteFunc(body.Permissions, isLacked)}
	case call == "POST getIamPolicy" && body.Options.RequestedPolicyVersion == 3:
		return c.policy
	case call == "POST setIamPolicy":
		return c.setPolicy(body.Policy)
	case call == "POST serviceAccounts" && accountID.MatchString(body.AccountID):
		email := body.AccountID + "@" + Project + ".iam.gserviceaccount.com"
		if c.knowsAccount(email) {
			return refuse(http.StatusConflict, "Service account %s already exists.", body.AccountID)
		}
		c.accounts[email] = c.intercept != nil
	case call == "POST serviceAccounts setIamPolicy" && isAccount:
	case call == "DELETE serviceAccounts" && isAccount:
		delete(c.accounts, path.Base(name))
	case call == "POST roles" && roleID.MatchString(body.RoleID) && c.roles[name+"/"+body.RoleID] == nil:
		c.roles[name+"/"+body.RoleID] = body.Role
	case role == nil:
		return notFound(name)
	case call == "GET roles":
		return role
	case call == "POST roles undelete":
		role.Deleted = false
	case role.Deleted:
		return refuse(http.StatusBadRequest, "You can't change role %s, as it is deleted.", name)
	case call == "PATCH roles":
		role.IncludedPermissions = body.IncludedPermissions
	case call == "DELETE roles":
		role.Deleted = true // Its name stays taken for weeks.
	}
	return object{}
}

// setPolicy refuses a new account the first time, as Google does until it has spread.
func (c *Cloud) setPolicy(policy resourcemanager.Policy) any {
	if policy.Etag != c.policy.Etag || policy.Version != 3 {
		return refuse(http.StatusConflict, "There were concurrent policy changes.")
	}
	for _, binding := range policy.Bindings {
		email, isAccount := strings.CutPrefix(binding.Members[0], "serviceAccount:")
		if hasSpread, exists := c.accounts[email]; isAccount && !hasSpread {
			if exists {
				c.accounts[email] = true
			}
			return refuse(http.StatusBadRequest, "Service account %s does not exist.", email)
		}
	}
	policy.Etag += "0"
	c.policy = policy
	return policy
}
