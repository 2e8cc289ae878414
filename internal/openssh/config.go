// Package openssh runs the operator's own OpenSSH: it reads their configuration, runs their
// ProxyCommands, and logs in where Slipway's built-in client cannot.
package openssh

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
)

// Settings is what `ssh -G` prints for one host: each keyword in lower case, with its values.
type Settings map[string][]string

// Get returns a keyword's first value, or "" if it has none.
func (s Settings) Get(keyword string) string {
	if len(s[keyword]) == 0 {
		return ""
	}
	return s[keyword][0]
}

// Paths splits a keyword's absolute paths, which ssh prints with blanks between and no quotes.
func (s Settings) Paths(keyword string) []string {
	return strings.Split(strings.ReplaceAll(s.Get(keyword), " /", "\n/"), "\n")
}

// Account is the operator's entry in the password database, or an empty one.
func Account() user.User {
	if u, err := user.Current(); err == nil {
		return *u
	}
	return user.User{}
}

// A Config is the operator's configuration, as ssh reads it. It is safe for concurrent use.
type Config struct {
	home string
	// running bounds how many copies of ssh run at once.
	running chan struct{}
	// answers has a func() (Settings, error) for each command line, since many hosts ask about one bastion.
	answers sync.Map
}

// NewConfig returns the configuration of an operator whose $HOME is home. It runs nothing yet.
func NewConfig(home string) *Config {
	return &Config{home: home, running: make(chan struct{}, 2*runtime.NumCPU())}
}

// file returns the path of ~/.ssh/config, or "" if there is none.
func (c *Config) file() string {
	file := filepath.Join(c.home, ".ssh", "config")
	if _, err := os.Stat(file); c.home == "" || errors.Is(err, os.ErrNotExist) {
		return ""
	}
	return file
}

// Flags make ssh read the file under $HOME, if that is not the account's own folder, where ssh would look.
func (c *Config) Flags() []string {
	if file := c.file(); file != "" && c.home != Account().HomeDir {
		return []string{"-F", file}
	}
	return nil
}

// For returns what applies to a host. The user and the port may be unset. With no ssh and no file, nothing applies.
func (c *Config) For(ctx context.Context, alias, user string, port int) (Settings, error) {
	args := c.Flags()
	if user != "" {
		args = append(args, "-l", user)
	}
	if port != 0 {
		args = append(args, "-p", strconv.Itoa(port))
	}
	s, err := c.ask(ctx, "", append(args, "--", alias)...)
	if errors.Is(err, exec.ErrNotFound) && c.file() == "" {
		return Settings{}, nil
	}
	return s, err
}

// NamesUser reports whether ~/.ssh/config gives a host a User. ssh always prints one, so it is given a last resort.
func (c *Config) NamesUser(ctx context.Context, alias string) (bool, error) {
	const lastResort = "slipway-unset"
	if c.file() == "" {
		return false, nil
	}
	text := fmt.Sprintf("Include %q\nUser %s\n", c.file(), lastResort)
	s, err := c.ask(ctx, text, "-F", "/dev/stdin", "--", alias)
	return s.Get("user") != lastResort, err
}

func (c *Config) ask(ctx context.Context, stdin string, args ...string) (Settings, error) {
	once := sync.OnceValues(func() (Settings, error) { return c.print(ctx, stdin, args) })
	answer, _ := c.answers.LoadOrStore(fmt.Sprintf("%q", args), once)
	return answer.(func() (Settings, error))()
}

func (c *Config) print(ctx context.Context, stdin string, args []string) (Settings, error) {
	c.running <- struct{}{}
	defer func() { <-c.running }()
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, "ssh", append([]string{"-G", "-T"}, args...)...)
	cmd.Env = append(os.Environ(), "HOME="+c.home)
	cmd.Stdin, cmd.Stderr = strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	said := strings.TrimSpace(stderr.String())
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("only OpenSSH can read ~/.ssh/config, so install its client: %w", err)
	case err != nil && strings.Contains(said, `\357\273\277`):
		return nil, fmt.Errorf("ssh refuses a byte order mark; save the file without one: %s", said)
	case err != nil:
		return nil, fmt.Errorf("`ssh -G` fails for this host (%w); correct what it names: %s", err, said)
	}
	s := Settings{}
	for line := range strings.Lines(string(out)) {
		if keyword, value, _ := strings.Cut(strings.TrimSpace(line), " "); value != "none" {
			s[keyword] = append(s[keyword], value)
		}
	}
	return s, nil
}
