package render

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"slipway/internal/desired"
	"slipway/internal/facts"
	"slipway/internal/layout"
	"slipway/internal/provider"
	"slipway/internal/remote"
)

// The list has a key a line, after that key's base64 alone. The users are all whose files Slipway has ever kept.
const (
	keyList  = "/etc/slipway/keys"
	keyUsers = "/etc/slipway/key-users"
)

// authorizedKeys keeps the spec's keys in the login user's authorized_keys, a file that stays the user's own.
func authorizedKeys(h *host) {
	had, kept := h.Facts.Files[keyList]
	if len(h.SSH.AuthorizedKeys) == 0 && !kept {
		return
	}
	var list string
	for _, line := range h.SSH.AuthorizedKeys {
		key, _, _, _, _ := ssh.ParseAuthorizedKey([]byte(line)) // the spec has checked it
		list += base64.StdEncoding.EncodeToString(key.Marshal()) + " " + strings.TrimSpace(line) + "\n"
	}
	for line := range strings.Lines(string(had.Content)) {
		if key, _, _ := strings.Cut(line, " "); mayBeInUse(h.Facts, key) && !strings.Contains(list, key+" ") {
			list += line
			h.notes = append(h.notes, keptKeyNote(h.Facts))
		}
	}
	users := append(strings.Fields(string(h.Facts.Files[keyUsers].Content)), h.Facts.LoginUser)
	u := h.unit(facts.KeysUnit, desired.System, "The cluster's keys in authorized_keys")
	u.Type, u.Reloads = "oneshot", true
	script := "sh " + u.reads(public(facts.KeysScript, h.template("keys.sh", struct{ List, Users, Applied, Mark string }{keyList, keyUsers, layout.StateDir + "/keys.applied", provider.KeyMark})))
	u.reads(public(keyList, list))
	u.reads(public(keyUsers, fmt.Sprintln(strings.Join(slices.Compact(slices.Sorted(slices.Values(users))), " "))))
	u.Service = append(u.Service, "ExecReload="+script+" write")
	u.finish(script + " write")
}

func mayBeInUse(h *facts.Host, base64Key string) bool {
	blob, _ := base64.StdEncoding.DecodeString(base64Key) // What is not base64 is no key either.
	key, err := ssh.ParsePublicKey(blob)
	return err == nil && (h.LoginKey == remote.UnknownKey || h.LoginKey == ssh.FingerprintSHA256(key))
}

func keptKeyNote(h *facts.Host) string {
	if h.LoginKey == remote.UnknownKey {
		return "no key is revoked, because this run shares a connection of your ssh " +
			"and cannot tell which key that uses; end it with `ssh -O exit HOST`, and run this again"
	}
	return "the key that this run logs in with has left ssh.authorizedKeys, " +
		"and stays until a run with another key revokes it"
}
