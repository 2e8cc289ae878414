package spec

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Path is a file on the operator's machine. Load expands ~ and makes it absolute,
// relative to the file that set it.
type Path string

func absolutePath(path, dir string) (string, error) {
	switch {
	case path == "":
		return "", nil
	case path == "~" || strings.HasPrefix(path, "~/"):
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("cannot expand ~: %w", err)
		}
		return filepath.Join(home, path[1:]), nil
	case strings.HasPrefix(path, "~"), strings.HasPrefix(path, "$"):
		return "", errors.New("only a leading ~/ is expanded; write the path in full")
	case filepath.IsAbs(path):
		return filepath.Clean(path), nil
	}
	return filepath.Abs(filepath.Join(dir, path))
}

// Taint keeps pods off a Node. It is written KEY[=VALUE]:EFFECT.
type Taint struct{ Key, Value, Effect string }

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}

// MarshalText writes the taint as kubectl does.
func (t Taint) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads and checks a taint.
func (t *Taint) UnmarshalText(text []byte) error {
	pair, effect, ok := strings.Cut(string(text), ":")
	if !ok {
		return fmt.Errorf("%s is not a taint; write KEY[=VALUE]:EFFECT, such as dedicated=db:NoSchedule", quote(string(text)))
	}
	key, value, _ := strings.Cut(pair, "=")
	if err := labelKey(key); err != nil {
		return err
	}
	if err := labelValue(value); err != nil {
		return err
	}
	if err := oneOf(effect, []string{"NoSchedule", "PreferNoSchedule", "NoExecute"}); err != nil {
		return err
	}
	*t = Taint{Key: key, Value: value, Effect: effect}
	return nil
}

func texts[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}
