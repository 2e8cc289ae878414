package legacy

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"slipway/internal/spec"
)

func environment(pairs ...string) Getenv {
	return func(name string) (string, bool) {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func write(t *testing.T, name, text string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func translate(t *testing.T, provider string, getenv Getenv, options ...string) (*spec.Config, []string) {
	t.Helper()
	translation, err := Translate(Command{Provider: provider, Cluster: "demo", DeploymentType: "origin", Options: options, Getenv: getenv})
	if err != nil {
		t.Fatal(err)
	}
	cfg, err := translation.Spec(nil, map[string]int{"master": 3, "etcd": 3, "compute": 2, "infra": 1})
	if err != nil {
		t.Fatal(err)
	}
	return cfg, translation.Warnings
}

func same(t *testing.T, want string, got ...any) {
	t.Helper()
	if text := strings.TrimSpace(fmt.Sprintln(got...)); text != want {
		t.Errorf("got %s, want %s", text, want)
	}
}

func TestOptionsStandOverTheEnvironment(t *testing.T) {
	cfg, warnings := translate(t, "aws", environment("ec2_instance_type=t3.small", "ec2_region=eu-west-1", "ec2_master_instance_type=t3.large"),
		"ec2_instance_type=m5.large", "ec2_security_groups=['a', 'b']", "ec2_image=ami-6d1c2007", "odd.key=a: [b", "openshift_node_labels={'tier': 'web'}")
	same(t, "m5.large t3.large eu-west-1 [a b] debian-13", cfg.MachineOf("compute").Type, cfg.MachineOf("master").Type, cfg.Provider.AWS.Region, cfg.Provider.AWS.SecurityGroups, cfg.Machine.Image)
	same(t, "map[ec2_image:ami-6d1c2007 odd.key:a: [b] 2", cfg.Vars, len(warnings))
	same(t, "[control-plane] map[region:eu-west-1 tier:web type:compute] true", cfg.Pools["master"].Roles, cfg.Pools["compute"].Labels, cfg.Services.Router != nil)
}

func TestEveryOptionSetsAKeyThatExists(t *testing.T) {
	for _, provider := range []string{"gce", "aws", "openstack", "libvirt", "local"} {
		for _, o := range options(provider) {
			translation, err := Translate(Command{Provider: provider, Cluster: "demo", Options: []string{o.name + "=1"}, Getenv: environment()})
			if err == nil {
				_, err = translation.Spec(nil, nil)
			}
			if err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Errorf("%s: %v", o.name, err)
			}
		}
	}
}

func TestGCEINIAsPeopleSaveIt(t *testing.T) {
	const clean = "[gce]\nlibcloud_secrets =\ngce_project_id = shop\nzone = europe-west1-d\ngce_machine_node_type = n1-standard-4\n"
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", "\r\n\r\n"), strings.NewReplacer("[gce]", "[GCE]", "zone =", "Zone:").Replace(clean),
		strings.ReplaceAll(clean, "\n", "\r"),
		strings.NewReplacer("shop", `"shop"`, "-4", "-4  # was 2").Replace(clean)} {
		cfg, _ := translate(t, "gce", environment("GCE_INI_PATH="+write(t, "gce.ini", text), "GCE_PROJECT=other"))
		same(t, "shop europe-west1 n1-standard-4", cfg.Provider.GCE.Project, cfg.Pools["infra"].Labels["region"], cfg.MachineOf("infra").Type)
	}
	_, err := GCE(spec.GCEProvider{}, environment("GCE_INI_PATH="+write(t, "gce.ini", "zone = a\n")))
	same(t, "true", strings.Contains(fmt.Sprint(err), "has no section [gce]"))
}

func TestAGCEINIThatCannotBeReadIsAnError(t *testing.T) {
	const file, clean = "inventory/gce/hosts/gce.ini", "[gce]\ngce_project_id = shop\nzone = europe-west1-d\n"
	holds := func(text string) func() error {
		return func() error { return os.WriteFile(file, []byte(text), 0o600) }
	}
	for name, create := range map[string]func() error{
		"a folder":         func() error { return os.Mkdir(file, 0o700) },
		"a broken link":    func() error { return os.Symlink("gone", file) },
		"empty":            holds(""),
		"UTF-16":           holds("\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"),
		"a line with no =": holds(clean + "network\n"),
	} {
		t.Chdir(t.TempDir())
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), create()); err != nil {
			t.Fatal(err)
		}
		if got, err := GCE(spec.GCEProvider{}, environment()); !strings.Contains(fmt.Sprint(err), file) {
			t.Errorf("%s: got %+v and the error %v", name, got, err)
		}
	}
}

func TestTheUsersOwnLimits(t *testing.T) {
	home := filepath.Dir(write(t, ".openshift-ansible", "[DEFAULT]\nvalidate_cluster_ids = True\ncluster_ids = marketing,sales\nproviders = gce,aws\n"))
	same(t, "<nil>", Allowed(home, "aws", "sales"))
	same(t, `provider "libvirt" is not one of gce, aws`, Allowed(home, "libvirt", "sales"))
	same(t, "true", strings.HasPrefix(fmt.Sprint(Allowed(home, "aws", "demo")), `cluster id "demo" is not one of marketing, sales`))
}
