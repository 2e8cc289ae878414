package ansible

import (
	"cmp"
	"errors"
	"net"
	"path"
	"slices"
	"strings"

	"slipway/internal/ansible/inventory"
)

// An sshCommand is the arguments of one run of OpenSSH.
type sshCommand struct {
	// options are by their lower-case name in ssh_config. As in OpenSSH, the first value counts.
	options  map[string]string
	operands []string
}

func parseSSH(words []string) sshCommand {
	const withValue = "BbcDEeFIiJLlmOoPpQRSWw"
	long := map[byte]string{'J': "proxyjump", 'l': "user", 'p': "port", 'i': "identityfile"}
	c := sshCommand{options: map[string]string{}}
	for ; len(words) > 0; words = words[1:] {
		word := words[0]
		if !strings.HasPrefix(word, "-") || len(c.operands) > 1 {
			c.operands = append(c.operands, word)
			continue
		}
		at := strings.IndexAny(word, withValue)
		if at < 0 {
			continue
		}
		name, value := cmp.Or(long[word[at]], "-"+word[at:at+1]), word[at+1:]
		if value == "" && len(words) > 1 {
			words = words[1:]
			value = words[0]
		}
		if end := strings.IndexAny(value+" ", "= \t"); name == "-o" {
			name, value = strings.ToLower(value[:end]), strings.TrimLeft(value[end:], "= \t")
		}
		c.options[name] = cmp.Or(c.options[name], value)
	}
	return c
}

// jumps returns the hosts that the command goes through, in ProxyJump's syntax.
func (c sshCommand) jumps(h *host) (string, error) {
	command := c.options["proxycommand"]
	if jump := c.options["proxyjump"]; jump != "" || command == "" || command == "none" {
		return strings.Trim(cmp.Or(jump, command), `"`), nil
	}
	words, err := inventory.Words(command, false)
	if len(words) > 0 && words[0] == "exec" {
		words = words[1:]
	}
	notJump := errors.New("its ProxyCommand is not `ssh -W %h:%p HOST` or `ssh HOST nc %h %p`, " +
		"so it is no bastion; put it in ~/.ssh/config, where Slipway finds it")
	if err != nil || len(words) == 0 || path.Base(words[0]) != "ssh" {
		return "", notJump
	}
	hop := parseSSH(words[1:])
	if len(hop.operands) == 0 || hop.options["-W"] == "" && !strings.Contains(strings.Join(hop.operands[1:], " "), "%h %p") {
		return "", notJump
	}
	if file := hop.options["identityfile"]; file != "" && file != h.keys[key{"ssh", "keyFile"}].value || hop.options["-F"] != "" {
		h.note(h.variable, "partly mapped: put the bastion's own key in ~/.ssh/config or the agent")
	}
	user, address := hop.options["user"], hop.operands[0]
	if at := strings.LastIndex(address, "@"); at >= 0 {
		user, address = cmp.Or(user, address[:at]), address[at+1:]
	}
	before, err := hop.jumps(h)
	if before == "none" {
		before = ""
	}
	return strings.TrimPrefix(before+","+jumpHost(user, address, hop.options["port"]), ","), err
}

func jumpHost(user, address, port string) string {
	if user == "%r" { // a hop without a user gets the target's
		user = ""
	}
	return strings.TrimPrefix(user+"@", "@") + strings.TrimSuffix(net.JoinHostPort(address, port), ":")
}

func sshArguments(h *host, value any) (any, error) {
	line, err := text(value)
	if err != nil {
		return nil, err
	}
	words, err := inventory.Words(line, false)
	if err != nil {
		return nil, err
	}
	c := parseSSH(words)
	if len(c.operands) > 0 {
		return nil, errors.New("it holds words that are not options of ssh; check the quotes around ProxyCommand")
	}
	jumps, err := c.jumps(h)
	if h.direct = h.direct || jumps == "none"; jumps != "" && !h.direct {
		h.set(key{"ssh", "bastion"}, jumps)
	}
	var dropped []string
	for _, name := range sortedKeys(c.options) {
		switch value := c.options[name]; {
		case name == "proxyjump" || name == "proxycommand":
		case name == "user":
			h.set(key{"ssh", "user"}, value)
		case name == "identityfile":
			h.set(key{"ssh", "keyFile"}, value)
		case name == "port":
			port, bad := number(value)
			h.set(key{"ssh", "port"}, port)
			err = cmp.Or(err, bad)
		case name == "stricthostkeychecking" && strings.EqualFold(value, "yes"):
			h.set(key{"ssh", "strictHostKeys"}, true)
		default:
			dropped = append(dropped, name)
		}
	}
	if len(dropped) > 0 {
		h.note(h.variable, "left out the options %s: Slipway has its own SSH client, which always checks host keys", strings.Join(dropped, ", "))
	}
	return nil, err
}

func isBastion(h *inventory.Host) bool { return h.In("bastion") || h.Name == "bastion" }

// findBastion makes the host in kubespray's group bastion the way to all others.
func (c *converter) findBastion(hosts []*host) {
	bastions := slices.DeleteFunc(slices.Clone(c.inv.Hosts), func(h *inventory.Host) bool { return !isBastion(h) })
	if len(bastions) == 0 {
		return
	}
	c.bastion = slices.MinFunc(bastions, func(a, b *inventory.Host) int { return cmp.Compare(a.Name, b.Name) })
	h := &host{converter: c, Host: c.bastion, vars: c.bastion.Vars()}
	first := func(old, current string) string {
		if value := other(h, old, text); value != "" {
			return value
		}
		return other(h, current, text)
	}
	for _, variable := range []string{"ansible_ssh_private_key_file", "ansible_private_key_file"} {
		own, set := h.vars[variable]
		if set && !slices.ContainsFunc(hosts, func(member *host) bool { return member.Vars()[variable].At == own.At }) {
			h.note(variable, "not mapped for the bastion: put its own key in ~/.ssh/config or the agent")
		}
	}
	address := cmp.Or(first("ansible_ssh_host", "ansible_host"), h.Name)
	c.jump = jumpHost(first("ansible_ssh_user", "ansible_user"), address, first("ansible_ssh_port", "ansible_port"))
}
