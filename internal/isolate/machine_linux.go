package isolate

import (
	"fmt"
	"os/exec"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// stateScript prints what no test may change on the machine itself. It leaves out counters and timers.
const stateScript = `PATH=$PATH:/usr/sbin:/sbin
echo '# routes'; ip -4 route show table all; ip -6 route show table all | sed 's/ expires [0-9]*sec//'; ip rule
echo '# firewall'; nft --stateless list ruleset
for table in $(cat /proc/net/ip_tables_names 2>/dev/null); do iptables-legacy -t "$table" -S; done
echo '# mounts'; findmnt --raw --noheadings --output TARGET,SOURCE,FSTYPE,VFS-OPTIONS | sort
echo '# kernel settings'; cd /proc/sys
grep . net/ipv4/ip_forward kernel/panic kernel/panic_on_oops vm/overcommit_memory vm/panic_on_oom`

func machineState() (string, error) {
	var stderr strings.Builder
	cmd := exec.Command("sh", "-ec", stateScript)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot read the machine's routes, firewall and mounts: %w: %s", err, stderr.String())
	}
	return string(out), nil
}

func checkMachineIs(before string) error {
	after, err := machineState()
	if err != nil || after == before {
		return err
	}
	return fmt.Errorf("the machine is not as the tests found it:\n%s", udiff.Unified("before", "after", before, after))
}
