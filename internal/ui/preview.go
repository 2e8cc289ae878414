package ui

import (
	"fmt"
	"io"
	"strings"

	"slipway/internal/decide"
	"slipway/internal/plan"
)

// previewJSON is the plan as `-o json` prints it.
type previewJSON struct {
	Cluster     string          `json:"cluster"`
	Changes     bool            `json:"changes"`
	Disruptive  bool            `json:"disruptive"`
	Machines    []plan.Change   `json:"machines"`
	Operations  []operationJSON `json:"operations"`
	Notes       []string        `json:"notes"`
	Unreachable []string        `json:"unreachable"`
}

type operationJSON struct {
	Host       string        `json:"host,omitempty"`
	Action     string        `json:"action"`
	Disruptive bool          `json:"disruptive"`
	Changes    []plan.Change `json:"changes"`
}

// PreviewJSON prints a plan for programs.
func PreviewJSON(w io.Writer, p *decide.Decision) error {
	out := previewJSON{Cluster: p.Cluster, Changes: !p.Empty(), Disruptive: p.Disrupts(), Operations: []operationJSON{},
		Machines: []plan.Change{}, Notes: append([]string{}, p.Notes...),
		Unreachable: append([]string{}, p.Unreachable.Names()...)}
	for _, op := range p.Ops {
		if op.OnMachines() {
			out.Machines = append(out.Machines, op.Changes...)
		} else if op.Effect != plan.Checks {
			o := operationJSON{Action: op.Action.String(), Disruptive: op.Effect == plan.Disrupts, Changes: op.Changes}
			if op.Host != nil {
				o.Host = op.Host.Name
			}
			out.Operations = append(out.Operations, o)
		}
	}
	return JSON(w, out)
}

// Preview prints a plan in the order in which it would run.
func Preview(w io.Writer, p *decide.Decision) error {
	var text strings.Builder
	count, disruptive := 0, 0
	for _, op := range p.Ops {
		if op.Effect == plan.Checks {
			continue
		}
		// Each change by the provider counts as an operation.
		heading, steps := fmt.Sprintf("%s: %s", op.Subject(), op.Action), 1
		if op.OnMachines() {
			heading, steps = op.Subject(), len(op.Changes)
		}
		text.WriteString(heading + "\n")
		count += steps
		if op.Effect == plan.Disrupts {
			disruptive += steps
		}
		if put, ok := op.Action.(plan.Put); ok && put.Stamp {
			// On a new host everything is new, and a list of it would hide the rest of the plan.
			fmt.Fprintf(&text, "  + %s and %s (-o json lists them)\n", plural(len(put.Programs), "program"), plural(len(put.Files), "file"))
			continue
		}
		writeChanges(&text, op.Changes)
	}
	for _, note := range p.Notes {
		fmt.Fprintf(&text, "note: %s\n", note)
	}
	for _, name := range p.Unreachable.Names() {
		fmt.Fprintf(&text, "left out: %v\n", p.Unreachable[name])
	}
	switch {
	case p.Empty() && len(p.Unreachable) > 0:
		text.WriteString("No changes on the hosts that answer.\n")
	case p.Empty() && p.Partial:
		text.WriteString("No changes on the hosts. The rest cannot be compared.\n")
	case p.Empty():
		fmt.Fprintf(&text, "No changes: cluster %s is as its spec says.\n", p.Cluster)
	case disruptive > 0:
		fmt.Fprintf(&text, "\n%s on cluster %s; %d would restart or delete something.\n", plural(count, "operation"), p.Cluster, disruptive)
	default:
		fmt.Fprintf(&text, "\n%s on cluster %s.\n", plural(count, "operation"), p.Cluster)
	}
	_, err := io.WriteString(w, Printable(text.String()))
	return err
}

func writeChanges(text *strings.Builder, changes []plan.Change) {
	signs := map[plan.Verb]string{plan.Create: "+", plan.Update: "~", plan.Delete: "-"}
	for _, c := range changes {
		sign, ok := signs[c.Verb]
		if !ok {
			sign = "> " + string(c.Verb)
		}
		fmt.Fprintf(text, "  %s %s", sign, c.What)
		if c.Why != "" {
			fmt.Fprintf(text, " (%s)", c.Why)
		}
		text.WriteString("\n")
		for line := range strings.Lines(c.Diff) {
			text.WriteString("      " + strings.TrimSuffix(line, "\n") + "\n")
		}
	}
}
