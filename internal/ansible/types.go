package ansible

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"slipway/internal/ansible/inventory"
)

// These read a variable as one type. Their errors never repeat the value, which may be a secret.

func isJinja(text string) bool { return strings.Contains(text, "{{") || strings.Contains(text, "{%") }

func text(value any) (string, error) {
	switch value := value.(type) {
	case string:
		if isJinja(value) {
			return "", errors.New("it is a Jinja template, and Slipway fills in only a bare {{ name }} " +
				"that has a value; write the value itself")
		}
		return value, nil
	case inventory.Vault:
		return "", errors.New("it is in a vault, which Slipway cannot open; write the value itself, or drop it and set the key with -f or --set")
	case inventory.Unsafe:
		return string(value), nil
	case inventory.Number:
		if strings.Contains(value.Written, ".") {
			return value.Written, nil
		}
		return value.Value, nil
	case bool:
		return strconv.FormatBool(value), nil
	case nil:
		return "", nil
	}
	return "", errors.New("it must be a single value, not a list or a map")
}

func lower(value any) (string, error) {
	s, err := text(value)
	return strings.ToLower(s), err
}

func number(value any) (int, error) {
	s, err := text(value)
	if err != nil {
		return 0, err
	}
	n, err := strconv.Atoi(strings.TrimSpace(s))
	if err != nil {
		return 0, errors.New("it must be a whole number")
	}
	return n, nil
}

func boolean(value any) (bool, error) {
	s, err := lower(value)
	switch s = strings.TrimSpace(s); {
	case err != nil:
		return false, err
	case s == "true" || s == "yes" || s == "on" || s == "1" || s == "y" || s == "t":
		return true, nil
	case s == "false" || s == "no" || s == "off" || s == "0" || s == "n" || s == "f":
		return false, nil
	}
	return false, errors.New("it must be true or false")
}

func ip(value any) (string, error) {
	s, err := text(value)
	if _, bad := netip.ParseAddr(s); err == nil && bad != nil {
		err = errors.New("it must be an IP address")
	}
	return s, err
}

func cidr(value any) (string, error) {
	s, err := text(value)
	prefix, bad := netip.ParsePrefix(s)
	if err == nil && bad != nil {
		err = errors.New("it must be an address range, such as 10.10.0.0/16")
	}
	return prefix.Masked().String(), err
}

// decoded opens a list or map that the inventory's quoting left as text, as the playbooks do.
func decoded(value any) any {
	s, ok := value.(string)
	if !ok || !strings.HasPrefix(s, "{") && !strings.HasPrefix(s, "[") {
		return value
	}
	if json.Valid([]byte(s)) {
		return inventory.JSON(s)
	}
	return inventory.Literal(s)
}

func items(value any) ([]any, error) {
	if list, ok := decoded(value).([]any); ok || value == nil {
		return list, nil
	}
	return nil, wrongShape(value, "a list, such as ['a', 'b']")
}

func mapping(value any) (map[string]any, error) {
	m, ok := decoded(value).(map[string]any)
	if !ok && value != nil {
		return nil, wrongShape(value, `a map, such as {'a': 'b'}; on a host's line, put it all in double quotes`)
	}
	for name := range m {
		if _, err := text(name); err != nil || name == "" {
			return nil, errors.New("a key in it is empty or a Jinja template; write the key itself")
		}
	}
	return m, nil
}

func wrongShape(value any, want string) error {
	switch value.(type) {
	case string, inventory.Vault:
		if _, err := text(value); err != nil {
			return err
		}
	}
	return fmt.Errorf("it must be %s", want)
}

// texts takes a list, or a single value.
func texts(value any) (out []string, err error) {
	all, ok := decoded(value).([]any)
	if !ok {
		all = []any{value}
	}
	for _, item := range all {
		s, err := text(item)
		if err != nil {
			return nil, err
		}
		out = append(out, s)
	}
	return out, nil
}

// list takes a list, or text with commas.
func list(value any) ([]string, error) {
	all, err := texts(value)
	isSeparator := func(r rune) bool { return r == ',' || unicode.IsSpace(r) }
	return strings.FieldsFunc(strings.Join(all, ","), isSeparator), err
}

var unquotedMap = regexp.MustCompile(`^\{[\w./-]+:[\w.-]*(,[\w./-]+:[\w.-]*)*\}$`)

// textMap takes a map, or KEY=VALUE pairs in a list or with commas.
func textMap(value any) (map[string]any, error) {
	texts := map[string]any{}
	m, err := mapping(value)
	if err != nil {
		// On a host's line, {'a':'b'} without double quotes around it arrives as {a:b}.
		if s, ok := value.(string); ok && unquotedMap.MatchString(s) {
			value = strings.ReplaceAll(strings.Trim(s, "{}"), ":", "=")
		}
		pairs, _ := list(value)
		for _, pair := range pairs {
			name, value, ok := strings.Cut(pair, "=")
			if texts[name] = value; !ok || name == "" {
				return nil, err
			}
		}
		if all, isList := decoded(value).([]any); len(pairs) == 0 && (!isList || len(all) > 0) {
			return nil, err
		}
		return texts, nil
	}
	for name, item := range m {
		if texts[name], err = text(item); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// A record reads the fields of a map, and keeps the first error.
type record struct {
	fields map[string]any
	asked  map[string]bool
	err    error
}

func asRecord(value any) *record {
	fields, err := mapping(value)
	return &record{fields, map[string]bool{}, err}
}

func field[T any](r *record, name string, read func(any) (T, error)) (value T) {
	r.asked[name] = true
	if r.err == nil && r.fields[name] != nil {
		if value, r.err = read(r.fields[name]); r.err != nil {
			r.err = fmt.Errorf("%s: %w", name, r.err)
		}
	}
	return value
}

// unread returns the names of the fields that have not been asked for.
func (r *record) unread() []string {
	return slices.DeleteFunc(sortedKeys(r.fields), func(name string) bool { return r.asked[name] })
}

// eachRecord reads a list of maps, and notes the fields that read does not ask for.
func (h *host) eachRecord(value any, read func(*record) error) error {
	all, err := items(value)
	for _, item := range all {
		r := asRecord(item)
		failure := read(r)
		if err := cmp.Or(r.err, failure); err != nil {
			return err
		}
		h.noteUnread(r)
	}
	return err
}

// plain returns a value of any shape in the types that YAML is written from.
func plain(value any) (out any, err error) {
	switch value := value.(type) {
	case nil, bool:
		return value, nil
	case inventory.Number:
		if whole, err := strconv.Atoi(value.Value); err == nil {
			return whole, nil
		}
		return strconv.ParseFloat(value.Value, 64)
	case []any:
		list := make([]any, len(value))
		for i := 0; err == nil && i < len(value); i++ {
			list[i], err = plain(value[i])
		}
		return list, err
	case map[string]any:
		fields := map[string]any{}
		for name, item := range value {
			if fields[name], err = plain(item); err != nil {
				return nil, err
			}
		}
		return fields, nil
	}
	return text(value)
}
