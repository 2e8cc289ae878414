package local

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"slipway/internal/provider"
)

const (
	format = 1

	// runRoot holds what is true only until the next boot.
	runRoot = "/run/slipway-local"

	baseDir     = "base"
	machinesDir = "machines"
	clientKey   = "id_ed25519"
)

// A cluster is the stored account of one cluster. Each thing is written here before it is made.
type cluster struct {
	Format int    `json:"format"`
	UID    string `json:"uid"`
	// ID is in the name of every link, cgroup, container and firewall table.
	ID       string       `json:"id"`
	Subnet   netip.Prefix `json:"subnet"`
	Machines []machine    `json:"machines"` // sorted by name
	Balanced bool         `json:"balanced"`
	// Networks are the isolated ones. One stays until the cluster goes, and keeps its place, which names its links.
	Networks []isolated `json:"networks,omitempty"`

	dir string
}

type machine struct {
	Name    string     `json:"name"`
	Pool    string     `json:"pool"`
	Address netip.Addr `json:"address"`
	// Addresses are by isolated network.
	Addresses map[string]netip.Addr `json:"addresses,omitempty"`
}

func newCluster(dir, uid string, subnet netip.Prefix) *cluster {
	sum := sha256.Sum256([]byte(uid + "\x00" + dir))
	return &cluster{Format: format, UID: uid, ID: fmt.Sprintf("%x", sum[:4]), Subnet: subnet, dir: dir}
}

// loadCluster returns nil if dir holds no cluster.
func loadCluster(dir string) (*cluster, error) {
	c := &cluster{dir: dir}
	path := c.path(recordFile)
	err := readJSON(path, c)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case errors.Is(err, fs.ErrPermission) && needRoot() != nil:
		return nil, needRoot()
	case c.Format > format:
		return nil, fmt.Errorf("%s has format %d, and this Slipway knows %d: use a newer Slipway", path, c.Format, format)
	case err != nil:
		return nil, fmt.Errorf("read %s: %w", path, err)
	case c.UID == "" || !bridgeName.MatchString(c.bridge()) || !c.Subnet.IsValid():
		return nil, fmt.Errorf("%s lacks the cluster's uid, id or subnet: restore the file", path)
	}
	return c, nil
}

func (c *cluster) save() error { return writeJSON(c.path(recordFile), c) }

func (c *cluster) path(elem ...string) string { return filepath.Join(c.dir, filepath.Join(elem...)) }

func (c *cluster) runPath(elem ...string) string {
	return filepath.Join(runRoot, c.ID, filepath.Join(elem...))
}

func (c *cluster) gateway() netip.Addr  { return c.Subnet.Addr().Next() }
func (c *cluster) endpoint() netip.Addr { return c.gateway().Next() }

func (c *cluster) machine(name string) (machine, bool) {
	i := slices.IndexFunc(c.Machines, func(m machine) bool { return m.Name == name })
	if i < 0 {
		return machine{}, false
	}
	return c.Machines[i], true
}

// admit gives each new machine the lowest free address, and says whether the account changed.
func (c *cluster) admit(want provider.Want) (changed bool, err error) {
	for _, w := range want.Machines {
		if m, ok := c.machine(w.Name); ok {
			if m.Pool != w.Pool {
				return false, fmt.Errorf("machine %s is in pool %s, not %s: remove it first", m.Name, m.Pool, w.Pool)
			}
			continue
		}
		address := c.endpoint().Next()
		for slices.ContainsFunc(c.Machines, func(m machine) bool { return m.Address == address }) {
			address = address.Next()
		}
		if !c.Subnet.Contains(address.Next()) {
			return false, fmt.Errorf("subnet %s has no address left for %s: ask for fewer hosts, or make the cluster with a larger provider.local.subnet", c.Subnet, w.Name)
		}
		c.Machines = append(c.Machines, machine{Name: w.Name, Pool: w.Pool, Address: address})
		changed = true
	}
	slices.SortFunc(c.Machines, func(a, b machine) int { return strings.Compare(a.Name, b.Name) })
	for _, name := range want.Balancer.Members {
		if _, ok := c.machine(name); !ok {
			return false, fmt.Errorf("the balancer's member %s is not a machine of this cluster", name)
		}
	}
	if balanced := want.Balancer.Port != 0; balanced != c.Balanced {
		c.Balanced, changed = balanced, true
	}
	return changed, nil
}

// erase deletes the cluster's files, its account last, so that a killed run can be finished.
func (c *cluster) erase() error {
	for _, name := range []string{machinesDir, balancerName, baseDir} {
		if err := discard(c.path(name)); err != nil {
			return err
		}
	}
	for _, name := range []string{clientKey, recordFile} {
		if err := ignoreAbsent(os.Remove(c.path(name))); err != nil {
			return err
		}
	}
	return removeVacant(c.dir)
}

// removeVacant removes a cluster's folder if it holds nothing but writes that were cut short.
func removeVacant(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return ignoreAbsent(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		if !strings.HasPrefix(name, "."+recordFile) && !strings.HasPrefix(name, "."+clientKey) {
			return fmt.Errorf("%s holds %s, which belongs to no cluster: move it away", dir, name)
		}
		if err := os.Remove(filepath.Join(dir, name)); err != nil {
			return err
		}
	}
	return os.Remove(dir)
}
