package remote

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"
)

// A hop is a host as the user wrote it, before ~/.ssh/config applies.
type hop struct {
	alias, user, keyFile string
	port                 int
}

// parseJump reads ProxyJump's syntax: [ssh://][user@]host[:port], separated by commas.
func parseJump(list string) ([]hop, error) {
	if list == "" || strings.EqualFold(list, "none") {
		return nil, nil
	}
	var hops []hop
	for item := range strings.SplitSeq(list, ",") {
		h, ok := parseHop(item)
		if !ok {
			return nil, fmt.Errorf("bastion %q: write each hop as [user@]host[:port], with commas between", list)
		}
		hops = append(hops, h)
	}
	return hops, nil
}

func parseHop(s string) (h hop, ok bool) {
	s = strings.TrimPrefix(strings.TrimSpace(s), "ssh://")
	if at := strings.LastIndex(s, "@"); at >= 0 {
		h.user, s = s[:at], s[at+1:]
	}
	h.alias = strings.Trim(s, "[]")
	if host, port, err := net.SplitHostPort(s); err == nil {
		if h.port, ok = parsePort(port); !ok {
			return h, false
		}
		h.alias = host
	}
	if _, err := netip.ParseAddr(h.alias); err == nil {
		return h, true
	}
	return h, h.alias != "" && !strings.ContainsAny(h.alias, " \t:/[]")
}

func parsePort(s string) (int, bool) {
	port, err := strconv.ParseUint(s, 10, 16)
	return int(port), err == nil && port > 0
}

// parseProxyCommand reads `ssh -W %h:%p [options] host`, the older way to write ProxyJump.
// Any other command is refused: connecting without it could reach a different machine.
func parseProxyCommand(command string) ([]hop, error) {
	if strings.EqualFold(command, "none") {
		return nil, nil
	}
	unsupported := fmt.Errorf("~/.ssh/config has ProxyCommand %q, but Slipway follows only the form `ssh -W %%h:%%p HOST`; use ProxyJump, or set ssh.bastion", command)
	args := words(strings.TrimPrefix(command, "exec "))
	if len(args) == 0 || path.Base(args[0]) != "ssh" {
		return nil, unsupported
	}
	flags, operands := sshArguments(args[1:])
	if len(operands) != 1 || flags["F"]+flags["proxycommand"]+flags["hostname"] != "" || flags["W"] != "%h:%p" && flags["W"] != "[%h]:%p" {
		return nil, unsupported
	}
	last, ok := parseHop(operands[0])
	if port := cmp.Or(flags["p"], flags["port"]); ok && port != "" {
		last.port, ok = parsePort(port)
	}
	if !ok {
		return nil, unsupported
	}
	last.user = cmp.Or(flags["l"], flags["user"], last.user)
	last.keyFile = cmp.Or(flags["i"], flags["identityfile"])
	hops, err := parseJump(cmp.Or(flags["J"], flags["proxyjump"]))
	return append(hops, last), err
}

// sshArguments splits ssh's command line. Options given with -o appear under their lower-case keyword.
func sshArguments(args []string) (flags map[string]string, operands []string) {
	const takeValue = "BbcDEeFIiJLlmOoPpQRSWw"
	flags = map[string]string{}
	for i := 0; i < len(args); i++ {
		arg := args[i]
		if !strings.HasPrefix(arg, "-") {
			operands = append(operands, arg)
			continue
		}
		at := strings.IndexAny(arg, takeValue)
		if at < 0 {
			continue
		}
		flag, value := arg[at:at+1], arg[at+1:]
		if value == "" && i+1 < len(args) {
			i++
			value = args[i]
		}
		if end := strings.IndexAny(value, "= "); flag == "o" && end > 0 {
			flag, value = strings.ToLower(value[:end]), strings.TrimLeft(value[end:], "= ")
		}
		flags[flag] = cmp.Or(flags[flag], value)
	}
	return flags, operands
}
