package spec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The limits on one layer. The last three are counted with aliases expanded.
const (
	maxFileBytes = 4 << 20
	maxDepth     = 64
	maxValues    = 500_000
	maxTextBytes = 32 << 20
)

// Input is one layer of the spec. Name is the file's path.
type Input struct {
	Name string
	Data []byte
	// Generated says that Data is not the text of the file Name, which therefore cannot be edited.
	Generated bool
}

// ReadFiles reads layers, lowest first. With no path it reads ./cluster.yaml.
func ReadFiles(paths ...string) ([]Input, error) {
	if len(paths) == 0 {
		paths = []string{"cluster.yaml"}
	}
	var inputs []Input
	var errs []error
	for _, path := range paths {
		data, err := readLimited(path)
		if errors.Is(err, fs.ErrNotExist) && filepath.Clean(path) == "cluster.yaml" {
			err = fmt.Errorf("%w; run `slipway init` to write one, or name a file with -f", err)
		}
		inputs, errs = append(inputs, Input{Name: path, Data: data}), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return inputs, nil
}

func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", path, maxFileBytes>>20)
	}
	return data, err
}

func withoutBOM(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return data, err
}

// parse returns a file's one document, which is nil if the file is empty, or what stops it being read.
func parse(in Input) (*yaml.Node, *problem) {
	fail := func(line, column int, format string, args ...any) (*yaml.Node, *problem) {
		return nil, &problem{position{in.Name, line, column}, fmt.Sprintf(format, args...)}
	}
	if len(in.Data) > maxFileBytes {
		return fail(1, 1, "the file is larger than the limit of %d MiB; split it into several -f files", maxFileBytes>>20)
	}
	data, err := withoutBOM(in.Data)
	if err != nil {
		return fail(1, 1, "%v; save the file as UTF-8", err)
	}
	// The parser needs hundreds of bytes for each value, so a dense file is best refused before it starts.
	if bytes.Count(data, []byte(","))+bytes.Count(data, []byte("\n")) > maxValues {
		return fail(1, 1, "the file is over the limit of %d lines and commas; split it into several -f files", maxValues)
	}
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		switch err := decoder.Decode(&doc); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			line, column, text := explainSyntax(err, data)
			return fail(line, column, "%s", text)
		case len(doc.Content) == 0 || doc.Content[0].Tag == "!!null":
			continue
		case root != nil:
			return fail(doc.Line, doc.Column, "a second YAML document starts here; put each layer in a file of its own and give each with -f")
		}
		root = doc.Content[0]
		if err := new(budget).spend(root, 0); err != nil {
			return fail(root.Line, root.Column, "%v", err)
		}
	}
}

var (
	syntaxError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	unknownAlias = regexp.MustCompile(`^unknown anchor '(.*)' referenced`)
)

// explainSyntax places the parser's error, which has at best a line, and names the usual causes.
func explainSyntax(err error, data []byte) (line, column int, text string) {
	match := syntaxError.FindStringSubmatch(err.Error())
	line, _ = strconv.Atoi(match[1])
	text = match[2]
	alias := unknownAlias.FindStringSubmatch(text)
	number := 0
	for row := range strings.Lines(string(data)) {
		number++
		indent := row[:len(row)-len(strings.TrimLeft(row, " \t"))]
		switch {
		case !utf8.ValidString(row) || strings.Contains(row, "\x00"):
			return number, 1, "this is not UTF-8 text; save the file as UTF-8"
		case alias != nil && strings.Contains(row, "*"+alias[1]):
			// The name is left out: it may be a password that starts with a star.
			return number, strings.Index(row, "*"+alias[1]) + 1, "this alias has no anchor above it in the file; quote a text that starts with *"
		case strings.HasPrefix(row, "```"):
			return number, 1, "this line is a Markdown fence; remove it"
		case number >= line-1 && number <= line+1 && strings.Contains(row, ":\u00a0"):
			return number, strings.Index(row, ":\u00a0") + 2, "a no-break space follows the colon; YAML takes only a plain space"
		case line > 0 && number >= line && strings.Contains(indent, "\t") &&
			(strings.Contains(text, "tab") || number <= line+1):
			return number, strings.Index(indent, "\t") + 1, "a tab indents this line; YAML takes only spaces"
		}
	}
	if strings.Contains(text, "exceeded max depth") {
		return max(line, 1), 1, errTooDeep.Error()
	}
	return max(line, 1), 1, "not valid YAML at or after this line: " + text +
		"; check the indentation, and quote a text that holds \": \" or starts with a symbol"
}

var errTooDeep = fmt.Errorf("values are nested deeper than the limit of %d levels, or an alias contains itself", maxDepth)

// A budget measures a document as its aliases would expand it, without expanding them.
type budget struct{ values, bytes int }

func (b *budget) spend(y *yaml.Node, depth int) error {
	if y.Kind == yaml.AliasNode {
		y = y.Alias
	}
	b.values++
	b.bytes += len(y.Value)
	switch {
	case depth > maxDepth:
		return errTooDeep
	case b.values > maxValues:
		return fmt.Errorf("with its aliases expanded the file is over the limit of %d keys and values", maxValues)
	case b.bytes > maxTextBytes:
		return fmt.Errorf("with its aliases expanded the file is over the limit of %d MiB of text", maxTextBytes>>20)
	}
	for _, child := range y.Content {
		if err := b.spend(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
