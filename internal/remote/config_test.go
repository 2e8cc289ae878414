package remote

import (
	"fmt"
	"strings"
	"testing"

	"slipway/internal/openssh"
)

func TestResolved(t *testing.T) {
	needProgram(t, "ssh")
	d, me := newDialer(t, Options{}), openssh.Account().Username
	home := d.opts.Home
	write(home+"/.ssh/my key", "")
	write(home+"/.ssh/id_ed25519", "")
	write(home+"/.ssh/conf.d/db", "Port=2200\r\n")
	write(home+"/.ssh/config", strings.ReplaceAll(`HOST	web-*  !web-9 # comment
  hostname = %h.example.com
  IdentityFile "~/.ssh/my key"
  ProxyJump gate

Match originalhost asked exec "test %n = asked"
  User matched
Match exec false
  User wrong
Match host web-2.example.com user admin
  Port 2022
Host db
  Include conf.d/*
  User dba
  ProxyCommand connect %r %h %p 100%%
Host gate
  HostName gate.example.com
  User jump
  ProxyJump outer,gate
Host mine
  User `+me+`
Host a
  ProxyJump b
Host b
  ProxyJump a
`, "\n", "\r\n"))
	for _, c := range []struct {
		target Target
		want   string
	}{
		{Target{Address: "web-1", User: "u"},
			"u web-1.example.com 22 my key " + me + "@outer:22,jump@gate.example.com:22"},
		{Target{Address: "web-2", User: "admin", Bastion: "none"}, "admin web-2.example.com 2022 my key "},
		{Target{Address: "asked"}, "matched asked 22 id_ed25519 "},
		{Target{Address: "web-9", User: "u", Port: 9, KeyFile: "~/.ssh/own", Bastion: "ssh://v@[::1]:2, x,mine"},
			"u web-9 9 own v@[::1]:2,u@x:22," + me + "@mine:22"},
		{Target{Address: "db"}, "dba db 2200 id_ed25519 connect dba db 2200 100%"},
		{Target{Address: "db", User: "root", HostKeys: []string{newKey().public()}}, "root db 22 id_ed25519 "},
		{Target{Address: "db", User: "a*b"}, "a shell would misread"},
		{Target{Address: "a"}, "loop of ProxyJump"},
		{Target{Address: "x", Bastion: "gate:ssh"}, "write each hop as"},
	} {
		h := d.Host(c.target)
		r, _, err := h.Resolved("")
		if err != nil {
			_ = wantError[error](t, err, c.want)
			continue
		}
		route := must(h.route())
		key, way := strings.TrimPrefix(r.KeyFile, home+"/.ssh/"), route.via.String()+route.proxyCommand
		if got := fmt.Sprintf("%s %s %d %s %s", r.User, r.Address, r.Port, key, way); got != c.want {
			t.Errorf("%s: got %q, want %q", c.target.Address, got, c.want)
		}
	}
}

func TestAConfigThatSSHRefusesIsNamed(t *testing.T) {
	needProgram(t, "ssh")
	for text, want := range map[string]string{
		"\nPort 70000":                "config line 2",
		asWindowsSavesIt("Port 22\n"): "byte order mark",
	} {
		d := newDialer(t, Options{})
		write(d.opts.Home+"/.ssh/config", text)
		_, _, err := d.Host(Target{Name: "web-1", Address: "x"}).Resolved("")
		_ = wantError[error](t, err, "web-1", want)
	}
}

func TestWithoutOpenSSH(t *testing.T) {
	s := startServer(t, serverOptions{})
	t.Setenv("PATH", t.TempDir())
	wantOutput(t, newDialer(t, Options{}).Host(s.target("root")), "echo in", "in\n")

	d := newDialer(t, Options{})
	write(d.opts.Home+"/.ssh/config", "ProxyCommand elsewhere")
	_ = wantError[error](t, tryRun(t, d.Host(s.target("root"))), "web-1", "install its client")
}
