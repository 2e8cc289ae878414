package remote

import (
	"context"
	"crypto/hmac"
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

const (
	markAuthority = "@cert-authority"
	markRevoked   = "@revoked"

	pinHeader = "# Host keys pinned by Slipway, format "
	pinFormat = 1
)

// A knownKey is a line of known_hosts.
type knownKey struct {
	marker string
	key    ssh.PublicKey
	file   string
	line   int
	// otherPort marks a line for the same name without the port. As in OpenSSH it
	// can vouch for a key, but not speak against one.
	otherPort bool
}

// readKnownHosts returns the lines of a file that are about a host, and all revocations.
// Package knownhosts cannot do this: it takes no text, so a byte order mark would
// hide the first line, and it does not tell authorities from keys.
func readKnownHosts(file, name, bareName string) ([]knownKey, error) {
	data, err := readText(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var found []knownKey
	for i, line := range strings.Split(string(data), "\n") {
		if rest, ok := strings.CutPrefix(line, pinHeader); ok && rest != fmt.Sprint(pinFormat) {
			return nil, fmt.Errorf("%s is in format %s, which needs a newer Slipway", file, rest)
		}
		k := knownKey{file: file, line: i + 1}
		fields := strings.Fields(line)
		if len(fields) > 0 && strings.HasPrefix(fields[0], "@") {
			k.marker, fields = fields[0], fields[1:]
		}
		if len(fields) < 3 || strings.HasPrefix(fields[0], "#") {
			continue
		}
		if k.marker != markRevoked && !matchesHost(fields[0], name) {
			if k.otherPort = name != bareName && matchesHost(fields[0], bareName); !k.otherPort {
				continue
			}
		}
		// OpenSSH, too, passes over lines that it cannot read.
		if k.key, _, _, _, err = ssh.ParseAuthorizedKey([]byte(fields[1] + " " + fields[2])); err == nil {
			found = append(found, k)
		}
	}
	return found, nil
}

func matchesHost(field, name string) bool {
	hashed, ok := strings.CutPrefix(field, "|1|")
	if !ok {
		return matchesList(field, name)
	}
	salt64, sum64, _ := strings.Cut(hashed, "|")
	salt, err := base64.StdEncoding.DecodeString(salt64)
	mac := hmac.New(sha1.New, salt)
	mac.Write([]byte(name))
	return err == nil && base64.StdEncoding.EncodeToString(mac.Sum(nil)) == sum64
}

// matchesList applies one of OpenSSH's pattern lists, such as "*.example.com,!db?.example.com".
func matchesList(list, name string) bool {
	matched := false
	for pattern := range strings.SplitSeq(strings.ToLower(list), ",") {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if ok, _ := path.Match(strings.ReplaceAll(pattern, "[", `\[`), strings.ToLower(name)); ok {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// pin adds a host's key to Slipway's file. If another process has pinned the host
// meanwhile, pin returns those lines instead.
func pin(ctx context.Context, file, name string, keys ...ssh.PublicKey) (earlier []knownKey, err error) {
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	lock := flock.New(file + ".lock")
	if _, err := lock.TryLockContext(ctx, 2*time.Millisecond); err != nil {
		return nil, fmt.Errorf("locking %s: %w", lock.Path(), err)
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()

	known, err := readKnownHosts(file, name, name)
	for _, k := range known {
		if k.marker == "" {
			earlier = append(earlier, k)
		}
	}
	if err != nil || len(earlier) > 0 {
		return earlier, err
	}
	var line string
	for _, key := range keys {
		line += knownhosts.Line([]string{name}, key) + "\n"
	}
	if old, _ := os.ReadFile(file); len(old) == 0 {
		line = fmt.Sprintf("%s%d\n%s", pinHeader, pinFormat, line)
	} else if old[len(old)-1] != '\n' {
		line = "\n" + line
	}
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	_, err = f.WriteString(line)
	return nil, errors.Join(err, f.Close())
}
