package inventory

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	saveStatic = "save its hosts with `ansible-inventory -i FILE --list --yaml > hosts.yml` and use that"
	maxFolders = 16
)

var (
	// Ansible's own list, and the secrets that kubespray keeps beside an inventory.
	ignored   = regexp.MustCompile(`^\.|^(host_vars|group_vars|vars_plugins)$|(~|\.(pyc|pyo|swp|bak|rpm|md|txt|rst|orig|cfg|retry|creds))$`)
	yamlStart = regexp.MustCompile(`^(---|%YAML|\{|- |("[^"]*"|[^\s=#]+)\s*:([\s\pZ]|$))`)
)

// Read reads inventory files or folders in order, with the group_vars and host_vars beside them.
func Read(paths ...string) (*Inventory, error) { return ReadJoined(nil, paths...) }

// ReadJoined is Read for playbooks that put hosts in further groups as they run. The joins are made in order.
func ReadJoined(joins []Join, paths ...string) (*Inventory, error) {
	inv := newInventory()
	var folders []string
	for _, path := range paths {
		files, folder := []string{path}, filepath.Dir(path)
		if isDir(path) {
			var err error
			if files, err = inv.filesIn(path); err != nil {
				return nil, err
			}
			folder = path
		}
		for _, file := range files {
			err := inv.readFile(file)
			if other, isOther := errors.AsType[*otherFileError](err); isOther && file != path {
				inv.warn(other.at, "skipped, since it is %s and no inventory", other.what)
			} else if err != nil {
				return nil, err
			}
		}
		folders = append(folders, folder)
	}
	if len(inv.Hosts) == 0 {
		inv.Warnings = append(inv.Warnings, strings.Join(paths, ", ")+": the inventory has no hosts")
	}
	if err := inv.settle(); err != nil {
		return nil, err
	}
	for _, join := range joins {
		if err := inv.join(join); err != nil {
			return nil, err
		}
	}
	for _, folder := range folders {
		if err := inv.readVarsBeside(folder); err != nil {
			return nil, err
		}
	}
	return inv, inv.checkInherited()
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// filesIn lists a folder's inventories. Ansible skips those named .ini; so do we, unless there are no others.
func (inv *Inventory) filesIn(folder string) ([]string, error) {
	files, err := walk(folder, 0, func(path string) bool {
		if isDir(path) && slices.Contains(kubesprayFolders, filepath.Base(path)) {
			inv.skipFolder(path)
			return false
		}
		return !ignored.MatchString(filepath.Base(path))
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no inventory file", folder)
	}
	isINI := func(file string) bool { return filepath.Ext(file) == ".ini" }
	others := slices.DeleteFunc(slices.Clone(files), isINI)
	if len(others) == 0 {
		return files, err
	}
	for _, file := range files {
		if isINI(file) {
			inv.warn(Position{file, 1}, "skipped, as Ansible skips .ini files in a folder; name the file itself to have it read")
		}
	}
	return others, err
}

// walk lists the wanted files under a folder in name order, following links as Ansible does.
func walk(folder string, depth int, wanted func(path string) bool) (files []string, err error) {
	if depth > maxFolders {
		return nil, fmt.Errorf("%s: folders are nested deeper than the limit of %d; look for a link to a parent", folder, maxFolders)
	}
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		switch path := filepath.Join(folder, e.Name()); {
		case !wanted(path):
		case isDir(path):
			below, err := walk(path, depth+1, wanted)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		default:
			files = append(files, path)
		}
	}
	return files, err
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxFileBytes+1), unicode.BOMOverride(transform.Nop)))
	if read, _ := file.Seek(0, io.SeekCurrent); max(int(read), len(data)) > maxFileBytes {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data))
	if strings.HasPrefix(text, "$ANSIBLE_VAULT;") {
		return "", Position{path, 1}.errorf("the whole file is in a vault, which Slipway cannot open; use a copy that `ansible-vault decrypt` has opened")
	}
	return text, err
}

// readFile goes by the first line that says something, since inventories are often named for the wrong format or none.
func (inv *Inventory) readFile(path string) error {
	text, err := readText(path)
	if err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode()&0o111 != 0 && strings.HasPrefix(text, "#!") {
		return Position{path, 1}.errorf("this is an inventory script, and Slipway runs none; %s", saveStatic)
	}
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); yamlStart.MatchString(line) && !isComment(line) {
			if err := checkNotOther(path, text); err != nil {
				return err
			}
			return document{inv, path}.readYAML(text)
		} else if !isComment(line) {
			break
		}
	}
	return inv.readINI(path, text)
}

func (inv *Inventory) readVarsBeside(folder string) error {
	used := map[*group]bool{}
	hostVars := filepath.Join(folder, "host_vars")
	anyHostVars := isDir(hostVars)
	for _, h := range inv.Hosts {
		for _, g := range h.groups {
			used[g] = true
		}
		if !anyHostVars {
			continue
		}
		if h.fileVars == nil {
			h.fileVars = map[string]Var{}
		}
		if err := inv.readVars(h.fileVars, hostVars, h.Name); err != nil {
			return err
		}
	}
	for _, g := range inv.order {
		if vars := (map[string]Var{}); used[g] {
			if err := inv.readVars(vars, filepath.Join(folder, "group_vars"), g.name); err != nil {
				return err
			}
			g.fileVars = append(g.fileVars, vars)
		}
	}
	return nil
}

func (inv *Inventory) readVars(into map[string]Var, folder, name string) error {
	files, err := varsFiles(folder, name)
	if err != nil {
		return err
	}
	for _, file := range files {
		text, err := readText(file)
		if err != nil {
			return err
		}
		d := document{inv, file}
		root, err := d.parse(text)
		if err != nil {
			return err
		}
		if root == nil {
			continue
		}
		vars, err := d.variables(root)
		if err != nil {
			return err
		}
		for name, v := range vars {
			inv.define(into, name, v)
		}
	}
	return nil
}

// varsFiles returns the first of NAME, NAME.yml, NAME.yaml and NAME.json, or what is in it if it is a folder.
func varsFiles(folder, name string) ([]string, error) {
	if !filepath.IsLocal(name) {
		return nil, nil
	}
	extensions := []string{"", ".yml", ".yaml", ".json"}
	for _, extension := range extensions {
		path := filepath.Join(folder, name+extension)
		switch info, err := os.Stat(path); {
		case errors.Is(err, os.ErrPermission):
			return nil, err
		case err != nil:
		case info.IsDir():
			return walk(path, 0, func(path string) bool {
				name, extension := filepath.Base(path), filepath.Ext(path)
				return name[0] != '.' && !strings.HasSuffix(name, "~") &&
					(extension == "" || slices.Contains(extensions, extension) && !isDir(path))
			})
		default:
			return []string{path}, nil
		}
	}
	return nil, nil
}

func (inv *Inventory) checkInherited() error {
	total := 0
	for _, h := range inv.Hosts {
		for _, g := range h.groups {
			total += len(g.vars)
			for _, vars := range g.fileVars {
				total += len(vars)
			}
		}
		if total > maxInherited {
			return h.At.errorf("the hosts inherit more variables than the limit of %d in all", maxInherited)
		}
	}
	return nil
}
