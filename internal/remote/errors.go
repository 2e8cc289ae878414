package remote

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// ExitError means that Run's script ran and failed.
type ExitError struct {
	Host string
	// Code is the exit status, or 128 plus the number of the signal that ended the script.
	Code int
	// Stderr is the end of what the script wrote there.
	Stderr string
}

func (e *ExitError) Error() string {
	return fmt.Sprintf("%s: exit status %d%s", e.Host, e.Code, lastLines(e.Stderr))
}

// lastLines formats the end of a program's output to follow a message.
func lastLines(output string) string {
	const keep = 20
	output = strings.TrimSpace(output)
	if output == "" {
		return ""
	}
	lines := strings.Split(output, "\n")
	if len(lines) == 1 {
		return ": " + output
	}
	return ":\n  " + strings.Join(lines[max(0, len(lines)-keep):], "\n  ")
}

// UnreachableError means that connecting or logging in failed, or that the connection was lost.
type UnreachableError struct {
	Host string
	Err  error
}

func (e *UnreachableError) Error() string {
	advice := "check that the host is up, that sshd listens on that port and that no firewall is in the way"
	if p, ok := errors.AsType[*problem](e.Err); ok {
		advice = p.advice
	} else if _, ok := errors.AsType[*net.DNSError](e.Err); ok {
		advice = "check the name's spelling, or give the host an address"
	}
	return fmt.Sprintf("%s: unreachable: %v; %s", e.Host, e.Err, advice)
}

func (e *UnreachableError) Unwrap() error { return e.Err }

// A problem is a cause of unreachability that has advice of its own.
type problem struct {
	cause  error
	advice string
	// final is set when waiting will not help.
	final bool
	// login is set if the built-in client lacks a key, a method or an algorithm for that route, which ssh may have.
	login *route
}

func (p *problem) Error() string { return p.cause.Error() }
func (p *problem) Unwrap() error { return p.cause }

// SudoError means that the login worked but the user could not become root. The script did not run.
type SudoError struct {
	Host, User string
	// Reason holds the cause and its fix.
	Reason string
}

func (e *SudoError) Error() string {
	return fmt.Sprintf("%s: %s cannot become root: %s", e.Host, e.User, e.Reason)
}

// A KeyProblem is why a host's key was refused.
type KeyProblem int

const (
	// KeyChanged is a key other than the one on record.
	KeyChanged KeyProblem = iota
	// KeyRevoked is a key, or a certificate's authority, that is marked @revoked.
	KeyRevoked
	// KeyUnknown is a host with no key on record, in strict mode.
	KeyUnknown
	// KeyUncertified is a host that a @cert-authority line covers, without a valid certificate from it.
	KeyUncertified
	// KeyRefusedByOpenSSH is any of these, as found by the operator's ssh.
	KeyRefusedByOpenSSH
)

// HostKeyError means that a host did not prove who it is. Nothing was sent to it.
type HostKeyError struct {
	Host string
	// Address is the host as known_hosts spells it.
	Address string
	Problem KeyProblem
	// Got and Want are key types with SHA-256 fingerprints.
	Got, Want string
	// File and Line say where Want is. File is empty if it came from the provider.
	File string
	Line int
	// Detail says what is wrong with a certificate, or what ssh said.
	Detail string
}

func (e *HostKeyError) Error() string {
	const enrol = "check the fingerprint on the host's console, then log in once with ssh to add it to ~/.ssh/known_hosts"
	switch {
	case e.Problem == KeyRefusedByOpenSSH:
		return fmt.Sprintf("%s: ssh does not trust the host's key; check its fingerprint on the host's console%s",
			e.Host, lastLines(e.Detail))
	case e.Problem == KeyRevoked:
		return fmt.Sprintf("%s: host key %s is revoked by %s:%d; give the host a new key", e.Host, e.Got, e.File, e.Line)
	case e.Problem == KeyUnknown:
		return fmt.Sprintf("%s: host key %s of %s is unknown and checking is strict; %s", e.Host, e.Got, e.Address, enrol)
	case e.Problem == KeyUncertified:
		return fmt.Sprintf("%s: host key %s is not certified by the authority %s at %s:%d (%s); give the host a valid certificate, or %s",
			e.Host, e.Got, e.Want, e.File, e.Line, e.Detail, enrol)
	case e.File == "":
		return fmt.Sprintf("%s: host key changed: %s presents %s, but the provider vouches for %s; check whether another machine has taken that address",
			e.Host, e.Address, e.Got, e.Want)
	}
	return fmt.Sprintf("%s: host key changed: it presents %s, but %s:%d has %s; someone may be intercepting the connection. If the host was reinstalled, run: ssh-keygen -R %s -f %s",
		e.Host, e.Got, e.File, e.Line, e.Want, Quote(e.Address), Quote(e.File))
}
