package host

import (
	"os/exec"
	"strings"
	"testing"
)

func TestAScriptsArgumentsStayText(t *testing.T) {
	args := []string{
		"", "a b", "it's", `"$HOME"`, "$(echo x)", "`echo x`", "a;b", "a\nb", `\`, "*", "~", "#", "a=b", "é", "-n",
	}
	s := newScript()
	s.each("false", nil)
	s.run(`printf '%s\0'`, args...)
	cmd := exec.CommandContext(t.Context(), "sh", "-c", s.String())
	cmd.Dir = t.TempDir()
	if out, err := cmd.CombinedOutput(); err != nil || string(out) != strings.Join(args, "\x00")+"\x00" {
		t.Errorf("got %q, %v", out, err)
	}
}
