package legacy

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/ini.v1"

	"slipway/internal/spec"
)

// ReadINI returns a section of one of the old inventory scripts' files, with values as typed: a password may hold quotes, # and ;.
func ReadINI(file, section string) (*ini.Section, error) {
	return readINI(file, section, ini.LoadOptions{IgnoreInlineComment: true, PreserveSurroundedQuote: true})
}

// readSettings is for files without passwords, where quotes and a comment after a value are not part of it.
func readSettings(file, section string) (*ini.Section, error) {
	return readINI(file, section, ini.LoadOptions{SpaceBeforeInlineComment: true})
}

func readINI(file, section string, options ini.LoadOptions) (*ini.Section, error) {
	content, err := os.ReadFile(file)
	if target, notLink := os.Readlink(file); errors.Is(err, fs.ErrNotExist) && notLink == nil {
		return nil, fmt.Errorf("%s is a link to %s, which does not exist: mend or remove the link", file, target)
	} else if err != nil {
		return nil, err
	}
	options.Insensitive, options.IgnoreContinuation = true, true
	// The library would take a file with bare carriage returns for one line, and drop all that follows its section.
	parsed, err := ini.LoadSources(options, bytes.ReplaceAll(content, []byte("\r"), []byte("\n")))
	if err != nil {
		// The parser's own message would quote the line.
		return nil, fmt.Errorf("%s cannot be read as an INI file: save it as UTF-8, with KEY = VALUE lines under [%s]", file, section)
	}
	// The library's own lookup misses a [DEFAULT] that is written out.
	for _, found := range slices.Backward(parsed.Sections()) {
		if strings.EqualFold(found.Name(), section) {
			return found, nil
		}
	}
	return nil, fmt.Errorf("%s has no section [%s]: add that line above its keys", file, section)
}

// Getenv looks a variable up.
type Getenv = func(string) (string, bool)

// withGCEINI lets gce.ini's keys stand over the variables of the same name, as they did for bin/cluster.
func withGCEINI(getenv Getenv) (Getenv, error) {
	named, _ := getenv("GCE_INI_PATH")
	file := cmp.Or(named, "inventory/gce/hosts/gce.ini")
	section, err := readSettings(file, "gce")
	if errors.Is(err, fs.ErrNotExist) && named == "" {
		return getenv, nil
	} else if err != nil {
		return nil, fmt.Errorf("GCE_INI_PATH: %w", err)
	}
	return func(name string) (string, bool) {
		if value := section.Key(name).Value(); value != "" {
			return value, true
		}
		return getenv(name)
	}, nil
}

func first(getenv Getenv, names ...string) string {
	for _, name := range names {
		if value, _ := getenv(name); value != "" {
			return value
		}
	}
	return ""
}

// GCE fills in what a spec leaves unset from gce.ini and the old variables.
func GCE(cfg spec.GCEProvider, getenv Getenv) (spec.GCEProvider, error) {
	getenv, err := withGCEINI(getenv)
	if err != nil {
		return cfg, err
	}
	if cfg.CredentialsFile == "" {
		file := first(getenv, "gce_service_account_pem_file_path", "GCE_PEM_FILE_PATH", "GCE_CREDENTIALS_FILE_PATH")
		if rest, ok := strings.CutPrefix(file, "~/"); ok {
			file = filepath.Join(first(getenv, "HOME"), rest)
		}
		cfg.CredentialsFile = spec.Path(file)
	}
	cfg.ServiceAccountEmail = cmp.Or(cfg.ServiceAccountEmail, first(getenv, "gce_service_account_email_address", "GCE_EMAIL"))
	cfg.Project = cmp.Or(cfg.Project, first(getenv, "gce_project_id", "GCE_PROJECT"))
	cfg.Zone = cmp.Or(cfg.Zone, first(getenv, "zone", "GCE_ZONE"))
	if cfg.Network+cfg.Subnetwork == "" && !cfg.Subnet.IsValid() {
		cfg.Network, cfg.Subnetwork = first(getenv, "network"), first(getenv, "subnetwork")
	}
	return cfg, nil
}

// Allowed applies ~/.openshift-ansible, which may narrow the providers and cluster ids.
func Allowed(home, provider, cluster string) error {
	providers := []string{"gce", "aws", "libvirt", "openstack", "local"}
	file := filepath.Join(home, ".openshift-ansible")
	section, err := readSettings(file, ini.DefaultSection)
	if errors.Is(err, fs.ErrNotExist) {
		section = ini.Empty().Section("")
	} else if err != nil {
		return err
	}
	if listed := section.Key("providers").Strings(","); len(listed) > 0 {
		providers = slices.DeleteFunc(providers, func(name string) bool { return !slices.Contains(listed, name) })
	}
	if !slices.Contains(providers, provider) {
		return fmt.Errorf("provider %q is not one of %s", provider, strings.Join(providers, ", "))
	}
	ids := words(cmp.Or(section.Key("cluster_ids").Value(), "marketing,sales"))
	if section.Key("validate_cluster_ids").MustBool(false) && cluster != "" && !slices.Contains(ids, cluster) {
		return fmt.Errorf("cluster id %q is not one of %s, which %s allows", cluster, strings.Join(ids, ", "), file)
	}
	return nil
}
