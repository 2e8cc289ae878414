package site

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/crypto/ssh/knownhosts"

	"slipway/internal/ansible"
	"slipway/internal/openssh"
	"slipway/internal/record"
	"slipway/internal/spec"
	"slipway/internal/world"
)

// writeInventory writes the machines' inventory into a folder, as a file for `ansible-playbook -i`.
func (s *Site) writeInventory(dir string, machines []*world.Machine, r *record.Record) (path string, err error) {
	export, err := s.Export(machines, r.Addresses())
	if err != nil {
		return "", err
	}
	data, err := export.Static()
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "inventory.json")
	return path, renameio.WriteFile(path, data, 0o600)
}

// Export returns machines as an Ansible inventory, which logs in as Slipway does.
func (s *Site) Export(machines []*world.Machine, addresses map[string]spec.Addresses) (*ansible.Export, error) {
	var exported []ansible.Machine
	var vouched strings.Builder
	for _, m := range machines {
		if m.Address == "" {
			continue // a stopped machine may have none
		}
		t, options, err := s.Conn(m).Resolved(s.State.VouchedHosts())
		if err != nil {
			return nil, err
		}
		config, err := m.Config(s.Spec)
		if err != nil {
			return nil, err
		}
		config.Vars = s.Spec.NetMaps(addresses[m.Name]).Vars(config.Vars)
		for name, value := range m.Vars {
			if _, own := config.Vars[name]; !own {
				config.Vars[name] = value
			}
		}
		for _, key := range t.HostKeys {
			name := knownhosts.Normalize(net.JoinHostPort(t.Address, strconv.Itoa(t.Port)))
			fmt.Fprintln(&vouched, name, strings.TrimSpace(key))
		}
		exported = append(exported, ansible.Machine{
			HostConfig: config, Groups: m.Groups, Address: t.Address, Port: t.Port,
			User: t.User, KeyFile: t.KeyFile, SSHArguments: openssh.ShellLine(options...),
		})
	}
	var err error
	if len(exported) > 0 {
		err = s.State.Make() // ssh pins new hosts there
	}
	if vouched.Len() > 0 {
		err = errors.Join(err, renameio.WriteFile(s.State.VouchedHosts(), []byte(vouched.String()), 0o600))
	}
	return ansible.NewExport(s.Spec.Name, exported), err
}
