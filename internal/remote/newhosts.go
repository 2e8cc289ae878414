package remote

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// Pinned returns the names in Slipway's own known_hosts.
func (d *Dialer) Pinned() map[string]bool {
	data, _ := readText(d.opts.KnownHosts) // connecting reports a file that cannot be read
	names := map[string]bool{}
	for line := range strings.Lines(string(data)) {
		name, _, _ := strings.Cut(line, " ")
		names[name] = true
	}
	return names
}

// Pin stores the keys that a cloud publishes for a machine under its KeyAlias, unless it has some already.
func (d *Dialer) Pin(ctx context.Context, alias string, lines []string) error {
	var keys []ssh.PublicKey
	for _, line := range lines {
		// A console may break into a line.
		if key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(line)); err == nil {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	_, err := pin(ctx, d.opts.KnownHosts, alias, keys...)
	return err
}

// PublicKeys returns the operator's own, for a machine that is about to be made: that of keyFile,
// or without one those of the usual files, or without those the agent's.
func (d *Dialer) PublicKeys(keyFile, passphrase string) ([]string, error) {
	var lines []string
	add := func(key ssh.PublicKey) {
		if key == nil || strings.Contains(key.Type(), "-cert-") {
			return
		}
		if line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))); !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	if keyFile != "" {
		key := d.keys.load(keyFile, passphrase)
		if add(key.public); lines == nil {
			return nil, fmt.Errorf("ssh.keyFile %s gives no public key: %w", keyFile, key.err)
		}
		return lines, nil
	}
	for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa"} {
		add(d.keys.load(filepath.Join(d.opts.Home, ".ssh", name), passphrase).public)
	}
	if lines == nil {
		signers, _ := d.keys.agentSigners() // an agent that does not answer has no keys
		for _, signer := range signers {
			add(signer.PublicKey())
		}
	}
	return lines, nil
}
