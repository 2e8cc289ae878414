package remote

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"slipway/internal/progress"
)

// A trust decides whether a key is a host's.
type trust struct {
	route *route
	// name is the host as known_hosts spells it, principal as a certificate does.
	name, principal string
	known           []knownKey
	pinFile         string
	progress        progress.Reporter
}

func (d *Dialer) trustFor(r *route) (*trust, error) {
	t := &trust{
		route:     r,
		name:      strings.ToLower(cmp.Or(r.keyAlias, knownhosts.Normalize(r.address()))),
		principal: strings.ToLower(cmp.Or(r.keyAlias, r.host)),
		pinFile:   d.opts.KnownHosts,
		progress:  d.opts.Progress,
	}
	for _, file := range r.knownHosts {
		known, err := readKnownHosts(file, t.name, t.principal)
		if err != nil {
			return nil, &problem{cause: err, advice: "host keys cannot be checked without that file", final: true}
		}
		t.known = append(t.known, known...)
	}
	return t, nil
}

// algorithms puts first what can be checked, so that a host with several keys shows the one on record.
func (t *trust) algorithms() []string {
	const certSuffix = "-cert-v01@openssh.com"
	supported := ssh.SupportedAlgorithms().HostKeys
	certified := slices.ContainsFunc(t.known, func(k knownKey) bool { return k.marker == markAuthority })
	var order []string
	prefer := func(algorithms ...string) {
		for _, a := range algorithms {
			if slices.Contains(supported, a) && !slices.Contains(order, a) && (certified || !strings.HasSuffix(a, certSuffix)) {
				order = append(order, a)
			}
		}
	}
	preferKey := func(key ssh.PublicKey) {
		algorithms := []string{key.Type()}
		if key.Type() == ssh.KeyAlgoRSA {
			algorithms = []string{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256}
		}
		for _, a := range algorithms {
			prefer(a+certSuffix, a)
		}
	}
	preferKnown := func(otherPort bool) {
		for _, k := range t.known {
			if k.marker == "" && k.otherPort == otherPort {
				preferKey(k.key)
			}
		}
	}
	preferKnown(false)
	for _, a := range supported {
		if strings.HasSuffix(a, certSuffix) {
			prefer(a)
		}
	}
	for _, key := range t.route.vouched {
		preferKey(key)
	}
	preferKnown(true)
	prefer(ssh.KeyAlgoED25519)
	prefer(supported...)
	return order
}

func (t *trust) check(ctx context.Context, presented ssh.PublicKey) error {
	key := presented
	cert, _ := presented.(*ssh.Certificate)
	if cert != nil {
		key = cert.Key
	}
	for _, k := range t.known {
		if k.marker == markRevoked && (sameKey(k.key, key) || cert != nil && (sameKey(k.key, cert) || sameKey(k.key, cert.SignatureKey))) {
			return t.refuse(KeyRevoked, key, k)
		}
	}
	if slices.ContainsFunc(t.route.vouched, func(k ssh.PublicKey) bool { return sameKey(k, key) }) {
		return nil
	}
	if t.route.onlyVouched {
		return t.refuse(KeyChanged, key, knownKey{key: t.route.vouched[0]})
	}

	var changed, uncertified *HostKeyError
	for _, k := range t.known {
		switch k.marker {
		case "":
			if sameKey(k.key, key) {
				return nil
			}
			if !k.otherPort && (changed == nil || k.key.Type() == key.Type()) {
				changed = t.refuse(KeyChanged, key, k)
			}
		case markAuthority:
			flaw, issued := t.certificateFlaw(cert, k.key)
			if flaw == "" {
				return nil
			}
			if issued || uncertified == nil && !t.route.acceptNew {
				uncertified = t.refuse(KeyUncertified, key, k)
				uncertified.Detail = flaw
			}
		}
	}
	switch {
	case changed != nil:
		return changed
	case uncertified != nil:
		return uncertified
	case t.route.strict || t.pinFile == "":
		return t.refuse(KeyUnknown, key, knownKey{})
	}
	return t.pin(ctx, key)
}

// certificateFlaw says why cert, which may be nil, is no proof under authority, and whether authority issued it.
func (t *trust) certificateFlaw(cert *ssh.Certificate, authority ssh.PublicKey) (flaw string, issued bool) {
	switch {
	case cert == nil:
		return "it has no certificate", false
	case !sameKey(cert.SignatureKey, authority):
		return "another authority signed its certificate", false
	case cert.CertType != ssh.HostCert:
		return "its certificate is a user's", true
	}
	if err := new(ssh.CertChecker).CheckCert(t.principal, cert); err != nil {
		return strings.TrimPrefix(err.Error(), "ssh: "), true
	}
	return "", true
}

func (t *trust) pin(ctx context.Context, key ssh.PublicKey) error {
	earlier, err := pin(ctx, t.pinFile, t.name, key)
	switch {
	case err != nil:
		return &problem{cause: err, advice: "make " + t.pinFile + " writable, so that the host's key can be pinned", final: true}
	case len(earlier) == 0:
		t.progress.Note("%s: new host, pinned its key %s", t.route.name, describe(key))
	case !slices.ContainsFunc(earlier, func(k knownKey) bool { return sameKey(k.key, key) }):
		return t.refuse(KeyChanged, key, earlier[0])
	}
	// The key is checked again at each new key exchange.
	t.known = append(t.known, knownKey{key: key, file: t.pinFile})
	return nil
}

func (t *trust) refuse(why KeyProblem, got ssh.PublicKey, want knownKey) *HostKeyError {
	e := &HostKeyError{Host: t.route.name, Address: t.name, Problem: why, Got: describe(got), File: want.file, Line: want.line}
	if want.key != nil {
		e.Want = describe(want.key)
	}
	return e
}

func describe(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }
