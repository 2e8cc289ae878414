package remote

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

var errLocked = errors.New("the key is encrypted")

// An offer is the keys for one login, in order. Named keys come first, because
// sshd counts every key that it declines towards MaxAuthTries.
type offer struct {
	signers []ssh.Signer
	// locked is a key worth asking the passphrase for, if the login fails.
	locked *keyFile
	// namedUnusable is set if the target's own key file could not be used.
	namedUnusable bool

	offered, skipped []string
}

func (r *keyring) offer(to *route) (*offer, error) {
	o := new(offer)
	var held []ssh.Signer
	if !to.onlyVouched {
		var err error
		if held, err = r.agentSigners(); err != nil {
			o.skipped = append(o.skipped, fmt.Sprintf("ssh-agent: %v", err))
		}
	}
	for _, path := range to.keyFiles {
		if err := r.offerFile(o, to, path, held); err != nil {
			o.skipped = append(o.skipped, fmt.Sprintf("%s: %v", path, err))
			o.namedUnusable = o.namedUnusable || path == to.ownKey && len(held) == 0
		}
	}
	if !to.identitiesOnly {
		for _, signer := range held {
			o.add("the agent's "+ssh.FingerprintSHA256(signer.PublicKey()), signer, to.certFiles)
		}
	}
	for _, path := range to.defaultKeys {
		if err := r.offerFile(o, to, path, held); err != nil && !errors.Is(err, fs.ErrNotExist) {
			o.skipped = append(o.skipped, fmt.Sprintf("%s: %v", path, err))
		}
	}
	if len(o.signers) == 0 && o.locked == nil {
		return nil, &problem{
			cause:  fmt.Errorf("no key to log in with (%s)", o),
			advice: "set ssh.keyFile to a private key in OpenSSH or PEM format, or add one to ssh-agent",
			final:  true,
			login:  to,
		}
	}
	return o, nil
}

func (r *keyring) offerFile(o *offer, to *route, path string, held []ssh.Signer) error {
	k := r.load(path, to.passphrase)
	signer := k.signer
	if signer == nil && k.public != nil {
		if i := slices.IndexFunc(held, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), k.public) }); i >= 0 {
			signer = held[i]
		}
	}
	if signer == nil {
		switch {
		case k.encrypted == nil || k.asked || r.ask == nil:
			return k.err
		case k.public == nil:
			o.locked = &k // only opening it can tell whether it fits
			return nil
		}
		signer = lockedSigner{&k, o}
	}
	o.add(path, signer, append(slices.Clone(to.certFiles), path+"-cert.pub"))
	return nil
}

// add offers a key, after those of the certificates that are for it.
func (o *offer) add(label string, signer ssh.Signer, certFiles []string) {
	for _, path := range certFiles {
		if cert, ok := readPublic(path).(*ssh.Certificate); ok {
			if certified, err := ssh.NewCertSigner(cert, signer); err == nil {
				o.add(path, certified, nil)
			}
		}
	}
	if !slices.ContainsFunc(o.signers, func(s ssh.Signer) bool { return sameKey(s.PublicKey(), signer.PublicKey()) }) {
		o.signers, o.offered = append(o.signers, signer), append(o.offered, label)
	}
}

func (o *offer) String() string {
	parts := slices.Clone(o.skipped)
	if len(o.offered) > 0 {
		parts = append(parts, "offered "+strings.Join(o.offered, ", "))
	}
	if len(parts) == 0 {
		return "none in ~/.ssh or the agent"
	}
	return strings.Join(parts, "; ")
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }

// A lockedSigner offers the public half of an encrypted key. It is asked to sign
// only if the server would accept the key, which is when a passphrase is worth asking for.
type lockedSigner struct {
	key   *keyFile
	offer *offer
}

func (s lockedSigner) PublicKey() ssh.PublicKey { return s.key.public }

func (s lockedSigner) Sign(io.Reader, []byte) (*ssh.Signature, error) {
	s.offer.locked = s.key
	return nil, errLocked
}

// SignWithAlgorithm makes an RSA key be offered with SHA-2.
func (s lockedSigner) SignWithAlgorithm(rand io.Reader, data []byte, _ string) (*ssh.Signature, error) {
	return s.Sign(rand, data)
}

// noting returns signers that leave their fingerprint in used. Only one that the server would accept is asked to sign.
func noting(signers []ssh.Signer, used *string) []ssh.Signer {
	noted := slices.Clone(signers)
	for i, signer := range signers {
		if s, ok := signer.(ssh.AlgorithmSigner); ok {
			noted[i] = notingSigner{s, used}
		}
	}
	return noted
}

type notingSigner struct {
	ssh.AlgorithmSigner
	used *string
}

func (s notingSigner) SignWithAlgorithm(rand io.Reader, data []byte, algorithm string) (*ssh.Signature, error) {
	*s.used = ssh.FingerprintSHA256(s.PublicKey())
	return s.AlgorithmSigner.SignWithAlgorithm(rand, data, algorithm)
}
