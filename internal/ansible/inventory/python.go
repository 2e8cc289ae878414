package inventory

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
)

// Literal returns the value of a Python literal, or the text itself if it is none.
func Literal(text string) any {
	p := &python{rest: text}
	value := p.tuple("", 0)
	if p.skip(); p.failed || p.rest != "" {
		return text
	}
	return value
}

type python struct {
	rest   string
	failed bool
}

const pyDigits = `\d(?:_?\d)*`

var (
	pyFloat = regexp.MustCompile(`^(?:(?:(?:` + pyDigits + `)?\.` + pyDigits + `|` + pyDigits + `\.)(?:[eE][-+]?` + pyDigits + `)?|` +
		pyDigits + `[eE][-+]?` + pyDigits + `)`)
	pyInt    = regexp.MustCompile(`^(?:0[xX](?:_?[0-9a-fA-F])+|0[oO](?:_?[0-7])+|0[bB](?:_?[01])+|[1-9](?:_?\d)*|0(?:_?0)*)`)
	pyQuote  = regexp.MustCompile(`^((?i:rb|br|[rub])?)('''|"""|'|")`)
	pyEscape = regexp.MustCompile(`\\(?:[0-7]{1,3}|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)`)
)

func (p *python) fail() any {
	p.failed, p.rest = true, ""
	return nil
}

func (p *python) skip() {
	if p.rest = strings.TrimLeft(p.rest, " \t\f"); strings.HasPrefix(p.rest, "#") {
		p.rest = ""
	}
}

func (p *python) take(token string) (found bool) {
	p.skip()
	p.rest, found = strings.CutPrefix(p.rest, token)
	return found
}

// ends takes the closing bracket, or with none, sees the end of the text.
func (p *python) ends(bracket string) bool {
	return p.take(bracket) && (bracket != "" || p.rest == "") || p.failed
}

// items reads values up to a bracket, and reports whether there was a comma.
func (p *python) items(bracket string, depth int) (items []any, comma bool) {
	for items = []any{}; !p.ends(bracket); comma = true {
		if items = append(items, p.value(depth+1)); !p.take(",") {
			if !p.ends(bracket) {
				p.fail()
			}
			break
		}
	}
	return items, comma
}

func (p *python) tuple(bracket string, depth int) any {
	items, comma := p.items(bracket, depth)
	switch {
	case len(items) == 1 && !comma:
		return items[0]
	case len(items) == 0 && bracket == "":
		return p.fail()
	}
	return items
}

func (p *python) value(depth int) any {
	switch {
	case depth > maxDepth:
		return p.fail()
	case p.take("("):
		return p.tuple(")", depth)
	case p.take("["):
		items, _ := p.items("]", depth)
		return items
	case p.take("{"):
		return p.dict(depth)
	case p.take("True"):
		return true
	case p.take("False"):
		return false
	case p.take("None"):
		return nil
	case p.take("-"):
		return p.number("-")
	case p.take("+"):
		return p.number("")
	case pyQuote.MatchString(p.rest):
		return p.text()
	}
	return p.number("")
}

func (p *python) dict(depth int) any {
	dict := map[string]any{}
	for !p.ends("}") {
		key, ok := keyText(p.value(depth + 1))
		if !ok || !p.take(":") {
			return p.fail()
		}
		if dict[key] = p.value(depth + 1); !p.take(",") {
			if !p.ends("}") {
				return p.fail()
			}
			break
		}
	}
	return dict
}

func (p *python) number(sign string) any {
	p.skip()
	if digits := pyFloat.FindString(p.rest); digits != "" {
		p.rest = p.rest[len(digits):]
		return float(parseFloat(sign+digits), sign+digits)
	}
	digits := pyInt.FindString(p.rest)
	p.rest = p.rest[len(digits):]
	if n, ok := integer(sign+digits, sign+digits); ok {
		return n
	}
	return p.fail()
}

// text reads strings that follow one another, which Python joins.
func (p *python) text() any {
	var joined strings.Builder
	for ; pyQuote.MatchString(p.rest); p.skip() {
		open := pyQuote.FindStringSubmatch(p.rest)
		body, end := p.rest[len(open[0]):], 0
		for ; end < len(body) && !strings.HasPrefix(body[end:], open[2]); end++ {
			if body[end] == '\\' {
				end++
			}
		}
		if end >= len(body) {
			return p.fail()
		}
		body, p.rest = body[:end], body[end+len(open[2]):]
		if !strings.ContainsAny(open[1], "rR") {
			body = pyEscape.ReplaceAllStringFunc(body, p.unescape)
		}
		joined.WriteString(body)
	}
	return joined.String()
}

func (p *python) unescape(escape string) string {
	if code, err := strconv.ParseUint(escape[1:], 8, 16); err == nil {
		return string(rune(code))
	}
	if r, _, _, err := strconv.UnquoteChar(escape, escape[1]); err == nil {
		return string(r)
	}
	if strings.Contains("xuUN", escape[1:2]) {
		p.fail()
	}
	return escape
}

// Words splits text as Python's shlex does. With comments, an unquoted # ends it even inside a word.
func Words(text string, comments bool) ([]string, error) {
	var words []string
	var word []byte
	var quote byte
	started := false
	flush := func() {
		if started {
			words, word, started = append(words, string(word)), word[:0], false
		}
	}
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '\'':
			if i++; i == len(text) {
				return nil, errors.New("the line ends in a backslash; a host and its variables go on one line")
			}
			if quote != 0 && text[i] != '"' && text[i] != '\\' {
				word = append(word, c)
			}
			word, started = append(word, text[i]), true
		case quote != 0 && c == quote:
			quote = 0
		case quote != 0:
			word = append(word, c)
		case c == '\'' || c == '"':
			quote, started = c, true
		case c == '#' && comments:
			i = len(text)
		case c == ' ' || c == '\t' || c == '\r' || c == '\n':
			flush()
		default:
			word, started = append(word, c), true
		}
	}
	if quote != 0 {
		return nil, errors.New("a quotation mark is not closed")
	}
	flush()
	return words, nil
}
