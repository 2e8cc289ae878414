package gcetest

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	root          = "https://www.googleapis.com/compute/v1/"
	pageSize      = 2
	operationTime = 10 * time.Millisecond
)

func furnished() map[string]object {
	const shared = "projects/" + Host + "/global/networks/shared"
	const subnet = "projects/" + Host + "/regions/us-central1/subnetworks/apps"
	things := map[string]object{
		"projects/" + Project + "/global/networks/default":        {"autoCreateSubnetworks": true},
		"projects/debian-cloud/global/images/debian-13-trixie-v1": {},
		shared: {"subnetworks": []string{root + subnet}},
		subnet: {"network": root + shared},
	}
	for p, thing := range things {
		maps.Copy(thing, object{"name": path.Base(p), "selfLink": root + p, "id": "1"})
	}
	return things
}

// paths are those of a collection in a zone or region, or in all for "".
func (c *Cloud) paths(scope, collection string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.things)), func(p string) bool {
		return path.Base(path.Dir(p)) != collection || !strings.HasPrefix(p, scope)
	})
}

func notFound(p string) *refusal {
	return refuse(http.StatusNotFound, "The resource '%s' was not found", p)
}

func (c *Cloud) act(m *method, p string, query url.Values, body object) any {
	switch m.ID {
	case "compute.machineTypes.get":
		return machineType(p)
	case "compute.regions.get":
		return c.region(p)
	}
	verb := path.Ext(m.ID)[1:]
	switch verb {
	case "list", "aggregatedList":
		return c.list(p, query, verb == "aggregatedList")
	case "insert":
		return c.insert(p+"/"+body["name"].(string), body)
	case "wait":
		if op := c.operations[path.Base(path.Dir(p))]; projectOf(op.SelfLink) == projectOf(p) {
			return op
		}
		return notFound(p)
	case "getFromFamily":
		p = strings.Replace(p, "family/debian-13", "debian-13-trixie-v1", 1)
	case "get", "delete", "patch":
	default:
		p = path.Dir(p)
	}
	thing := c.things[p]
	if thing == nil {
		return notFound(p)
	}
	switch verb {
	case "get", "getFromFamily":
		return thing
	case "delete":
		return c.delete(p)
	case "getGuestAttributes":
		kind, key, published := strings.Cut(c.hostKeys[path.Base(p)], " ")
		if !published {
			return notFound("hostkeys/")
		}
		return object{"queryValue": object{"items": []object{{"namespace": "hostkeys", "key": kind, "value": key}}}}
	case "listInstances":
		var members []object
		for _, member := range c.members[p] {
			members = append(members, object{"instance": member})
		}
		members, next := page(members, query)
		return object{"items": members, "nextPageToken": next}
	}
	return c.change(verb, p, thing, body)
}

func (c *Cloud) change(verb, p string, thing, body object) any {
	switch verb {
	case "patch":
		if body["fingerprint"] != thing["fingerprint"] {
			return refuse(http.StatusPreconditionFailed, "Invalid fingerprint.")
		}
		maps.Copy(thing, body)
	case "setTags":
		thing["tags"] = body
	case "setServiceAccount":
		if thing["status"] != "TERMINATED" {
			return refuse(http.StatusBadRequest, "The instance must be stopped before the account can be changed.")
		}
		thing["serviceAccounts"] = []any{body}
	case "start":
		if nic := thing["networkInterfaces"].([]any)[0].(object); !c.isReserved(nic) {
			c.publish(nic)
		}
		thing["status"] = "RUNNING"
	case "stop":
		thing["status"] = "TERMINATED"
	case "addInstances", "removeInstances":
		for _, member := range body["instances"].([]any) {
			link := member.(object)["instance"].(string)
			c.members[p] = slices.DeleteFunc(c.members[p], func(have string) bool { return have == link })
			if verb == "addInstances" {
				c.members[p] = append(c.members[p], link)
			}
		}
	default:
		c.t.Errorf("the stand-in cannot %s %s", verb, p)
	}
	return c.operate(p, func() *refusal { return nil })
}

func page[T any](all []T, query url.Values) (items []T, next string) {
	first, _ := strconv.Atoi(query.Get("pageToken")) // the first page has none
	if items = all[min(first, len(all)):]; len(items) > pageSize {
		return items[:pageSize], strconv.Itoa(first + pageSize)
	}
	return items, ""
}

// list pages before it filters, as Google's does, so that a page may be empty and yet not the last.
func (c *Cloud) list(p string, query url.Values, aggregated bool) object {
	key, want, _ := strings.Cut(strings.Replace(query.Get("filter"), ":", "=", 1), "=")
	collection, flat, scoped := path.Base(p), []object{}, map[string]map[string][]object{}
	paths, next := page(c.paths("projects/"+projectOf(p)+"/", collection), query)
	for _, p := range paths {
		have := c.things[p][key]
		if labels, ok := c.things[p]["labels"].(object); ok && strings.HasPrefix(key, "labels.") {
			have = labels[strings.TrimPrefix(key, "labels.")]
		}
		if scope := strings.Join(strings.Split(p, "/")[2:4], "/"); key == "" || have == want || want == "*" && have != nil {
			flat, scoped[scope] = append(flat, c.things[p]), map[string][]object{collection: append(scoped[scope][collection], c.things[p])}
		}
	}
	if aggregated {
		return object{"items": scoped, "nextPageToken": next}
	}
	return object{"items": flat, "nextPageToken": next}
}

var reference = regexp.MustCompile(`projects/[\w/-]+`)

// references are the paths of the other resources that one needs. Machine and disk types are taken on trust.
func references(thing object) []string {
	thing = maps.Clone(thing)
	maps.DeleteFunc(thing, func(key string, _ any) bool { return slices.Contains([]string{"selfLink", "zone", "subnetworks"}, key) })
	text, _ := json.Marshal(thing) // it came from JSON
	return slices.DeleteFunc(reference.FindAllString(string(text), -1), func(p string) bool { return strings.Contains(p, "Types/") })
}

func (c *Cloud) insert(p string, thing object) any {
	if c.things[p] != nil {
		return refuse(http.StatusConflict, "The resource '%s' already exists", p)
	}
	for _, needed := range references(thing) {
		if c.things[needed] == nil {
			return notFound(needed)
		}
	}
	collection := path.Base(path.Dir(p))
	if answer := c.objection(collection, p, thing); answer != nil {
		return answer
	}
	c.serial++
	maps.Copy(thing, object{"selfLink": root + p, "id": strconv.Itoa(c.serial), "creationTimestamp": time.Now().Format(time.RFC3339), "fingerprint": "AA=="})
	if strings.Contains(p, "/zones/") {
		thing["zone"] = root + path.Dir(path.Dir(p))
	}
	if quota := c.settings.Quota; collection == "instances" && quota > 0 && len(c.paths("", collection)) >= quota {
		return c.operate(p, func() *refusal {
			return refuse(http.StatusForbidden, "Quota 'INSTANCES' exceeded.  Limit: %d.0 in region us-central1.", quota)
		})
	}
	c.things[p], thing["status"] = thing, "PROVISIONING"
	return c.operate(p, func() *refusal {
		thing["status"] = "RUNNING"
		switch collection {
		case "addresses":
			if thing["address"] == nil {
				thing["address"] = fmt.Sprint("203.0.113.", c.serial%250+1)
			}
		case "instances":
			c.connect(thing["networkInterfaces"].([]any)[0].(object))
		}
		return nil
	})
}

func (c *Cloud) connect(nic object) {
	c.serial++
	nic["networkIP"] = fmt.Sprintf("10.10.%d.%d", c.serial/250, c.serial%250+2)
	if given := c.settings.Addresses; len(given) > 0 {
		nic["networkIP"], c.settings.Addresses = given[0], given[1:]
	}
	c.publish(nic)
}

// publish gives an interface that is to have a public address a new one.
func (c *Cloud) publish(nic object) {
	c.serial++
	if configs, public := nic["accessConfigs"].([]any); public {
		configs[0].(object)["natIP"] = fmt.Sprint("198.51.100.", c.serial%250+1)
	}
}

func (c *Cloud) isReserved(nic object) bool {
	configs, public := nic["accessConfigs"].([]any)
	return public && slices.ContainsFunc(c.paths("", "addresses"), func(p string) bool {
		return c.things[p]["address"] == configs[0].(object)["natIP"]
	})
}

func (c *Cloud) delete(p string) any {
	for user, thing := range c.things {
		if slices.Contains(references(thing), p) {
			return refuse(http.StatusBadRequest, "The resource '%s' is already being used by '%s'", p, user)
		}
	}
	if user := c.paths("", "instances"); path.Base(path.Dir(p)) == "addresses" &&
		slices.ContainsFunc(user, func(instance string) bool { return path.Base(instance) == path.Base(p) }) {
		return refuse(http.StatusBadRequest, "The address resource '%s' is already being used", p)
	}
	id := c.things[p]["id"]
	return c.operate(p, func() *refusal {
		if c.things[p]["id"] == id {
			delete(c.things, p)
			delete(c.members, p)
			delete(c.hostKeys, path.Base(p))
		}
		for group, members := range c.members {
			c.members[group] = slices.DeleteFunc(members, func(member string) bool { return member == root+p })
		}
		return nil
	})
}

type operation struct {
	Name     string `json:"name"`
	SelfLink string `json:"selfLink"`
	Status   string `json:"status"`
	Zone     string `json:"zone,omitempty"`
	Region   string `json:"region,omitempty"`
	Code     int    `json:"httpErrorStatusCode,omitempty"`
	Error    object `json:"error,omitempty"`
}

// operate does its work a little later, whether or not anyone waits.
func (c *Cloud) operate(p string, work func() *refusal) *operation {
	op := &operation{Name: fmt.Sprint("operation-", len(c.operations)), Status: "RUNNING"}
	op.SelfLink = root + "projects/" + projectOf(p) + "/global/operations/" + op.Name
	if scope := root + path.Dir(path.Dir(p)); strings.Contains(p, "/zones/") {
		op.Zone = scope
	} else if strings.Contains(p, "/regions/") {
		op.Region = scope
	}
	c.operations[op.Name] = op
	time.AfterFunc(operationTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if refused := work(); refused != nil {
			op.Code = refused.Code
			op.Error = object{"errors": []object{{"code": refused.reason, "message": refused.Message}}}
		}
		op.Status = "DONE"
	})
	return op
}
