package facts

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"slipway/internal/record"
	"slipway/internal/remote"
)

// An Installation is what another installer has set up on a host, as it is there. Package kubeadm makes sense of it.
type Installation struct {
	// Services has those of kubelet, etcd and containerd that run as systemd units.
	Services map[string]*Service
	// ContainerdConfig is the configuration that containerd runs with, and ContainerdDefaults its own default.
	ContainerdConfig, ContainerdDefaults []byte
	// Asked are the paths that were looked at, and Files all of up to 1 MiB that was found there.
	Asked []string
	Files map[string]File
}

// A Service is a unit's running process.
type Service struct {
	Args []string
	// Env has only etcd's settings and the proxy's.
	Env map[string]string
	// DropIns are the files that add to the unit, but for those that replace its command.
	DropIns []string
}

// A Takeover is how far a host has come from kubeadm to Slipway.
type Takeover int

// The steps of a takeover.
const (
	// NotTakenOver is also that of a host that was empty when it came to Slipway.
	NotTakenOver Takeover = iota
	PartlyTakenOver
	TakenOver
)

//go:embed installation.sh
var installationScript string

// ReadInstallation asks a host what runs there, and for some files. A path that ends in a slash is a folder.
func ReadInstallation(ctx context.Context, name string, host record.Runner, paths []string) (*Installation, error) {
	parameters := "set --"
	for _, path := range paths {
		parameters += " " + remote.Quote(path)
	}
	out, err := host.Run(ctx, parameters+"\n"+installationScript, nil)
	if err != nil {
		return nil, err
	}
	found, err := parseInstallation(out)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	found.Asked = paths
	return found, nil
}

func parseInstallation(out []byte) (*Installation, error) {
	items, whole := bytes.CutSuffix(out, []byte("end\n"))
	if !whole {
		return nil, errors.New("its report was cut short; run the command again")
	}
	found := &Installation{Services: map[string]*Service{}, Files: map[string]File{}}
	for line := range strings.Lines(string(items)) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		encodedName, encodedContent, _ := strings.Cut(rest, " ")
		name, err1 := base64.StdEncoding.DecodeString(encodedName)
		content, err2 := base64.StdEncoding.DecodeString(encodedContent)
		if err := errors.Join(err1, err2); err != nil {
			return nil, fmt.Errorf("its report is damaged: %w", err)
		}
		found.add(kind, string(name), content)
	}
	return found, nil
}

func (i *Installation) add(kind, name string, content []byte) {
	words := func() []string { return strings.FieldsFunc(string(content), func(r rune) bool { return r == 0 }) }
	service := i.Services[name]
	switch mode, isFile := strings.CutPrefix(kind, "file-"); {
	case isFile:
		i.Files[name] = File{Content: content, Mode: fs.FileMode(number(mode, 8)).Perm()}
	case kind == "args":
		i.Services[name] = &Service{Args: words(), Env: map[string]string{}}
	case kind == "env" && service != nil:
		for _, assignment := range words() {
			variable, value, _ := strings.Cut(assignment, "=")
			service.Env[variable] = value
		}
	case kind == "drop-in" && service != nil:
		service.DropIns = append(service.DropIns, string(content))
	case kind == "containerd" && name == "dump":
		i.ContainerdConfig = content
	case kind == "containerd":
		i.ContainerdDefaults = content
	}
}
