package backup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"
)

// OwnKey returns the key in a file, and first makes the file if there is none.
func OwnKey(file string) (recipient age.Recipient, made bool, err error) {
	key, err := age.GenerateX25519Identity()
	if err := errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700)); err != nil {
		return nil, false, err
	}
	out, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = fmt.Fprintf(out, "# public key: %s\n%s\n", key.Recipient(), key)
		return key.Recipient(), true, errors.Join(err, out.Sync(), out.Close())
	} else if !errors.Is(err, fs.ErrExist) {
		return nil, false, err
	}
	have, err := ReadIdentities(file, nil)
	if err != nil {
		return nil, false, err
	}
	if key, ok := have[0].(*age.X25519Identity); ok {
		return key.Recipient(), false, nil
	}
	return nil, false, fmt.Errorf("%s is not a key as age-keygen writes it: move it away, or name a recipient", file)
}

// ReadIdentities takes age's own key files, and SSH private keys. ask may be nil.
func ReadIdentities(file string, ask func(file string) (string, error)) ([]age.Identity, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	if keys, err := age.ParseIdentities(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))); err == nil {
		return keys, nil
	}
	key, err := agessh.ParseIdentity(text)
	if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok && ask != nil && locked.PublicKey != nil {
		key, err = agessh.NewEncryptedSSHIdentity(locked.PublicKey, text, func() ([]byte, error) {
			passphrase, err := ask(file)
			return []byte(passphrase), err
		})
	} else if ok {
		return nil, fmt.Errorf("%s has a passphrase: run this on a terminal", file)
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not an age key, nor an ssh-ed25519 or ssh-rsa private key", file)
	}
	return []age.Identity{key}, nil
}
