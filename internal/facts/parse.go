package facts

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"slipway/internal/layout"
	"slipway/internal/record"
)

// sections are the lines of a report, by heading.
type sections map[string][]string

func (s sections) text(name string) string { return strings.TrimSpace(strings.Join(s[name], "\n")) }

func (s sections) set(name string) map[string]bool {
	set := map[string]bool{}
	for _, line := range s[name] {
		set[line] = true
	}
	return set
}

// rows returns a section's lines as fields, without the lines that have fewer than width.
func (s sections) rows(name string, width int) [][]string {
	var rows [][]string
	for _, line := range s[name] {
		if fields := strings.Fields(line); len(fields) >= width {
			rows = append(rows, fields)
		}
	}
	return rows
}

// number is zero for what a host could not tell.
func number(text string, base int) int64 {
	n, _ := strconv.ParseInt(text, base, 64)
	return n
}

// Parse reads the output of the facts script, which arrived at seen.
func Parse(out []byte, seen time.Time) (*Host, error) {
	text, archive, whole := bytes.Cut(out, []byte("\n@files\n"))
	if !whole {
		return nil, errors.New("its report was cut short; run the command again")
	}
	s, heading := sections{}, ""
	for line := range strings.SplitSeq(string(text), "\n") {
		if name, ok := strings.CutPrefix(line, "@"); ok {
			heading, s[name] = name, []string{}
		} else {
			s[heading] = append(s[heading], line)
		}
	}
	h := new(Host)
	h.readMachine(s, seen)
	h.readKernel(s)
	h.readMounts(s)
	h.readNetwork(s)
	h.readUnits(s)
	h.readSoftware(s)
	return h, errors.Join(h.readMembership(s), h.readFiles(s, archive))
}

func (h *Host) readMachine(s sections, seen time.Time) {
	h.Hostname, h.MachineID = s.text("hostname"), s.text("machine-id")
	h.OS = parseOS(s["os"])
	h.Memory = number(s.text("memory"), 10) << 10
	const capSysResource = 1 << 24
	for _, row := range s.rows("status", 2) {
		if row[0] == "CapEff:" {
			h.CanRaiseLimits = number(row[1], 16)&capSysResource != 0
		}
	}
	if seconds := number(s.text("backup"), 10); seconds > 0 {
		h.LastBackup = time.Unix(seconds, 0).UTC()
	}
	flags := s.set("flags")
	h.CgroupV2, h.Container, h.SELinux = flags["cgroup2"], flags["container"], flags["selinux"]
	h.Firewall, h.AppArmor, h.Networkd = flags["firewall"], flags["apparmor"], flags["networkd"]
	h.CloudInitRuns = flags["cloud-init"]
	h.Programs, h.Occupied = s.set("programs"), s.set("occupied")
	if clock := s.rows("clock", 1); len(clock) == 3 {
		uptime, _ := time.ParseDuration(clock[1][0] + "s")
		h.Clock = record.Clock{BootID: clock[0][0], Uptime: uptime, Seen: seen}
		h.Time = time.Unix(number(clock[2][0], 10), 0)
	}
}

func (h *Host) readMembership(s sections) (err error) {
	switch flags := s.set("flags"); {
	case flags["taken-over"]:
		h.Takeover = TakenOver
	case flags["takeover-begun"]:
		h.Takeover = PartlyTakenOver
	}
	if text := s.text("stamp"); text != "" {
		if h.Stamp, err = record.ParseStamp([]byte(text)); err != nil {
			return fmt.Errorf("%w (%s); if it is damaged, copy another host's and correct the host name in it", err, layout.Stamp)
		}
	}
	if len(s["record"]) == 0 {
		return nil
	}
	r, err := record.Parse([]byte(s.text("record")))
	if _, h.RecordDamaged = errors.AsType[*record.DamagedError](err); h.RecordDamaged {
		return nil
	}
	h.Record = r
	return err
}

func (h *Host) readUnits(s sections) {
	h.Units = map[string]Unit{}
	pending, enabled := s.set("pending"), s.set("enabled")
	applied := map[string]string{}
	for _, row := range s.rows("applied", 2) {
		applied[row[0]] = row[1]
	}
	for _, values := range s.unitProperties() {
		name := strings.TrimSuffix(values["Id"], ".service")
		if name == "" {
			continue
		}
		h.Units[name] = Unit{
			Exists:  values["LoadState"] != "not-found",
			Active:  values["ActiveState"] == "active" || values["ActiveState"] == "reloading",
			Failed:  values["ActiveState"] == "failed",
			Enabled: enabled[values["Id"]],
			Applied: applied[name],
			Pending: pending[name],

			CrashLoop: h.isCrashLoop(values),
		}
	}
	// systemd still calls the unit active when its work has been undone, so only a restart helps: hence Pending.
	for name, flag := range map[string]string{FirewallUnit: "firewall-shut", HostsUnit: "hosts-edited", KeysUnit: "keys-edited"} {
		if u, ok := h.Units[name]; ok && s.set("flags")[flag] {
			u.Active, u.Pending = false, true
			h.Units[name] = u
		}
	}
}

// unitProperties returns what systemd says of each unit. Of one that has been active for a while, that is all.
func (s sections) unitProperties() (units []map[string]string) {
	for _, id := range s["steady-units"] {
		units = append(units, map[string]string{"Id": id, "ActiveState": "active"})
	}
	for block := range strings.SplitSeq(s.text("units"), "\n\n") {
		values := map[string]string{}
		for line := range strings.SplitSeq(block, "\n") {
			key, value, _ := strings.Cut(line, "=")
			values[key] = value
		}
		units = append(units, values)
	}
	return units
}

// isCrashLoop reads systemd's properties of a unit. One that is running counts only if it has often been restarted
// and has only just started, since a few restarts are usual while a host boots.
func (h *Host) isCrashLoop(properties map[string]string) bool {
	restarts := number(properties["NRestarts"], 10)
	if properties["SubState"] == "auto-restart" {
		return restarts >= 2
	}
	started := time.Duration(number(properties["ExecMainStartTimestampMonotonic"], 10)) * time.Microsecond
	return properties["ActiveState"] != "inactive" && restarts >= 5 && h.Clock.Uptime-started < 5*time.Second
}

func (h *Host) readSoftware(s sections) {
	h.Software = map[string]SoftwareFile{}
	for _, row := range s.rows("software", 4) {
		h.Software[row[3]] = SoftwareFile{Size: number(row[0], 10), Mode: fs.FileMode(number(row[1], 8)), SHA256: strings.TrimPrefix(row[2], "-")}
	}
	if _, answered := s["images"]; answered {
		h.Images = s.set("images")
	}
}

func (h *Host) readFiles(s sections, archive []byte) error {
	h.Files = map[string]File{}
	for _, path := range s["manifest"] {
		h.Files[path] = File{Missing: true}
	}
	files := tar.NewReader(bytes.NewReader(archive))
	for {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		var content []byte
		if err == nil {
			content, err = io.ReadAll(files)
		}
		if err != nil {
			return fmt.Errorf("reading its files: %w", err)
		}
		if header.Name == layout.Written {
			h.Written = sections{"written": strings.Fields(string(content))}.set("written")
			continue
		}
		h.Files[header.Name] = File{Content: content, Link: header.Linkname, Mode: fs.FileMode(header.Mode).Perm(), Owned: header.Uid == 0 && header.Gid == 0}
	}
}
