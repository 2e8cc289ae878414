// Package cloudinit is what Slipway tells cloud-init, and what it reads of its console output.
package cloudinit

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/provider"
)

// Config is user-data. It holds no secret, and leaves all installing to SSH.
type Config struct {
	Hostname   string `json:"hostname"`
	PreferFQDN bool   `json:"prefer_fqdn_over_hostname"`
	// User renames the image's default user, who has sudo and gets the cloud's key pair.
	User           User     `json:"user"`
	AuthorizedKeys []string `json:"ssh_authorized_keys,omitempty"`
	DisableRoot    bool     `json:"disable_root"`
	// Commands run once, at the end of the first boot.
	Commands []string `json:"runcmd,omitempty"`
}

// User is the login user.
type User struct {
	Name string `json:"name"`
}

// New returns a machine's user-data.
func New(hostname string, access provider.Access) Config {
	keys := slices.DeleteFunc(slices.Clone(access.Keys), func(own string) bool {
		return slices.ContainsFunc(access.Listed, func(listed string) bool { return strings.Contains(listed, own) })
	})
	for _, listed := range access.Listed {
		keys = append(keys, strings.TrimSpace(listed)+provider.KeyMark)
	}
	return Config{Hostname: hostname, User: User{access.User}, AuthorizedKeys: keys, DisableRoot: access.User != "root"}
}

// The lines between which cloud-init prints the host keys.
const (
	KeysBegin = "-----BEGIN SSH HOST KEY KEYS-----"
	KeysEnd   = "-----END SSH HOST KEY KEYS-----"
)

var (
	// A console may put a time stamp or a tag before each line.
	hostKey  = regexp.MustCompile(`(?:ssh-(?:ed25519|rsa)|ecdsa-sha2-nistp\d+) AAAA[\w+/=]+`)
	finished = regexp.MustCompile(`Cloud-init v\. \S+ finished`)
)

// HostKeys finds the keys that cloud-init prints at the end of a first boot. It is pending until cloud-init has finished.
func HostKeys(console string) (keys []string, pending bool) {
	_, rest, _ := strings.Cut(console, KeysBegin)
	if block, _, whole := strings.Cut(rest, KeysEnd); whole {
		return hostKey.FindAllString(block, -1), false
	}
	return nil, !finished.MatchString(console)
}

// UserData returns the configuration as cloud-init reads it. JSON is YAML too.
func (c Config) UserData() []byte {
	data, _ := json.Marshal(c) // it is only text
	return append([]byte("#cloud-config\n"), data...)
}
