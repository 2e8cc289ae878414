package spec

import (
	"cmp"
	"errors"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Rollout is how a change goes through a serving cluster.
type Rollout struct {
	// How many workers restart at once, as a number or a percentage. Unset, it is `10%`. The first always goes alone.
	MaxUnavailable string `yaml:"maxUnavailable,omitempty" check:"share"`
}

// Batch returns that many of so many workers, and at least one.
func (r Rollout) Batch(workers int) int {
	size, _ := intstr.GetScaledValueFromIntOrPercent(new(intstr.Parse(cmp.Or(r.MaxUnavailable, "10%"))), workers, false) // its form has been checked
	return max(1, size)
}

// Backup is how backups are encrypted, and when the hosts take their own.
type Backup struct {
	// The age or SSH public keys that can open a backup.
	Recipients []string `yaml:"recipients,omitempty" check:"recipient" merge:"replace"`
	// Write backups in the clear. They hold every key and Secret of the cluster.
	Unencrypted bool `yaml:"unencrypted,omitempty"`
	// When each control-plane host takes one, as systemd's `OnCalendar` has it: `daily`, or `*-*-* 00/6:00`.
	Schedule string `yaml:"schedule,omitempty" check:"calendar"`
	// How many of those each host keeps. Unset, it is 7.
	Keep int `yaml:"keep,omitempty" range:"1,10000"`
	// A shell command that copies each of those off its host. The file is `$1`.
	Copy string `yaml:"copy,omitempty"`
	// Secrets for that command, as environment variables.
	Env map[string]Secret `yaml:"env,omitempty" keys:"envName"`
}

// ParseRecipient reads one of them. Its error does not repeat the text, which may be a private key.
func ParseRecipient(text string) (age.Recipient, error) {
	if text = strings.TrimSpace(text); publicKey(text) == nil {
		return agessh.ParseRecipient(text)
	} else if recipient, err := age.ParseX25519Recipient(text); err == nil {
		return recipient, nil
	}
	return nil, errors.New("this is not a public key to encrypt to; write age1... as `age-keygen` prints it, or the line from an ssh-ed25519 or ssh-rsa .pub file")
}

// An Issuer is a CA of the user's own.
type Issuer struct {
	// Its certificate in PEM, followed by those above it up to the root.
	Certificate Secret `yaml:"certificate" required:"true"`
	// Its key in PEM.
	Key Secret `yaml:"key" required:"true"`
}

// A Pin is one release of a component, from its upstream project.
type Pin struct {
	// The version, without a v.
	Version string `yaml:"version" required:"true" check:"release"`
	// The SHA-256 of the project's release file for amd64, or the digest of its image without `sha256:`.
	SHA256 string `yaml:"sha256,omitempty" check:"sha256"`
	// That of the one for arm64.
	ARM64SHA256 string `yaml:"arm64SHA256,omitempty" check:"sha256"`
}

// Hardening is how far a cluster follows the CIS Benchmark.
type Hardening string

// Strict also turns on what ordinary workloads notice.
const Strict Hardening = "strict"

func (Hardening) values() []string { return texts("default", Strict) }

func (v validator) checkLife() {
	b := v.Backup
	switch {
	case b.Unencrypted && len(b.Recipients) > 0:
		v.fail(keyPath{"backup", "unencrypted"}, "backup.recipients asks for encryption; keep one of the two")
	case b.Schedule != "" && !b.Unencrypted && len(b.Recipients) == 0:
		v.fail(keyPath{"backup", "schedule"}, "the hosts need a key to encrypt to; list one under backup.recipients, or set backup.unencrypted")
	case b.Schedule == "" && b.Copy != "":
		v.fail(keyPath{"backup", "copy"}, "it copies scheduled backups; set backup.schedule too")
	}
	for name, pin := range v.Components {
		if pin.SHA256+pin.ARM64SHA256 == "" {
			v.fail(keyPath{"components", name},
				"a pin needs a digest; set sha256 to the one that the project publishes for its release file or image")
		}
	}
}
