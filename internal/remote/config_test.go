package remote

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
)

func TestResolved(t *testing.T) {
	d := newDialer(t, Options{})
	home := d.opts.Home
	write(home+"/.ssh/my key", "")
	write(home+"/.ssh/id_ed25519", "")
	write(home+"/.ssh/conf.d/db", asWindowsSavesIt("Port=2200\nMatch exec true\n Port 1\n"))
	write(home+"/.ssh/loop", "Include loop")
	write(home+"/.ssh/config", asWindowsSavesIt(`HOST	Web-*  !web-9 # comment
  hostname = %h.example.com
  IdentityFile "~/.ssh/my key"
  ProxyJump gate
  FutureKeyword yes
  Port

Match exec "touch /nowhere" host *
  User wrong
Match host web-2.example.com user admin
  Port 2022
Host db
  Include conf.d/*
  User dba
  ProxyCommand ssh -q -o StrictHostKeyChecking=no -W %h:%p -p 2222 ops@2001:db8::1
Host gate
  HostName gate.example.com
  User jump
  ProxyJump outer,gate
Host tunnel
  ProxyCommand nc -x proxy %h %p
Host a
  ProxyJump b
Host b
  ProxyJump a
Host loop
  Include loop
Host port
  Port 70000
Host *
  User everyone
`))
	for _, c := range []struct {
		target Target
		want   string
	}{
		{Target{Address: "web-1"}, "everyone web-1.example.com 22 my key everyone@outer:22,jump@gate.example.com:22"},
		{Target{Address: "web-2", User: "admin", Bastion: "none"}, "admin web-2.example.com 2022 my key "},
		{Target{Address: "web-9", Port: 9, KeyFile: "~/.ssh/own", Bastion: "ssh://me@[::1]:2, x"}, "everyone web-9 9 own me@[::1]:2,everyone@x:22"},
		{Target{Address: "db"}, "dba db 2200 id_ed25519 ops@[2001:db8::1]:2222"},
		{Target{Address: "db", User: "root", HostKeys: []string{newKey().public()}}, "root db 22 id_ed25519 "},
		{Target{Address: "tunnel"}, "follows only the form"},
		{Target{Address: "a"}, "loop of ProxyJump"},
		{Target{Address: "loop"}, "include itself"},
		{Target{Address: "port"}, "not a number from 1 to 65535"},
		{Target{Address: "x", Bastion: "gate:ssh"}, "write each hop as"},
	} {
		r, err := d.Host(c.target).Resolved()
		got := fmt.Sprintf("%s %s %d %s %s", r.User, r.Address, r.Port, strings.TrimPrefix(r.KeyFile, home+"/.ssh/"), r.Bastion)
		if err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %q, %v; want %q", c.target.Address, got, err, c.want)
		}
	}
}

func TestConfigAgreesWithOpenSSH(t *testing.T) {
	needProgram(t, "ssh")
	rng := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[rng.IntN(len(options))] }
	pattern := func() string { return pick("*", "web*", "web-?", "web-1", "!web-1", "db", "*.lan", "!db", "web-1?") }
	for range 60 {
		var text string
		for i := range 12 {
			separator := pick(" ", "\t", "=", " = ")
			text += pick("", "  ", "\t") + pick(
				"Host"+separator+pattern()+" "+pattern(),
				"Match "+pick("host", "originalhost", "!host")+" "+pattern()+","+pattern(),
				fmt.Sprint(pick("Port", "PORT"), separator, 100+i),
				fmt.Sprint("User", separator, `"u`, i, `"`),
				"HostName"+separator+pick("%h.lan", "db"),
				"Compression yes", "# Port 1", "",
			) + pick("\n", " \n", " # note\n")
		}
		d := newDialer(t, Options{})
		file, alias := write(d.opts.Home+"/.ssh/config", text), pick("web-1", "web-12", "db")
		theirs := "\n" + string(must(exec.Command("ssh", "-G", "-F", file, alias).Output()))
		ours := must(d.Host(Target{Address: alias}).Resolved())
		for _, line := range []string{"user " + ours.User, "hostname " + ours.Address, fmt.Sprint("port ", ours.Port)} {
			if !strings.Contains(theirs, "\n"+line+"\n") {
				t.Fatalf("for %s, ssh -G does not say %q:\n%s", alias, line, text)
			}
		}
	}
}
