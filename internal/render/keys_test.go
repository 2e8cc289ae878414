package render_test

import (
	"crypto/ed25519"
	"encoding/base64"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"slipway/internal/facts"
	"slipway/internal/remote"
)

func TestADroppedKeyStaysIfTheRunMayHaveUsedIt(t *testing.T) {
	public, _, _ := ed25519.GenerateKey(nil)
	key, _ := ssh.NewPublicKey(public)
	text := base64.StdEncoding.EncodeToString(key.Marshal())
	for login, stays := range map[string]bool{
		ssh.FingerprintSHA256(key): true, remote.UnknownKey: true, "SHA256:another": false, "": false,
	} {
		got, err := renderedOn(t, "{}", func(h *facts.Host) {
			h.LoginUser, h.LoginKey = "ops", login
			h.Files["/etc/slipway/keys"] = facts.File{Content: []byte(text + " ssh-ed25519 " + text + "\n")}
		})
		if err != nil || strings.Contains(got, text) != stays {
			t.Errorf("logged in with %q: want the key to stay %t; %v", login, stays, err)
		}
	}
}
