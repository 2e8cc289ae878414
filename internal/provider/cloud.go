package provider

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"slipway/internal/spec"
)

// maxRequests bounds the machines that a cloud is asked about at once.
const maxRequests = 16

// The formats of what a cloud keeps of a cluster. A cluster stays in the one that it was made in.
const (
	// FirstFormat has the looser defaults of the first release.
	FirstFormat = 1
	Format      = 2
)

// Strict reports whether a cluster of some format has the defaults of firewall.strict.
func Strict(c *spec.Cluster, format int) bool {
	return *cmp.Or(c.Firewall.Strict, new(format > FirstFormat))
}

// ShortName is for resources whose names are short, or are shared with other regions and clusters.
func ShortName(uid string) string { return fmt.Sprintf("slipway-%.10x", sha256.Sum256([]byte(uid))) }

// Hashed returns CLUSTER-TYPE[-SUBTYPE]-HEX. The digits only look random: a run that was killed before the
// cloud listed its machine asks for the same name again, and so makes no second one.
func Hashed(c *spec.Cluster, pool string, taken func(string) bool) string {
	for n := 1; ; n++ {
		if name := c.NamePrefix(pool) + fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, c.Name, "/", pool, "/", n)))[:5]; !taken(name) {
			return name
		}
	}
}

// A Tag is one of those that bin/cluster gave a machine.
type Tag struct{ Key, Value string }

func (t Tag) String() string { return t.Key + "-" + t.Value }

var notInTag = regexp.MustCompile(`[^a-z0-9]+`)

// Tags returns a machine's tags of both of bin/cluster's eras. An empty creator is left out.
func Tags(c *spec.Cluster, pool, creator string) []Tag {
	kind, subtype := c.HostType(pool)
	tags := []Tag{{"clusterid", c.Name}, {"environment", cmp.Or(c.Environment, "dev")}, {"host-type", kind}, {"sub-host-type", cmp.Or(subtype, "default")},
		{"env", c.Name}, {"env-host-type", c.Name + "-openshift-" + kind}}
	if creator = strings.Trim(notInTag.ReplaceAllString(strings.ToLower(creator), "-"), "-"); creator != "" {
		tags = append(tags, Tag{"created-by", creator})
	}
	return tags
}

// DiskByID is the DataDisk of a volume with a serial number.
func DiskByID(serial string) string {
	return "/dev/disk/by-id/*" + regexp.MustCompile(`[^\w-]`).ReplaceAllString(serial, "?") + "*"
}

// Changes say how a machine differs from what its pool would make now.
type Changes []string

// Compare adds a setting if it differs.
func (c *Changes) Compare(name string, was, now any) {
	if was, now := fmt.Sprint(was), fmt.Sprint(now); was != now {
		*c = append(*c, fmt.Sprintf("%s %s → %s", name, cmp.Or(was, "none"), cmp.Or(now, "none")))
	}
}

// Zone adds a zone that is not among those listed, if any are.
func (c *Changes) Zone(was string, now []string) {
	if len(now) > 0 && !slices.Contains(now, was) {
		c.Compare("zone", was, strings.Join(now, " or "))
	}
}

// OnlyUID returns the UID that all of a cluster's resources carry; none for no resources.
func OnlyUID(cluster string, uids []string) (string, error) {
	if uids = slices.Compact(slices.Sorted(slices.Values(uids))); len(uids) > 1 {
		return "", fmt.Errorf("there are %d clusters named %s here, with the UIDs %s: delete the resources that carry the wrong one, or give them another name",
			len(uids), cluster, strings.Join(uids, " and "))
	}
	return strings.Join(uids, ""), nil
}

// CheckUID refuses to add to a cluster that another run has made.
func CheckUID(cluster, have, want string) error {
	if have != "" && have != want {
		return fmt.Errorf("cluster %s has UID %s, not %s: another run has made it, so run the command again", cluster, have, want)
	}
	return nil
}

// Each works on several items at once, each to its end, and keeps every error.
func Each[T any](items []T, work func(T) error) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxRequests)
	for i, item := range items {
		group.Go(func() error { errs[i] = work(item); return nil })
	}
	_ = group.Wait()
	return errors.Join(errs...)
}

// Together is Each for functions.
func Together(jobs ...func() error) error {
	return Each(jobs, func(job func() error) error { return job() })
}

// InTurn runs one step after another, up to the first that fails.
func InTurn(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// Env returns the first of the variables that is set and not empty.
func (o Options) Env(names ...string) string {
	for _, name := range names {
		if value, _ := o.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// Explained returns an error in Slipway's words, through which the cloud's own can still be examined.
func Explained(text string, cause error) error { return explained{text, cause} }

type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }
