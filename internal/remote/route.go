package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"
)

const (
	maxHops          = 8
	systemKnownHosts = "/etc/ssh/ssh_known_hosts"
)

// A route is everything needed to log in to one sshd.
type route struct {
	name       string
	host, user string
	port       int
	// via is the bastion just before, or nil.
	via *route

	// keyFiles were named, ownKey among them by the target. defaultKeys are OpenSSH's.
	keyFiles, defaultKeys, certFiles []string
	ownKey, passphrase               string
	useAgent, identitiesOnly         bool

	vouched     []ssh.PublicKey
	onlyVouched bool
	knownHosts  []string
	keyAlias    string
	// acceptNew is set if ~/.ssh/config says in so many words to accept new hosts.
	strict, acceptNew bool
}

func (r *route) address() string { return net.JoinHostPort(r.host, strconv.Itoa(r.port)) }

// String returns the way to r in ProxyJump's syntax.
func (r *route) String() string {
	if r == nil {
		return ""
	}
	return strings.TrimPrefix(r.via.String()+","+r.user+"@"+r.address(), ",")
}

func (r *route) sameKeys(other *route) bool {
	return slices.Equal(r.keyFiles, other.keyFiles) && r.passphrase == other.passphrase
}

// keyFile returns the target's own key file, or else the first that exists.
func (r *route) keyFile() string {
	for _, path := range slices.Concat(r.keyFiles, r.defaultKeys) {
		if _, err := os.Stat(path); err == nil || path == r.ownKey {
			return path
		}
	}
	return ""
}

func (d *Dialer) resolve(t Target) (*route, error) {
	if t.Address == "" {
		return nil, errors.New("the host has no address")
	}
	var vouched []ssh.PublicKey
	for _, line := range t.HostKeys {
		key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line))
		if err != nil {
			return nil, fmt.Errorf("the provider's host key %q: %w", line, err)
		}
		vouched = append(vouched, key)
	}
	self := hop{alias: strings.Trim(t.Address, "[]"), user: t.User, port: t.Port, keyFile: t.KeyFile}
	s := settings{}
	var err error
	if vouched == nil {
		if s, err = d.config.settingsFor(self.alias, self.user); err != nil {
			return nil, err
		}
	}
	// The target's route starts from the same values that its bastions fall back on.
	r, err := d.describeHop(self, s, &route{passphrase: t.Passphrase, vouched: vouched})
	if err != nil {
		return nil, err
	}
	r.name, r.strict, r.keyAlias = t.Name, r.strict || t.Strict, cmp.Or(t.KeyAlias, r.keyAlias)
	if vouched != nil {
		r.onlyVouched, r.knownHosts, r.useAgent = true, nil, false
	}
	hops, err := parseJump(t.Bastion)
	if t.Bastion == "" {
		hops, err = s.jumps(r, self.alias)
	}
	if err != nil {
		return nil, err
	}
	r.via, err = d.chain(hops, r, 0)
	if r.via != nil {
		r.via.keyAlias = cmp.Or(t.BastionKeyAlias, r.via.keyAlias)
	}
	for via := r.via; via != nil; via = via.via {
		via.strict = via.strict || t.Strict
	}
	return r, err
}

// chain resolves the hops before target. As in OpenSSH, only the first may have jumps of its own.
func (d *Dialer) chain(hops []hop, target *route, depth int) (*route, error) {
	if depth+len(hops) > maxHops {
		return nil, fmt.Errorf("more than %d bastions in a row; look for a loop of ProxyJump lines in ~/.ssh/config", maxHops)
	}
	var last *route
	for i, h := range hops {
		s, err := d.config.settingsFor(h.alias, h.user)
		if err != nil {
			return nil, err
		}
		r, err := d.describeHop(h, s, target)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			earlier, err := s.jumps(r, h.alias)
			if err != nil {
				return nil, err
			}
			if last, err = d.chain(earlier, target, depth+len(hops)); err != nil {
				return nil, err
			}
		}
		r.name, r.via = "bastion "+h.alias, last
		last = r
	}
	return last, nil
}

// jumps returns the bastions that ~/.ssh/config puts before r.
func (s settings) jumps(r *route, alias string) (hops []hop, err error) {
	if command := s.get("proxycommand"); command != "" {
		hops, err = parseProxyCommand(strings.ReplaceAll(command, "%r", r.user))
	} else {
		hops, err = parseJump(strings.NewReplacer("%r", r.user, "%h", r.host, "%n", alias).Replace(s.get("proxyjump")))
	}
	// "Host *" with a ProxyJump also matches the bastion, which is not behind itself.
	if i := slices.IndexFunc(hops, func(h hop) bool {
		return strings.EqualFold(h.alias, alias) && cmp.Or(h.port, r.port) == r.port
	}); i >= 0 {
		hops = hops[:i]
	}
	return hops, err
}

// describeHop fills in a hop from its settings, then from target, then from OpenSSH's defaults.
func (d *Dialer) describeHop(h hop, s settings, target *route) (*route, error) {
	checking := strings.ToLower(s.get("stricthostkeychecking"))
	r := &route{
		host:           s.hostName(h.alias),
		user:           cmp.Or(h.user, s.get("user"), target.user),
		port:           h.port,
		passphrase:     target.passphrase,
		useAgent:       true,
		identitiesOnly: slices.Contains([]string{"yes", "true"}, strings.ToLower(s.get("identitiesonly"))),
		vouched:        target.vouched,
		keyAlias:       s.get("hostkeyalias"),
		strict:         checking == "yes" || checking == "true",
		acceptNew:      slices.Contains([]string{"accept-new", "no", "off", "false"}, checking),
	}
	if r.port == 0 {
		var ok bool
		if r.port, ok = parsePort(cmp.Or(s.get("port"), "22")); !ok {
			return nil, fmt.Errorf("~/.ssh/config: Port %q for %s is not a number from 1 to 65535", s.get("port"), h.alias)
		}
	}
	localUser := ""
	if u, err := user.Current(); err == nil {
		localUser = u.Username
	}
	if r.user = cmp.Or(r.user, localUser); r.user == "" {
		return nil, errors.New("cannot tell which user to log in as; set ssh.user")
	}
	d.findFiles(r, h, s, localUser)
	if len(r.keyFiles) == 0 {
		r.keyFiles, r.certFiles = target.keyFiles, slices.Concat(r.certFiles, target.certFiles)
	}
	// A bastion that borrows the target's key may still want the user's usual one.
	if h.keyFile == "" && s["identityfile"] == nil && d.opts.Home != "" {
		for _, name := range []string{"id_rsa", "id_ecdsa", "id_ed25519"} {
			r.defaultKeys = append(r.defaultKeys, filepath.Join(d.opts.Home, ".ssh", name))
		}
	}
	return r, nil
}

// findFiles sets the key, certificate and known_hosts files that are named for r.
func (d *Dialer) findFiles(r *route, h hop, s settings, localUser string) {
	home := d.opts.Home
	tokens := strings.NewReplacer("%%", "%", "%d", home, "${HOME}", home, "%h", r.host, "%n", h.alias,
		"%k", cmp.Or(r.keyAlias, h.alias), "%p", strconv.Itoa(r.port), "%r", r.user, "%u", localUser)
	expand := func(paths []string) (expanded []string) {
		for _, path := range paths {
			if !strings.EqualFold(path, "none") {
				expanded = append(expanded, expandHome(tokens.Replace(path), home))
			}
		}
		return expanded
	}
	if h.keyFile != "" {
		r.ownKey = expandHome(h.keyFile, home)
		r.keyFiles = []string{r.ownKey}
	}
	r.keyFiles = append(r.keyFiles, expand(s["identityfile"])...)
	r.certFiles = expand(s["certificatefile"])

	userFiles := words(s.get("userknownhostsfile"))
	if userFiles == nil && home != "" {
		userFiles = []string{"~/.ssh/known_hosts", "~/.ssh/known_hosts2"}
	}
	r.knownHosts = append(expand(userFiles), systemKnownHosts, d.opts.KnownHosts)
}
