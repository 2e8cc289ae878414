package inventory

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A Number keeps its spelling, since version 1.30 is the number 1.3.
type Number struct {
	// Value is the number as Python prints it.
	Value, Written string
}

func (n Number) String() string { return n.Value }

// MarshalJSON writes Infinity and NaN, which JSON lacks, as text.
func (n Number) MarshalJSON() ([]byte, error) {
	if json.Valid([]byte(n.Value)) {
		return []byte(n.Value), nil
	}
	return json.Marshal(n.Value)
}

// Unsafe is text that Ansible never evaluates as Jinja.
type Unsafe string

// MarshalJSON writes Ansible's form.
func (u Unsafe) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"__ansible_unsafe": string(u)})
}

// Vault is a value that ansible-vault encrypted.
type Vault string

// MarshalJSON writes Ansible's form.
func (v Vault) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"__ansible_vault": string(v)})
}

// maxDigits is Python's own limit on the digits of a whole number.
const maxDigits = 4300

// integer reads digits with an optional sign and base prefix.
func integer(digits, written string) (Number, bool) {
	if len(digits) > maxDigits {
		return Number{}, false
	}
	n, ok := new(big.Int).SetString(strings.ReplaceAll(digits, "_", ""), 0)
	return Number{n.String(), written}, ok
}

func float(f float64, written string) Number {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return Number{"NaN", written}
	case math.IsInf(f, 1):
		return Number{"Infinity", written}
	case math.IsInf(f, -1):
		return Number{"-Infinity", written}
	case size >= 1e16 || size < 1e-4 && f != 0:
		return Number{strconv.FormatFloat(f, 'e', -1, 64), written}
	case f == math.Trunc(f):
		return Number{strconv.FormatFloat(f, 'f', 1, 64), written}
	}
	return Number{strconv.FormatFloat(f, 'f', -1, 64), written}
}

// parseFloat gives infinity for what is too large, as Python does.
func parseFloat(text string) float64 {
	f, _ := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64)
	return f
}

// keyText returns a map's key as JSON spells it.
func keyText(key any) (string, bool) {
	switch key.(type) {
	case nil:
		return "null", true
	case []any, map[string]any:
		return "", false
	}
	return fmt.Sprint(key), true
}
