package distro

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func TestFind(t *testing.T) {
	for _, c := range []struct {
		id, like, version, want string
		refused                 bool
	}{
		{"debian", "", "10", "Debian 10", true},
		{"debian", "", "11", "Debian 11", false},
		{"debian", "", "", "Debian 13", false},
		{"ubuntu", "debian", "18.04", "Ubuntu 20.04", true},
		{"ubuntu", "debian", "22.04", "Ubuntu 22.04", false},
		{"ubuntu", "debian", "25.04", "Ubuntu 24.04", false},
		{"linuxmint", "ubuntu debian", "21.3", "Ubuntu 26.04", false},
		{"rhel", "fedora", "8.10", "RHEL, Rocky and Alma 8", true},
		{"rocky", "rhel centos fedora", "9.4", "RHEL, Rocky and Alma 9", false},
		{"almalinux", "rhel centos fedora", "10.0", "RHEL, Rocky and Alma 10", false},
		{"ol", "fedora", "9.5", "RHEL, Rocky and Alma 9", false},
		{"amzn", "centos rhel fedora", "2", "Amazon Linux 2", true},
		{"amzn", "fedora", "2023", "Amazon Linux 2023", false},
		{"fedora", "", "43", "Fedora", false},
		{"opensuse-leap", "suse opensuse", "15.6", "", true},
		{"", "", "", "", true},
	} {
		if d := Find(c.id, c.like, c.version); d.Name != c.want || (d.Refusal() != "") != c.refused {
			t.Errorf("%s %s is %q, with the refusal %q", c.id, c.version, d.Name, d.Refusal())
		}
	}
}

func TestModulesAreThoseOfTheKernelThatRuns(t *testing.T) {
	const kernel = "6.12.0-55.9.1.el10_0.x86_64"
	if got := Find("rocky", "rhel", "10.0").Package(Modules, kernel); got != "kernel-modules-extra-"+kernel {
		t.Errorf("got %q", got)
	}
}

func TestTheManualHasEveryAdmittedDistribution(t *testing.T) {
	manual, err := os.ReadFile("../../docs/distributions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range All() {
		row := fmt.Sprintf("| %s | %d.%d | %s | %s |",
			d.Name, d.HAProxy[0], d.HAProxy[1], d.NetworkManager, d.SecurityModule)
		if admitted := d.Refusal() == ""; strings.Contains(string(manual), row) != admitted {
			t.Errorf("%s is admitted: %t, but the manual says otherwise", row, admitted)
		}
	}
}
