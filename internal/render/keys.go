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
		if inUse := h.Facts.LoginKey + " "; strings.HasPrefix(line, inUse) && !strings.Contains(list, inUse) {
			list += line
			h.notes = append(h.notes, "the key that this run logs in with has left ssh.authorizedKeys, and stays until a run with another key revokes it")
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
