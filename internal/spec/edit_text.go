package spec

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

var (
	// The parser counts each of these as the end of a line.
	lineBreak    = regexp.MustCompile("\r\n|[\r\n\u0085\u2028\u2029]")
	documentMark = regexp.MustCompile(`^(---|\.\.\.)(\s|$)`)
	wholeNumber  = regexp.MustCompile(`^(?:!\S+\s+)?["']?([+-]?\d+)`)
	restOfLine   = regexp.MustCompile(`^[ \t]*,?[ \t]*(#.*)?[\r\n]`)
	nextComma    = regexp.MustCompile(`^[ \t]*,[ \t]*`)
	// A flowToken is a gap, a comment, a quoted text, a bracket or comma, or a run of plain text.
	flowToken = regexp.MustCompile(`^(?:\s+|#[^\r\n]*|"(?:[^"\\]|\\(?s:.))*"|'(?:[^']|'')*'|[][{},:]|[^][{},\s]+)`)
)

// A document is an input's text, edited at the positions of its nodes. It handles YAML as people
// write it. What it gets wrong in stranger YAML, Apply finds and discards.
type document struct {
	in    *Input
	text  string
	lines []int // where each starts, then the text's length
	root  *yaml.Node
}

// An entry is a key and its value in a map.
type entry struct {
	in    *yaml.Node
	index int
}

func (e entry) key() *yaml.Node   { return e.in.Content[e.index] }
func (e entry) value() *yaml.Node { return e.in.Content[e.index+1] }

func lastEntry(in *yaml.Node) entry { return entry{in, len(in.Content) - 2} }
func isFlow(y *yaml.Node) bool      { return y.Style&yaml.FlowStyle != 0 }

func openDocument(in *Input) (*document, bool) {
	piped := in.Name == "/dev/stdin" || strings.HasPrefix(in.Name, "/dev/fd/") || strings.HasPrefix(in.Name, "/proc/self/fd/")
	if in.Generated || piped || !utf8.Valid(in.Data) {
		return nil, false
	}
	d := &document{in: in}
	d.read()
	return d, d.root != nil && d.root.Kind == yaml.MappingNode
}

func (d *document) read() {
	d.text = string(d.in.Data)
	d.root, _ = parse(*d.in) // Load reports what is wrong.
	d.lines = []int{len(d.text) - len(strings.TrimPrefix(d.text, "\ufeff"))}
	for _, at := range lineBreak.FindAllStringIndex(d.text, -1) {
		d.lines = append(d.lines, at[1])
	}
	d.lines = slices.Compact(append(d.lines, len(d.text)))
}

// A splice replaces the text between two offsets.
type splice struct {
	from, to int
	text     string
}

// change makes splices, given in the order of the text. Nodes found before it are void after it.
func (d *document) change(splices ...splice) {
	text := d.text
	for _, s := range slices.Backward(splices) {
		text = text[:s.from] + s.text + text[s.to:]
	}
	d.in.Data = []byte(text)
	d.read()
}

// find follows keys that are written out, and no alias or merge key.
func (d *document) find(path ...string) (e entry, ok bool) {
	y := d.root
	for _, key := range path {
		if y == nil || y.Kind != yaml.MappingNode {
			return e, false
		}
		for e = (entry{y, 0}); e.index < len(y.Content) && e.key().Value != key; {
			e.index += 2
		}
		if e.index == len(y.Content) {
			return e, false
		}
		y = e.value()
	}
	return e, true
}

func (d *document) offset(y *yaml.Node) int {
	at := d.lines[y.Line-1]
	for range y.Column - 1 {
		_, size := utf8.DecodeRuneInString(d.text[at:])
		at += size
	}
	return at
}

// line splits line i, counted from 0, into its indentation and what it says.
func (d *document) line(i int) (indent, content string) {
	text := d.text[d.lines[i]:d.lines[i+1]]
	content = strings.TrimLeft(text, " \t")
	return text[:len(text)-len(content)], strings.TrimSpace(content)
}

func (d *document) indent(y *yaml.Node) (indent string, startsLine bool) {
	indent, _ = d.line(y.Line - 1)
	return indent, len(indent) == y.Column-1
}

// lineAfter is where the line after the one that holds an offset starts.
func (d *document) lineAfter(offset int) int {
	i, _ := slices.BinarySearch(d.lines, offset+1)
	return d.lines[min(i, len(d.lines)-1)]
}

// top is where a key's line starts or, with comments, those directly above it and indented like it.
func (d *document) top(key *yaml.Node, comments bool) int {
	own, _ := d.indent(key)
	i := key.Line - 1
	for ; comments && i > 0; i-- {
		if indent, content := d.line(i - 1); indent != own || !strings.HasPrefix(content, "#") {
			break
		}
	}
	return d.lines[i]
}

// blockEnd is where the line after an entry starts. Comments indented beneath its key are part of it.
func (d *document) blockEnd(e entry) int {
	own, _ := d.indent(e.key())
	end := e.key().Line
	for i := end; i < len(d.lines)-1; i++ {
		indent, content := d.line(i)
		switch deeper := len(indent) > len(own); {
		case content == "", content[0] == '#' && (!deeper || end < i):
		case deeper, content[0] == '}', content[0] == ']', content[0] == '-' && indent == own && !documentMark.MatchString(content):
			end = i + 1
		default:
			return d.lines[end]
		}
	}
	return d.lines[end]
}

// flowEnd finds where an entry between braces ends, and the comma or brace that follows it.
func (d *document) flowEnd(from int) (end, delimiter int) {
	depth := 0
	for end, delimiter = from, from; delimiter < len(d.text); {
		token := flowToken.FindString(d.text[delimiter:])
		switch {
		case depth == 0 && (token == "," || token == "}"):
			return end, delimiter
		case token == "{" || token == "[":
			depth++
		case token == "}" || token == "]":
			depth--
		}
		delimiter += len(token)
		if token[0] != '#' && strings.TrimSpace(token) != "" {
			end = delimiter
		}
	}
	return end, delimiter
}

func (d *document) setNumber(y *yaml.Node, digits string) {
	at := d.offset(y)
	if match := wholeNumber.FindStringSubmatchIndex(d.text[at:]); match != nil && y.Anchor == "" {
		d.change(splice{at + match[2], at + match[3], digits})
	}
}

func (d *document) remove(e entry, comments bool) {
	if !isFlow(e.in) {
		from, to := d.top(e.key(), comments), d.blockEnd(e)
		if !comments && e.value().ShortTag() == "!!null" {
			to = d.lines[e.key().Line] // The comments beneath an emptied key are not its own.
		}
		// A file that ends without a line break still does.
		if to == len(d.text) && !strings.HasSuffix(d.text, d.eol()) {
			from = len(strings.TrimSuffix(d.text[:from], d.eol()))
		}
		d.change(splice{from: from, to: to})
		return
	}
	from := d.offset(e.key())
	end, delimiter := d.flowEnd(from)
	comma := nextComma.FindString(d.text[end:])
	cut := splice{from: from, to: end + len(comma)}
	_, startsLine := d.indent(e.key())
	ownLines := startsLine && restOfLine.MatchString(d.text[end:])
	if ownLines {
		cut = splice{from: d.top(e.key(), comments), to: d.lineAfter(end)}
	}
	if e.index == 0 || !strings.HasPrefix(d.text[delimiter:], "}") {
		d.change(cut)
		return
	}
	// The last entry takes with it the comma before it.
	_, before := d.flowEnd(d.offset(entry{e.in, e.index - 2}.key()))
	if !ownLines && before < from && strings.TrimSpace(d.text[before:from]) == "," {
		d.change(splice{from: before, to: end})
	} else if before < cut.from {
		d.change(splice{from: before, to: before + 1}, cut)
	}
}

// addUnder adds a line to the map under a top-level key, which it makes, after another, if need be.
func (d *document) addUnder(key, after, line string) {
	switch e, found := d.find(key); {
	case d.root == nil:
	case !found && isFlow(d.root):
		d.addFlow(d.root, key+": {"+line+"}")
	case !found:
		if e, found = d.find(after); !found {
			e = lastEntry(d.root)
		}
		indent, _ := d.indent(e.key())
		d.change(d.newLine(d.blockEnd(e), indent+key+":"+d.eol()+d.innerIndent()+line))
	case e.value().Kind == yaml.MappingNode && isFlow(e.value()):
		d.addFlow(e.value(), line)
	case e.value().Kind == yaml.MappingNode:
		last := lastEntry(e.value())
		indent, _ := d.indent(last.key())
		d.change(d.newLine(d.blockEnd(last), indent+line))
	case e.value().ShortTag() == "!!null" && e.value().Value != "":
		at := d.offset(e.value())
		d.change(splice{at, at + len(e.value().Value), "{" + line + "}"})
	default:
		d.change(d.newLine(d.blockEnd(e), d.innerIndent()+line))
	}
}

func (d *document) addFlow(to *yaml.Node, line string) {
	if len(to.Content) == 0 {
		at := d.offset(to)
		at += strings.IndexByte(d.text[at:], '{') + 1
		d.change(splice{at, at, line})
		return
	}
	key := lastEntry(to).key()
	end, _ := d.flowEnd(d.offset(key))
	switch indent, startsLine := d.indent(key); {
	case !startsLine || !restOfLine.MatchString(d.text[end:]):
		d.change(splice{end, end, ", " + line})
	case nextComma.MatchString(d.text[end:]):
		d.change(d.newLine(d.lineAfter(end), indent+line+","))
	default:
		d.change(splice{end, end, ","}, d.newLine(d.lineAfter(end), indent+line))
	}
}

// newLine inserts a line at the start of another, or at the end of the text.
func (d *document) newLine(at int, line string) splice {
	if at == len(d.text) && !strings.HasSuffix(d.text, "\n") && !strings.HasSuffix(d.text, "\r") {
		return splice{at, at, d.eol() + line}
	}
	return splice{at, at, line + d.eol()}
}

func (d *document) eol() string {
	if first := lineBreak.FindString(d.text); strings.HasPrefix(first, "\r") {
		return first
	}
	return "\n"
}

// innerIndent is how the file indents the keys beneath a top-level one.
func (d *document) innerIndent() string {
	for _, y := range d.root.Content {
		if y.Kind == yaml.MappingNode && !isFlow(y) {
			indent, _ := d.indent(y.Content[0])
			return indent
		}
	}
	return strings.Repeat(" ", d.root.Column+1)
}
