package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/kevinburke/ssh_config"

	"slipway/internal/progress"
)

// maxIncludeDepth is OpenSSH's limit.
const maxIncludeDepth = 16

// settings maps a lower-case keyword to its values for one host, the winning one first.
type settings map[string][]string

func (s settings) get(keyword string) string {
	if len(s[keyword]) == 0 {
		return ""
	}
	return s[keyword][0]
}

// A userConfig is ~/.ssh/config and the files that it includes.
type userConfig struct {
	home     string
	progress progress.Reporter

	mu     sync.Mutex
	files  map[string]*ssh_config.Config
	warned map[string]bool
}

func newUserConfig(home string, p progress.Reporter) *userConfig {
	return &userConfig{home: home, progress: p, files: map[string]*ssh_config.Config{}, warned: map[string]bool{}}
}

// settingsFor returns what applies to a host, to which the caller logs in as user if that is set.
func (c *userConfig) settingsFor(alias, user string) (settings, error) {
	s := settings{}
	if user != "" {
		s["user"] = []string{user}
	}
	if c.home == "" {
		return s, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return s, c.apply(s, filepath.Join(c.home, ".ssh", "config"), alias, 0)
}

func (c *userConfig) apply(s settings, file, alias string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s: Include nests more than %d deep; does the file include itself?", file, maxIncludeDepth)
	}
	config, err := c.parse(file)
	if err != nil {
		return err
	}
blocks:
	for _, block := range config.Hosts {
		if !block.Matches(strings.ToLower(alias)) {
			continue
		}
		for _, node := range block.Nodes {
			kv, ok := node.(*ssh_config.KV)
			if !ok {
				continue
			}
			switch kv.Key {
			case "x-match":
				if !c.matches(s, file, alias, kv.Value) {
					continue blocks
				}
			case "x-include":
				if err := c.include(s, kv.Value, alias, depth); err != nil {
					return err
				}
			case "proxyjump", "proxycommand":
				// Whichever comes first excludes the other.
				if s.get("proxyjump")+s.get("proxycommand") == "" {
					s[kv.Key] = []string{kv.Value}
				}
			default:
				s[kv.Key] = append(s[kv.Key], kv.Value)
			}
		}
	}
	return nil
}

func (c *userConfig) include(s settings, pattern, alias string, depth int) error {
	if pattern = expandHome(pattern, c.home); !filepath.IsAbs(pattern) {
		pattern = filepath.Join(c.home, ".ssh", pattern)
	}
	files, _ := filepath.Glob(pattern) // a malformed pattern matches nothing
	for _, file := range files {
		if err := c.apply(s, file, alias, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// matches evaluates a Match line. One that needs more than the host and user is taken as false, with a note.
func (c *userConfig) matches(s settings, file, alias, criteria string) bool {
	for rest := words(criteria); len(rest) > 0; rest = rest[1:] {
		criterion, negated := strings.CutPrefix(strings.ToLower(rest[0]), "!")
		subject, known := map[string]string{"host": s.hostName(alias), "originalhost": alias, "user": s.get("user")}[criterion]
		holds := true
		switch {
		case criterion == "all" || criterion == "final":
		case known && len(rest) > 1:
			rest = rest[1:]
			holds = matchesList(rest[0], subject)
		default:
			if note := fmt.Sprintf("%s: ignoring blocks under Match %s", file, criterion); !c.warned[note] {
				c.warned[note] = true
				c.progress.Note("%s", note)
			}
			return false
		}
		if holds == negated {
			return false
		}
	}
	return true
}

func (s settings) hostName(alias string) string {
	if name := s.get("hostname"); name != "" {
		return strings.NewReplacer("%%", "%", "%h", alias).Replace(name)
	}
	return alias
}

func (c *userConfig) parse(file string) (*ssh_config.Config, error) {
	if config := c.files[file]; config != nil {
		return config, nil
	}
	text, err := readText(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	config, err := ssh_config.DecodeBytes([]byte(simplify(string(text))))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	c.files[file] = config
	return config, nil
}

// simplify keeps the keywords that Slipway uses. It hides Match and Include from the
// parser, which rejects most of the first and follows the second from the wrong home.
func simplify(text string) string {
	scalars := []string{"hostname", "user", "port", "identityfile", "identitiesonly", "certificatefile",
		"proxyjump", "stricthostkeychecking", "hostkeyalias"}
	var out strings.Builder
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		end := strings.IndexAny(line, " \t=")
		if end < 0 {
			continue
		}
		keyword, value := strings.ToLower(line[:end]), strings.TrimLeft(line[end:], " \t=")
		args := words(value)
		switch {
		case len(args) == 0:
		case keyword == "host":
			fmt.Fprintf(&out, "Host %s\n", strings.ToLower(strings.Join(args, " ")))
		case keyword == "match":
			fmt.Fprintf(&out, "Host *\nx-match %s\n", value)
		case keyword == "include":
			for _, pattern := range args {
				fmt.Fprintf(&out, "x-include %s\n", pattern)
			}
		case keyword == "proxycommand" || keyword == "userknownhostsfile":
			// The parser strips one pair of quotes.
			fmt.Fprintf(&out, "%s \"%s\"\n", keyword, value)
		case slices.Contains(scalars, keyword):
			fmt.Fprintf(&out, "%s %s\n", keyword, args[0])
		}
	}
	return out.String()
}

// words splits arguments at blanks outside quotes, up to a comment.
func words(s string) []string {
	var all []string
	var word strings.Builder
	var quote rune
	for _, r := range s + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote != 0:
			word.WriteRune(r)
		case r == '"' || r == '\'':
			quote = r
		case r == '#' && word.Len() == 0:
			return all
		case r != ' ' && r != '\t':
			word.WriteRune(r)
		case word.Len() > 0:
			all = append(all, word.String())
			word.Reset()
		}
	}
	return all
}

func expandHome(path, home string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(home, rest)
	}
	return path
}
