package render

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/desired"
	"slipway/internal/layout"
	"slipway/internal/pki"
	"slipway/internal/record"
	"slipway/internal/spec"
)

// flags are command-line flags without their dashes. Each line of a value repeats the flag.
type flags map[string]string

// with returns the arguments for our flags and the user's, sorted by name. The user's win.
func (ours flags) with(users map[string]spec.Flag, addresses spec.NetMaps) (arguments []string) {
	values := map[string][]string{}
	for name, lines := range ours {
		values[name] = strings.Split(lines, "\n")
	}
	for name, flag := range users {
		values[name] = flag
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		for _, value := range values[name] {
			arguments = append(arguments, "--"+name+"="+addresses.Expand(value))
		}
	}
	return arguments
}

// unit builds a systemd service. Each file that it is handed becomes one of its inputs.
type unit struct {
	h *host
	desired.Unit
	Description string
	After       []string
	// Requires is a unit that it must not run without.
	Requires string
	// Service holds further lines of the [Service] section.
	Service []string
	Type    string
	Command string
}

func (h *host) unit(name string, tier desired.Tier, description string) *unit {
	return &unit{h: h, Description: description, Type: "exec",
		Unit: desired.Unit{Name: name, Tier: tier, Inputs: []string{desired.UnitPath(name)}}}
}

func (u *unit) reads(f desired.File) string {
	u.Inputs = append(u.Inputs, u.h.add(f))
	return f.Path
}

func (u *unit) program(component, name string) string {
	program := u.h.programPath(component, name)
	u.Inputs = append(u.Inputs, program)
	return program
}

// trusts returns the path of an authority's certificate, named as under /etc/kubernetes/pki.
func (u *unit) trusts(name string, ca *pki.Authority) string {
	return u.reads(authority(layout.PKIDir+"/"+name+".crt", ca.Bundle))
}

// authority is a file of CA certificates.
func authority(path, certificates string) desired.File {
	f := private(path, certificates)
	f.Why = "it does not hold the CAs that are trusted now"
	return f
}

// certificate returns the paths of a leaf certificate and its key: base with .crt and .key.
func (u *unit) certificate(base string, ca *pki.Authority, req pki.Request) (cert, key string) {
	have := u.h.Facts.Files
	pair, why, err := ca.Ensure(record.KeyPair{Cert: string(have[base+".crt"].Content), Key: string(have[base+".key"].Content)}, req, u.h.c.Now)
	u.h.check(err)
	certFile, keyFile := private(base+".crt", pair.Cert), secret(base+".key", pair.Key)
	certFile.Why, keyFile.Why = why, why
	return u.reads(certFile), u.reads(keyFile)
}

func (u *unit) env(name, value string) {
	u.Service = append(u.Service, "Environment="+quoteUnit(name+"="+value))
}

// protect keeps the OOM killer away, on a host that allows it.
func (u *unit) protect() {
	if u.h.Facts.CanRaiseLimits {
		u.Service = append(u.Service, "OOMScoreAdjust=-999", "LimitNOFILE=1048576")
	}
}

// verbosity is the -v flag of a program that logs as Kubernetes does.
func (u *unit) verbosity() string { return strconv.Itoa(u.h.Settings.LogLevel) }

// logLevel is the same setting for a program that has named levels.
func (u *unit) logLevel() string {
	if u.h.Settings.LogLevel >= 4 {
		return "debug"
	}
	return "info"
}

// run finishes the unit with its flags, one a line.
func (u *unit) run(program string, ours flags, users map[string]spec.Flag, switches ...string) {
	words := append([]string{execWord(program)}, switches...)
	for _, argument := range ours.with(users, u.h.c.Spec.NetMaps(u.h.Addresses)) {
		words = append(words, execWord(argument))
	}
	u.finish(strings.Join(words, " \\\n  "))
}

// finish adds the unit to its host. The command is in systemd's syntax.
func (u *unit) finish(command string) {
	u.Command = command
	u.h.add(private(desired.UnitPath(u.Name), u.h.template("unit.service", u)))
	u.h.out.Units = append(u.h.out.Units, u.Unit)
}

// quoteUnit makes text one word of a unit file, in which systemd expands nothing.
func quoteUnit(text string) string {
	text = strings.ReplaceAll(text, "%", "%%")
	if strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"'\;`, r) }) {
		return strconv.Quote(text)
	}
	return text
}

// execWord is quoteUnit for a command line, where systemd expands variables as well.
func execWord(text string) string { return quoteUnit(strings.ReplaceAll(text, "$", "$$")) }

func local(scheme string, port int, path string) string {
	return scheme + "://" + loopback(port) + path
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
