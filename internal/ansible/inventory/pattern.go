package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

const (
	maxNameBytes = 1024
	letters      = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	nameRange    = `\[(?:[a-z]:[a-z]|\d+:\d+)(?::\d+)?\]`
	nameLabel    = `(?:(?:[\pL\pN_]|` + nameRange + `)(?:[\pL\pN_-]|` + nameRange + `)*)?(?:[\pL\pN]|` + nameRange + `)`
)

var (
	bracketedPort = regexp.MustCompile(`^\[(.+)\]:(\d+)$`)
	plainPort     = regexp.MustCompile(`^((?:[^:\[\]]|\[[^\]]*\])*):(\d+)$`)
	hostName      = regexp.MustCompile(`(?i)^` + nameLabel + `(?:\.` + nameLabel + `)*$`)
	hexRange      = regexp.MustCompile(`(?i)\[[0-9a-f]+:[0-9a-f]+(?::\d+)?\]`)
)

// splitPort takes a port off a pattern. As in Ansible, it stays on what is neither a host name nor an address.
func splitPort(pattern string) (host, port string) {
	match := bracketedPort.FindStringSubmatch(pattern)
	if match == nil {
		match = plainPort.FindStringSubmatch(pattern)
	}
	if match == nil {
		return pattern, ""
	}
	if _, err := netip.ParseAddr(hexRange.ReplaceAllString(match[1], "0")); err != nil && !hostName.MatchString(match[1]) {
		return pattern, ""
	}
	return match[1], strings.TrimLeft(match[2], "0")
}

var errTooMany = fmt.Errorf("the range makes more hosts than the limit of %d", maxHosts)

// expand returns the names that a pattern's ranges stand for.
func expand(pattern string) ([]string, error) {
	if pattern == "" || len(pattern) > maxNameBytes {
		return nil, fmt.Errorf("a host's name must have 1 to %d characters", maxNameBytes)
	}
	names := []string{""}
	for {
		head, rest, ranged := strings.Cut(pattern, "[")
		steps := []string{""}
		if ranged {
			bounds, tail, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("a [ is not closed; write a group as [NAME] and a range as [1:3]")
			}
			var err error
			if steps, err = rangeSteps(bounds); err != nil {
				return nil, err
			}
			pattern = tail
		}
		if len(names)*len(steps) > maxHosts {
			return nil, errTooMany
		}
		longer := make([]string, 0, len(names)*len(steps))
		for _, name := range names {
			for _, step := range steps {
				longer = append(longer, name+head+step)
			}
		}
		if names = longer; !ranged {
			return names, nil
		}
	}
}

func rangeSteps(text string) ([]string, error) {
	malformed := fmt.Errorf("[%s] is not a range; write [FIRST:LAST] or [FIRST:LAST:STEP], with numbers or single letters", text)
	bounds := strings.Split(text, ":")
	if len(bounds) == 2 {
		bounds = append(bounds, "1")
	}
	if len(bounds) != 3 || bounds[1] == "" {
		return nil, malformed
	}
	begin, end, width := cmp.Or(bounds[0], "0"), bounds[1], 0
	if len(begin) > 1 && begin[0] == '0' {
		if width = len(begin); width != len(end) {
			return nil, fmt.Errorf("the ends of [%s] differ in length; pad both to the same width", text)
		}
	}
	stride, err := strconv.ParseUint(bounds[2], 10, 62)
	if err != nil || stride == 0 {
		return nil, malformed
	}
	var steps []string
	if first, last := strings.Index(letters, begin), strings.Index(letters, end); first >= 0 && last >= 0 {
		if first > last {
			return nil, fmt.Errorf("[%s] runs backwards; swap its ends", text)
		}
		for i := uint64(first); i <= uint64(last); i += stride {
			steps = append(steps, letters[i:i+1])
		}
		return steps, nil
	}
	first, err1 := strconv.ParseUint(begin, 10, 62)
	last, err2 := strconv.ParseUint(end, 10, 62)
	switch err := errors.Join(err1, err2); {
	case errors.Is(err, strconv.ErrRange), err == nil && last > first && (last-first)/stride >= maxHosts:
		return nil, errTooMany
	case err != nil:
		return nil, malformed
	}
	for i := first; i <= last; i += stride {
		steps = append(steps, fmt.Sprintf("%0*d", width, i))
	}
	return steps, nil
}
