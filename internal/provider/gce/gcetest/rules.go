package gcetest

import (
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/compute/v1"
)

func projectOf(link string) string {
	_, rest, _ := strings.Cut(link, "projects/")
	project, _, _ := strings.Cut(rest, "/")
	return project
}

// machineType knows the standard types of a few series. Zones that end in f lack N4.
func machineType(p string) any {
	parts := strings.Split(path.Base(p), "-")
	cpus, err := strconv.Atoi(parts[len(parts)-1])
	isSeries := slices.Contains([]string{"e2", "n1", "n2", "n4", "c4"}, parts[0])
	if err != nil || !isSeries || parts[0] == "n4" && strings.Contains(p, "-f/") {
		return notFound(p)
	}
	return object{"name": path.Base(p), "guestCpus": cpus}
}

// region has the quotas of a new project.
func (c *Cloud) region(p string) any {
	instances := len(c.paths("", "instances"))
	quotas := []object{
		{"metric": "CPUS", "limit": 24, "usage": 2 * instances}, {"metric": "SSD_TOTAL_GB", "limit": 500},
	}
	if c.settings.Quota > 0 {
		quotas = append(quotas, object{"metric": "INSTANCES", "limit": c.settings.Quota, "usage": instances})
	}
	return object{"name": path.Base(p), "quotas": quotas}
}

// objection returns a refusal, or an operation that fails, where Google's documentation has a rule against an insert.
func (c *Cloud) objection(collection, p string, thing object) any {
	network, _ := thing["network"].(string)
	switch {
	case collection == "instances":
		return c.objectionToInstance(p, thing)
	case collection == "firewalls" && projectOf(network) != projectOf(p):
		return refuse(http.StatusBadRequest, "Cross-project references for this resource are not allowed.")
	case collection == "subnetworks":
		return c.notReadyAtFirst(p, network)
	}
	return nil
}

// notReadyAtFirst refuses the first use of a new network, and fails the operation of the second.
func (c *Cloud) notReadyAtFirst(p, network string) any {
	thing := c.things[strings.TrimPrefix(network, root)]
	uses, _ := thing["uses"].(int)
	thing["uses"] = uses + 1
	notReady := refuse(http.StatusBadRequest, "The resource '%s' is not ready", network)
	switch {
	case c.intercept != nil: // The pauses would only slow a test of many clusters down.
	case uses == 0:
		return notReady.because("resourceNotReady")
	case uses == 1:
		return c.operate(p, func() *refusal { return notReady.because("RESOURCE_NOT_READY") })
	}
	return nil
}

func (c *Cloud) objectionToInstance(p string, thing object) any {
	var i compute.Instance
	text, _ := json.Marshal(thing) // It came from JSON.
	_ = json.Unmarshal(text, &i)
	series, _, _ := strings.Cut(path.Base(i.MachineType), "-")
	diskType := path.Base(i.Disks[0].InitializeParams.DiskType)
	turnsOSLoginOff := slices.ContainsFunc(i.Metadata.Items, func(item *compute.MetadataItems) bool {
		return item.Key == "enable-oslogin" && *item.Value == "FALSE"
	})
	fail := func(r *refusal) any { return c.operate(p, func() *refusal { return r }) }
	switch {
	case strings.HasSuffix(series, "4") != strings.HasPrefix(diskType, "hyperdisk"):
		return refuse(http.StatusBadRequest, "%s disk type cannot be used by %s machine type.", diskType, series)
	case c.settings.RequireOSLogin && turnsOSLoginOff:
		return fail(refuse(http.StatusPreconditionFailed, "Constraint constraints/compute.requireOsLogin violated."))
	case len(i.ServiceAccounts) > 0 && !c.knowsAccount(i.ServiceAccounts[0].Email):
		return fail(refuse(http.StatusBadRequest, "The service account was not found."))
	case i.Scheduling != nil && slices.Contains(c.settings.Full, path.Base(path.Dir(path.Dir(p)))):
		return fail(refuse(http.StatusServiceUnavailable, "The zone does not have enough resources available.").
			because("ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS"))
	}
	return nil
}
