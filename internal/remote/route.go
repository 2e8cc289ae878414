package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/openssh"
)

const maxHops = 8

// A route is everything needed to log in to one sshd.
type route struct {
	// name is for messages, and alias is the host as the user wrote it.
	name, alias string
	host, user  string
	port        int
	// via is the bastion just before, or nil. Without one there may be a proxyCommand, with its tokens filled in.
	via          *route
	proxyCommand string
	// openSSH leaves the login to the operator's ssh. controlPath is where that may have a connection already.
	openSSH     bool
	controlPath string

	// keyFiles were named, ownKey among them by the target. defaultKeys are OpenSSH's.
	keyFiles, defaultKeys, certFiles []string
	ownKey, passphrase               string
	identitiesOnly                   bool

	vouched     []ssh.PublicKey
	onlyVouched bool
	// knownHosts begins with Slipway's own file.
	knownHosts []string
	keyAlias   string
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

// existingKeys returns the target's own key file, and those of the others that exist.
func (r *route) existingKeys() []string {
	return slices.DeleteFunc(slices.Concat(r.keyFiles, r.defaultKeys), func(path string) bool {
		_, err := os.Stat(path)
		return err != nil && path != r.ownKey
	})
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
	s := openssh.Settings{}
	var err error
	if vouched == nil {
		if s, err = d.config.For(d.life, self.alias, self.user, self.port); err != nil {
			return nil, err
		}
	}
	// The target's route starts from the same values that its bastions fall back on.
	r := d.describeHop(self, s, &route{passphrase: t.Passphrase, vouched: vouched})
	if r.user == "" {
		return nil, errors.New("cannot tell which user to log in as; set ssh.user")
	}
	r.name, r.keyAlias, r.onlyVouched = t.Name, cmp.Or(t.KeyAlias, r.keyAlias), vouched != nil
	if r.onlyVouched {
		r.knownHosts = nil
	}
	if t.Bastion != "" || t.KeyAlias != "" {
		r.controlPath = "" // The user's own connection to that address may lead to another machine.
	}
	if t.Bastion == "" {
		err = d.followConfig(r, s, r, 0)
	} else {
		r.via, err = d.specBastions(t.Bastion, r)
	}
	if r.via != nil {
		r.via.keyAlias = cmp.Or(t.BastionKeyAlias, r.via.keyAlias)
	}
	for each := r; each != nil; each = each.via {
		each.strict, each.openSSH = each.strict || t.Strict, each.openSSH || t.OpenSSH
	}
	return r, err
}

// specBastions resolves ssh.bastion. A hop to which nothing gives a user gets the target's.
func (d *Dialer) specBastions(list string, target *route) (*route, error) {
	hops, err := parseJump(list)
	for i := 0; err == nil && i < len(hops); i++ {
		named := hops[i].user != ""
		if !named {
			named, err = d.config.NamesUser(d.life, hops[i].alias)
		}
		if !named {
			hops[i].user = target.user
		}
	}
	if err != nil {
		return nil, err
	}
	return d.chain(hops, target, 0)
}

// followConfig gives r the ProxyCommand or the bastions that ~/.ssh/config puts before it.
func (d *Dialer) followConfig(r *route, s openssh.Settings, target *route, depth int) error {
	command, tokens := s.Get("proxycommand"), d.tokens(r)
	// The tokens become part of a command line, at places where quotes would be wrong.
	for token, value := range map[string]string{"%h": r.host, "%n": r.alias, "%r": r.user} {
		if strings.Contains(command, token) && openssh.NeedsQuotes(value) {
			return fmt.Errorf("a shell would misread %q in its ProxyCommand; write it there for %s", value, token)
		}
	}
	r.proxyCommand = tokens.Replace(command)
	hops, err := parseJump(tokens.Replace(s.Get("proxyjump")))
	if err != nil {
		return err
	}
	// "Host *" with a ProxyJump also matches the bastion, which is not behind itself.
	isSelf := func(h hop) bool { return strings.EqualFold(h.alias, r.alias) && cmp.Or(h.port, r.port) == r.port }
	if i := slices.IndexFunc(hops, isSelf); i >= 0 {
		hops = hops[:i]
	}
	r.via, err = d.chain(hops, target, depth)
	return err
}

// chain resolves the hops before target, and returns the last. As in OpenSSH, only the first may have a proxy itself.
func (d *Dialer) chain(hops []hop, target *route, depth int) (*route, error) {
	if depth+len(hops) > maxHops {
		return nil, fmt.Errorf("more than %d bastions in a row; look for a loop of ProxyJump in ~/.ssh/config", maxHops)
	}
	var last *route
	for i, h := range hops {
		s, err := d.config.For(d.life, h.alias, h.user, h.port)
		if err != nil {
			return nil, err
		}
		r := d.describeHop(h, s, target)
		r.name, r.via = "bastion "+h.alias, last
		if i == 0 {
			if err := d.followConfig(r, s, target, depth+len(hops)); err != nil {
				return nil, err
			}
		}
		last = r
	}
	return last, nil
}

// describeHop fills in a hop from its settings, then from target, then from OpenSSH's defaults.
func (d *Dialer) describeHop(h hop, s openssh.Settings, target *route) *route {
	port, _ := strconv.Atoi(s.Get("port"))
	checking := s.Get("stricthostkeychecking")
	// The built-in client would ignore these, and so reach or trust another machine than ssh does.
	onlyOpenSSH := []string{"knownhostscommand", "revokedhostkeys", "bindaddress", "bindinterface"}
	isSet := func(keyword string) bool { return s.Get(keyword) != "" }
	prefersOpenSSH := slices.ContainsFunc(onlyOpenSSH, isSet) || s.Get("proxyusefdpass") == "yes"
	r := &route{
		alias:          h.alias,
		host:           cmp.Or(s.Get("hostname"), h.alias),
		user:           cmp.Or(h.user, s.Get("user"), openssh.Account().Username),
		port:           cmp.Or(h.port, port, 22),
		openSSH:        prefersOpenSSH && target.passphrase == "", // ssh could not be given the passphrase
		controlPath:    s.Get("controlpath"),
		passphrase:     target.passphrase,
		identitiesOnly: s.Get("identitiesonly") == "yes",
		vouched:        target.vouched,
		keyAlias:       s.Get("hostkeyalias"),
		strict:         checking == "true",
		acceptNew:      checking == "accept-new" || checking == "false",
	}
	d.findFiles(r, h, s)
	if len(r.keyFiles) == 0 {
		r.keyFiles, r.certFiles = target.keyFiles, slices.Concat(r.certFiles, target.certFiles)
	}
	return r
}

// tokens fills in what `ssh -G` leaves to be done at the login. See TOKENS in ssh_config(5).
func (d *Dialer) tokens(r *route) *strings.Replacer {
	return strings.NewReplacer("%%", "%", "%d", d.opts.Home, "${HOME}", d.opts.Home, "%h", r.host, "%n", r.alias,
		"%k", cmp.Or(r.keyAlias, r.alias), "%p", strconv.Itoa(r.port), "%r", r.user, "%u", openssh.Account().Username)
}

// findFiles sets r's key, certificate and known_hosts files.
func (d *Dialer) findFiles(r *route, h hop, s openssh.Settings) {
	expand := func(paths ...string) (expanded []string) {
		for _, path := range paths {
			expanded = append(expanded, expandHome(d.tokens(r).Replace(path), d.opts.Home))
		}
		return expanded
	}
	// Where no IdentityFile applies, ssh prints its defaults.
	named := s["identityfile"]
	if slices.Contains(named, "~/.ssh/id_rsa") && slices.Contains(named, "~/.ssh/id_ecdsa_sk") {
		named = nil
	}
	switch {
	case h.keyFile != "":
		r.ownKey = expandHome(h.keyFile, d.opts.Home)
		r.keyFiles = []string{r.ownKey}
	case named == nil:
		r.defaultKeys = expand("~/.ssh/id_rsa", "~/.ssh/id_ecdsa", "~/.ssh/id_ed25519",
			"~/.ssh/id_ecdsa_sk", "~/.ssh/id_ed25519_sk")
	}
	r.keyFiles = append(r.keyFiles, expand(named...)...)
	r.certFiles = expand(s["certificatefile"]...)

	theirs := append(s.Paths("userknownhostsfile"), s.Paths("globalknownhostsfile")...)
	r.knownHosts = append([]string{d.opts.KnownHosts}, theirs...)
	// ssh names the usual file under the account's folder, which $HOME need not be.
	if len(s) == 0 || d.opts.Home != openssh.Account().HomeDir {
		r.knownHosts = append(r.knownHosts, expand("~/.ssh/known_hosts")...)
	}
	r.knownHosts = slices.DeleteFunc(r.knownHosts, func(path string) bool { return path == "" })
}

func expandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}
