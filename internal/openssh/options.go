package openssh

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

// A Host says how ssh is to reach one sshd, where Slipway knows better than the operator's configuration.
type Host struct {
	// Alias is the host as the operator wrote it, so that the rest of their configuration applies.
	Alias, User string
	Port        int
	KeyFiles    []string
	// OnlyKeyFiles leaves out the agent's other keys.
	OnlyKeyFiles bool
	// KnownHosts are the files of host keys. Unless Strict is set, ssh adds a new host to the first.
	KnownHosts []string
	// Vouched are host keys that the provider knows.
	Vouched  []ssh.PublicKey
	KeyAlias string
	Strict   bool
	// Via is the bastion just before, or nil. Without one there may be a ProxyCommand, with its tokens filled in.
	Via          *Host
	ProxyCommand string
}

// loginFlags name the user, the port and the keys.
func (h *Host) loginFlags() []string {
	flags := []string{"-l", h.User, "-p", strconv.Itoa(h.Port)}
	for _, file := range h.KeyFiles {
		flags = append(flags, "-o", "IdentityFile="+configPath(file))
	}
	return flags
}

// Options returns the flags for the way to the host and for its host keys. everyHop goes to the bastions as well.
// Each of those is a ProxyCommand, since ProxyJump would pass on neither the key nor known_hosts.
// vouchedFile must hold the Vouched keys, as known_hosts would.
func (h *Host) Options(vouchedFile string, everyHop ...string) []string {
	checking := "accept-new"
	if h.Strict {
		checking = "yes"
	}
	var files []string
	for _, file := range h.KnownHosts {
		files = append(files, configPath(file))
	}
	if h.Vouched != nil {
		files = append(files, configPath(vouchedFile))
	}
	proxy := cmp.Or(percents(h.ProxyCommand), "none")
	if via := h.Via; via != nil {
		jump := slices.Concat([]string{"ssh"}, via.loginFlags(), via.Options(vouchedFile, everyHop...))
		proxy = percents(ShellLine(jump...)) + " -W '[%h]:%p' " + percents(ShellLine(via.Alias))
	}
	all := options("UserKnownHostsFile="+strings.Join(files, " "),
		"StrictHostKeyChecking="+checking, "ProxyCommand="+proxy)
	if h.KeyAlias != "" {
		all = append(all, options("HostKeyAlias="+h.KeyAlias)...)
	}
	if h.OnlyKeyFiles {
		all = append(all, options("IdentitiesOnly=yes")...)
	}
	return append(all, everyHop...)
}

// options puts -o before each setting.
func options(settings ...string) (flags []string) {
	for _, setting := range settings {
		flags = append(flags, "-o", setting)
	}
	return flags
}

// percents keeps ssh from expanding a % in text.
func percents(text string) string { return strings.ReplaceAll(text, "%", "%%") }

func configPath(path string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(percents(path)) + `"`
}

// NeedsQuotes reports whether a shell would read word as anything but itself.
func NeedsQuotes(word string) bool {
	// No "=": as a command's first word, a=b would be an assignment.
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,@+"
	return word == "" || strings.Trim(word, plain) != ""
}

// ShellLine quotes words without backslashes, which ssh reads by rules of its own when it checks a ProxyCommand.
func ShellLine(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if NeedsQuotes(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'"'"'`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}
