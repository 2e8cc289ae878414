package facts

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"slipway/internal/layout"
)

const (
	commonReport = `@hostname
Web-1
@memory
4005632
@disks
   Avail Mounted on
 4096000 /var
 2048000 /
 4096000 /var
 4096000 /var
 4096000 /var
 4096000 /var
@mounts
/dev/sda1 / ext4 rw,noexec 0 0
/dev/sda1 / ext4 rw,relatime 0 0
/dev/sda2 /var xfs rw,nosuid,noexec 0 0
@limits
Max open files            20000                20000                files
@clock
5e1f0c52-7d0b-4b54-8a3e-0f6a1c2d3e4f
86400.25 170000.10
1767225600
`
	debianReport = `@os
PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"
VERSION_ID="12"
ID=debian
@kernel
6.12.0 x86_64
@status
Name:	sh
CapEff:	000001fffeffffff
@flags
container
@network
1: lo: <LOOPBACK,UP,LOWER_UP> mtu 65536 qdisc noqueue state UNKNOWN mode DEFAULT group default qlen 1000\    link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00
2: eth0@if9: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UP mode DEFAULT group default qlen 1000\    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff link-netnsid 0
2: eth0    inet 192.0.2.10/24 brd 192.0.2.255 scope global eth0\       valid_lft forever preferred_lft forever
default via 192.0.2.1 dev eth0 onlink
192.0.2.0/24 dev eth0 proto kernel scope link src 192.0.2.10
@resolv
# nameserver 192.0.2.99
nameserver 192.0.2.53
@listeners
tcp LISTEN 0      128    [::]:22 [::]:* users:(("sshd",pid=412,fd=4))
`
	ubuntuReport = `@os
PRETTY_NAME="Ubuntu 24.04.1 LTS"
VERSION_ID="24.04"
ID=ubuntu
ID_LIKE=debian
@kernel
6.12.0 aarch64
@status
CapEff:	000001ffffffffff
@flags
cgroup2
@network
2: ens4: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1460 qdisc mq state UP mode DEFAULT group default qlen 1000\    link/ether 02:00:00:00:00:02 brd ff:ff:ff:ff:ff:ff\    altname enp0s4
2: ens4    inet6 2001:db8::5/64 scope global dynamic noprefixroute \       valid_lft 86000sec preferred_lft 14000sec
2: ens4    inet 198.51.100.5/32 metric 100 scope global dynamic ens4\       valid_lft 3000sec preferred_lft 3000sec
default via 198.51.100.1 dev ens4 proto dhcp src 198.51.100.5 metric 100
198.51.100.1 dev ens4 proto dhcp scope link src 198.51.100.5 metric 100
@resolv
nameserver 127.0.0.53
options edns0 trust-ad
@resolved
nameserver 198.51.100.53
@listeners
udp UNCONN 0      0      127.0.0.53%lo:53 0.0.0.0:* users:(("systemd-resolve",pid=520,fd=14))
`
	rhelReport = `@os
ID="rocky"
ID_LIKE="rhel centos fedora"
VERSION_ID="9.4"
PRETTY_NAME="Rocky Linux 9.4 (Blue Onyx)"
@kernel
6.12.0 x86_64
@status
CapEff:	000001ffffffffff
@flags
cgroup2
selinux
@network
2: eno1: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1500 qdisc mq state UP mode DEFAULT group default qlen 1000\    link/ether 02:00:00:00:00:03 brd ff:ff:ff:ff:ff:ff
5: bond0.20@bond0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 9000 qdisc noqueue state UP mode DEFAULT group default qlen 1000\    link/ether 02:00:00:00:00:04 brd ff:ff:ff:ff:ff:ff
2: eno1    inet 192.0.2.30/24 brd 192.0.2.255 scope global noprefixroute eno1\       valid_lft forever preferred_lft forever
5: bond0.20    inet 203.0.113.30/24 brd 203.0.113.255 scope global noprefixroute bond0.20\       valid_lft forever preferred_lft forever
default via 203.0.113.1 dev bond0.20 proto static metric 100
default via 192.0.2.1 dev eno1 proto static metric 200
203.0.113.0/24 dev bond0.20 proto kernel scope link src 203.0.113.30 metric 100
@resolv
search example.com
nameserver 203.0.113.53
@listeners
tcp LISTEN 0      4096   *:9090 *:*
`
	memberReport = `@stamp
{"format": 1, "uid": "u", "cluster": "demo", "host": "web-1"}
@record

{"format": 1, "uid": "u", "serial": 3}

@manifest
/etc/key
/etc/link
/etc/gone
@steady-units
kubelet.service
@units
Id=etcd.service
LoadState=loaded
ActiveState=activating

Id=docker.service
LoadState=not-found
ActiveState=inactive
@enabled
kubelet.service
@applied
kubelet 01-02
@pending
etcd
@software
10 755 - /opt/slipway/etcd/3/etcd
20 644 00ff /opt/slipway/etcd/3/etcdctl
@images
example.com/pause:3.10
`
	// A file's content may look like a heading.
	keyFile = "one\n@files\n@hostname\ntwo\n"
)

func wholeReport(t *testing.T, text string) []byte {
	out := bytes.NewBufferString(commonReport + text + "@files\n")
	files := tar.NewWriter(out)
	err1 := files.WriteHeader(&tar.Header{Name: "/etc/key", Mode: 0o600, Size: int64(len(keyFile)), Uid: 1000})
	_, err2 := files.Write([]byte(keyFile))
	err3 := files.WriteHeader(&tar.Header{Name: "/etc/link", Typeflag: tar.TypeSymlink, Linkname: "/opt/x", Mode: 0o777})
	if err := errors.Join(err1, err2, err3, files.Close()); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestParseDistributions(t *testing.T) {
	for report, want := range map[string]string{
		debianReport: "debian 12 amd64 v2=false limits=false selinux=false {192.0.2.10/24 eth0 1450} 192.0.2.0/24 /etc/resolv.conf [192.0.2.53] [{tcp 22 sshd}]",
		ubuntuReport: "debian 24.04 arm64 v2=true limits=true selinux=false {198.51.100.5/32 ens4 1460} 198.51.100.1/32 /run/systemd/resolve/resolv.conf [198.51.100.53] [{udp 53 systemd-resolve}]",
		rhelReport:   "rhel 9.4 amd64 v2=true limits=true selinux=true {203.0.113.30/24 bond0.20 9000} 203.0.113.0/24 /etc/resolv.conf [203.0.113.53] [{tcp 9090 }]",
	} {
		h, err := Parse([]byte(commonReport+report+"@files\n"), time.Now())
		if err != nil {
			t.Fatal(err)
		}
		primary, _ := h.Primary()
		got := fmt.Sprintf("%s %s %s v2=%t limits=%t selinux=%t %v %s %s %v %v", h.OS.Family, h.OS.Version, h.Arch,
			h.CgroupV2, h.CanRaiseLimits, h.SELinux, primary, h.Routes[0].To, h.ResolvConf, h.NameServers, h.Listeners)
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		if h.Mounts[layout.SoftwareDir] != (Mount{"/", 2048000, false}) || !h.Mounts[layout.KubeletDir].NoExec ||
			h.Kernel != "6.12.0" || h.OpenFiles != 20000 {
			t.Errorf("got %+v", h)
		}
		if h.Memory != 4005632<<10 || h.DiskFree != 4096000 || h.Clock.Uptime != 86400250*time.Millisecond || h.Time.Unix() != 1767225600 || h.Stamp != nil || h.Images != nil {
			t.Errorf("got %+v", h)
		}
	}
}

func TestParseAMember(t *testing.T) {
	h, err := Parse(wholeReport(t, debianReport+memberReport), time.Now())
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range [][2]any{
		{h.Hostname, "Web-1"},
		{h.Stamp.Host, "web-1"},
		{h.Record.Serial, int64(3)},
		{h.Units, map[string]Unit{"kubelet": {Exists: true, Active: true, Enabled: true, Applied: "01-02"}, "etcd": {Exists: true, Pending: true}, "docker": {}}},
		{h.Software, map[string]SoftwareFile{"/opt/slipway/etcd/3/etcd": {Size: 10, Mode: 0o755}, "/opt/slipway/etcd/3/etcdctl": {Size: 20, Mode: 0o644, SHA256: "00ff"}}},
		{h.Files["/etc/key"], File{Content: []byte(keyFile), Mode: 0o600}},
		{h.Files["/etc/link"].Link, "/opt/x"},
		{h.Files["/etc/gone"], File{Missing: true}},
		{h.Images["example.com/pause:3.10"], true},
	} {
		if !reflect.DeepEqual(c[0], c[1]) {
			t.Errorf("got %+v, want %+v", c[0], c[1])
		}
	}
}

func TestParseTellsDamageFromAbsence(t *testing.T) {
	for _, text := range []string{"@record\n\n\n", "@record\n\n{\"format\": 1, \"ui\n"} {
		if h, err := Parse(wholeReport(t, text), time.Now()); err != nil || !h.RecordDamaged || h.Record != nil {
			t.Errorf("%q: got %+v, %v", text, h, err)
		}
	}
	for want, out := range map[string][]byte{
		"use a newer Slipway": wholeReport(t, "@record\n\n{\"format\": 99}\n"),
		"stamp is damaged":    wholeReport(t, "@stamp\n{\n"),
		"cut short":           []byte(commonReport),
	} {
		if _, err := Parse(out, time.Now()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestParseSurvivesDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range 3000 {
		out := wholeReport(t, []string{debianReport, ubuntuReport, rhelReport}[i%3]+memberReport)
		for range 1 + random.IntN(12) {
			at := random.IntN(len(out))
			if random.IntN(2) == 0 {
				out[at] = "\n @:/\"\x00-"[random.IntN(8)]
			} else {
				out = slices.Delete(out, at, min(len(out), at+random.IntN(60)))
			}
		}
		if h, err := Parse(out, time.Now()); err == nil && (h.Files == nil || h.Units == nil) {
			t.Fatalf("neither facts nor an error for %q", out)
		}
	}
}

func TestTheHigherNeighbourLimitsCount(t *testing.T) {
	for lines, want := range map[string]NeighbourLimits{
		"":                        {},
		"512\n1024\n":             {Soft: 512, Hard: 1024},
		"4096\n8192\n512\n9000\n": {Soft: 4096, Hard: 9000},
	} {
		h, err := Parse(wholeReport(t, "@neighbours\n"+lines), time.Now())
		if err != nil || h.Neighbours != want {
			t.Errorf("%q gives %+v, %v", lines, h.Neighbours, err)
		}
	}
}
