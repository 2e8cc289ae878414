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
	"slipway/internal/record"
	"slipway/internal/remote"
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
		t, err := s.Conn(m).Resolved()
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
			fmt.Fprintln(&vouched, knownhosts.Normalize(net.JoinHostPort(t.Address, strconv.Itoa(t.Port))), strings.TrimSpace(key))
		}
		exported = append(exported, ansible.Machine{
			HostConfig: config, Groups: m.Groups, Address: t.Address, Port: t.Port,
			User: t.User, KeyFile: t.KeyFile, SSHArguments: shellLine(s.sshArguments(t)),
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

// sshArguments make OpenSSH take the way that Slipway does, and trust the same host keys.
// Each hop is a ProxyCommand, since ProxyJump would pass on neither the key nor known_hosts.
func (s *Site) sshArguments(t remote.Target) []string {
	checking := "accept-new"
	if t.Strict {
		checking = "yes"
	}
	// ssh pins to the first file.
	files := configPath(s.State.KnownHosts()) + " ~/.ssh/known_hosts ~/.ssh/known_hosts2"
	vouched := configPath(s.State.VouchedHosts())
	if len(t.HostKeys) > 0 {
		files += " " + vouched
	}
	trust := func(files, checking, proxy, alias string) []string {
		words := []string{"-o", "UserKnownHostsFile=" + files, "-o", "StrictHostKeyChecking=" + checking, "-o", "ProxyCommand=" + proxy}
		if alias != "" {
			words = append(words, "-o", "HostKeyAlias="+alias)
		}
		return words
	}
	proxy, hops := "none", strings.FieldsFunc(t.Bastion, func(r rune) bool { return r == ',' })
	for i, hop := range hops {
		var alias string
		if i == len(hops)-1 {
			alias = t.BastionKeyAlias
		}
		at := strings.LastIndex(hop, "@") // Resolved spells every hop USER@HOST:PORT
		address, port, _ := net.SplitHostPort(hop[at+1:])
		words := append([]string{"ssh", "-l", hop[:at], "-p", port}, trust(files, checking, proxy, alias)...)
		if t.KeyFile != "" {
			words = append(words, "-o", "IdentityFile="+configPath(t.KeyFile))
		}
		proxy = percents(shellLine(words)) + " -W '[%h]:%p' " + percents(shellLine([]string{address}))
	}
	if len(t.HostKeys) > 0 {
		return append(trust(vouched, "yes", proxy, ""), "-o", "IdentitiesOnly=yes")
	}
	return trust(files, checking, proxy, t.KeyAlias)
}

// percents keeps ssh from expanding a % in text.
func percents(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func configPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(percents(path)) + `"`
}

// shellLine quotes without backslashes: ssh checks a ProxyCommand's quotes by rules of its own, where they escape everywhere.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		if quoted[i] = word; remote.Quote(word) != word {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
