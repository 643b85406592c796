package saltyaml

import (
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// Both are far below the library's own limits.
const (
	everydayDepth = 100
	everydayKey   = 500
)

// composeEveryday is [compose] for the YAML that nearly all SLS is: blocks, comments, literal texts, and scalars and
// brackets that end on their line. It takes a fraction of the library's time. For any other text, and so for
// each one with a fault, it returns nil. A test holds its nodes to the library's.
func composeEveryday(text string) *yaml.Node {
	if !isEverydayText(text) {
		return nil
	}
	r := reader{unread: text}
	r.advance()
	if r.column == 0 && r.line == "---" {
		r.advance()
	}
	root := r.block(-1)
	if r.gaveUp || r.column != ended || root.Kind == yaml.ScalarNode {
		return nil
	}
	return root
}

// isEverydayText refuses tabs, control characters, and line breaks other than \n.
func isEverydayText(text string) bool {
	for _, c := range text {
		if (c < ' ' || c > '~') && c != '\n' && (c < 0xa0 || c == 0x2028 || c == 0x2029 || c == 0xfeff || c >= utf8.RuneError && c <= 0xffff) {
			return false
		}
	}
	return true
}

// ended is the column once there is no more to read.
const ended = -1

type reader struct {
	// line is what is left of the current line. It starts at column, and never with a space.
	line           string
	number, column int
	unread         string
	gaveUp         bool
	depth          int

	spare []yaml.Node
	// members holds those of the collections that are open.
	members []*yaml.Node
}

// giveUp ends every loop, and returns a node that nobody will use.
func (r *reader) giveUp() *yaml.Node {
	r.gaveUp, r.line, r.unread, r.column = true, "", "", ended
	return &yaml.Node{}
}

func (r *reader) node(kind yaml.Kind, tag string, line int) *yaml.Node {
	if len(r.spare) == 0 {
		r.spare = make([]yaml.Node, 26) // 4 KiB
	}
	node := &r.spare[0]
	node.Kind, node.Tag, node.Line, r.spare = kind, tag, line, r.spare[1:]
	return node
}

// advance goes to the next line that holds more than a comment.
func (r *reader) advance() {
	for r.unread != "" {
		r.line, r.unread, _ = strings.Cut(r.unread, "\n")
		r.number, r.column = r.number+1, 0
		if r.skip(0); !r.atEnd() {
			return
		}
	}
	r.line, r.column = "", ended
}

// skip passes over count bytes, and the spaces after them.
func (r *reader) skip(count int) {
	for count < len(r.line) && r.line[count] == ' ' {
		count++
	}
	r.line, r.column = r.line[count:], r.column+count
}

func (r *reader) atEnd() bool { return r.line == "" || r.line[0] == '#' }

func (r *reader) at(c byte) bool { return r.line != "" && r.line[0] == c }

// atSign reports whether c stands alone here, as the dash of an entry and the colon of a key do.
func (r *reader) atSign(c byte) bool { return r.at(c) && (len(r.line) == 1 || r.line[1] == ' ') }

// collect gives node the members that read adds.
func (r *reader) collect(node *yaml.Node, read func()) *yaml.Node {
	if r.depth++; r.depth > everydayDepth {
		return r.giveUp()
	}
	first := len(r.members)
	read()
	node.Content, r.members = slices.Clone(r.members[first:]), r.members[:first]
	r.depth--
	return node
}

func (r *reader) add(member *yaml.Node) { r.members = append(r.members, member) }

// block reads what starts here, inside a block at the column outer.
func (r *reader) block(outer int) *yaml.Node {
	column := r.column
	if r.atSign('-') {
		return r.sequence()
	} else if r.at('|') {
		return r.literal(outer)
	}
	first := r.inline(false)
	if r.atSign(':') {
		return r.mapping(column, first)
	}
	return r.endLine(first)
}

func (r *reader) endLine(node *yaml.Node) *yaml.Node {
	if !r.atEnd() {
		return r.giveUp()
	}
	r.advance()
	return node
}

func (r *reader) sequence() *yaml.Node {
	column := r.column
	return r.collect(r.node(yaml.SequenceNode, "!!seq", r.number), func() {
		for r.column == column && r.atSign('-') {
			if r.skip(1); r.atEnd() {
				r.add(r.below(column, false))
			} else {
				r.add(r.block(column))
			}
		}
		if r.column > column {
			r.giveUp()
		}
	})
}

func (r *reader) mapping(column int, key *yaml.Node) *yaml.Node {
	return r.collect(r.node(yaml.MappingNode, "!!map", r.number), func() {
		for r.addKey(key, column) {
			switch {
			case r.atEnd():
				r.add(r.below(column, true))
			case r.at('|'):
				r.add(r.literal(column))
			default:
				r.add(r.endLine(r.inline(false)))
			}
			if r.column < column {
				return
			} else if r.column > column {
				r.giveUp()
			}
			key = r.inline(false)
		}
	})
}

// addKey adds a key that began at column, and passes over its colon.
func (r *reader) addKey(key *yaml.Node, column int) bool {
	if key.Kind != yaml.ScalarNode || !r.atSign(':') || r.column-column > everydayKey {
		r.giveUp()
		return false
	}
	r.add(key)
	r.skip(1)
	return true
}

// below reads the value of a key or a dash that ends its line. A key's list need not be indented.
func (r *reader) below(outer int, ofKey bool) *yaml.Node {
	number := r.number
	if r.advance(); r.column > outer || ofKey && r.column == outer && r.atSign('-') {
		return r.block(outer)
	}
	return r.node(yaml.ScalarNode, "", number)
}

// literal reads a text under | or |-.
func (r *reader) literal(outer int) *yaml.Node {
	node := r.node(yaml.ScalarNode, "", r.number)
	header := strings.TrimRight(r.line, " ")
	indent := len(r.unread) - len(strings.TrimLeft(r.unread, " "))
	if header != "|" && header != "|-" || indent <= max(outer, 0) || indent == len(r.unread) || r.unread[indent] == '\n' {
		return r.giveUp()
	}
	var text []byte
	for r.unread != "" {
		line, rest, isWhole := strings.Cut(r.unread, "\n")
		if strings.TrimLeft(line[:min(indent, len(line))], " ") != "" {
			break
		}
		if text = append(text, line[min(indent, len(line)):]...); isWhole {
			text = append(text, '\n')
		}
		r.unread, r.number = rest, r.number+1
	}
	whole := string(text)
	node.Style, node.Value = yaml.LiteralStyle, strings.TrimRight(whole, "\n")
	if header == "|" && len(node.Value) < len(whole) {
		node.Value = whole[:len(node.Value)+1]
	}
	r.advance()
	return node
}

// inline reads a scalar, or brackets.
func (r *reader) inline(inBrackets bool) *yaml.Node {
	switch {
	case r.at('['):
		return r.brackets(r.node(yaml.SequenceNode, "!!seq", r.number), ']')
	case r.at('{'):
		return r.brackets(r.node(yaml.MappingNode, "!!map", r.number), '}')
	case r.at('\''):
		return r.quoted(yaml.SingleQuotedStyle)
	case r.at('"'):
		return r.quoted(yaml.DoubleQuotedStyle)
	case r.line == "" || r.atSign('-') || strings.IndexByte("?:,]}#&*!|>%@`<", r.line[0]) >= 0:
		return r.giveUp()
	case strings.HasPrefix(r.line, "---") || strings.HasPrefix(r.line, "..."):
		return r.giveUp()
	}
	end := plainEnd(r.line, inBrackets)
	return r.scalar(0, strings.TrimRight(r.line[:end], " "), end)
}

func plainEnd(line string, inBrackets bool) int {
	for i := 1; i < len(line); i++ {
		switch line[i] {
		case ':':
			if i+1 == len(line) || line[i+1] == ' ' {
				return i
			}
		case '#':
			if line[i-1] == ' ' {
				return i
			}
		case ',', '?', '[', ']', '{', '}':
			if inBrackets {
				return i
			}
		}
	}
	return len(line)
}

// scalar copies text, since marks know a text by where it is, and so that a value does not keep its whole file in memory.
func (r *reader) scalar(style yaml.Style, text string, written int) *yaml.Node {
	node := r.node(yaml.ScalarNode, "", r.number)
	node.Style, node.Value = style, strings.Clone(text)
	r.skip(written)
	return node
}

// quoted reads a text with no escapes. Where a quote is doubled, the caller finds one that it did not expect.
func (r *reader) quoted(style yaml.Style) *yaml.Node {
	text, _, isClosed := strings.Cut(r.line[1:], r.line[:1])
	if !isClosed || style == yaml.DoubleQuotedStyle && strings.Contains(text, `\`) {
		return r.giveUp()
	}
	return r.scalar(style, text, len(text)+2)
}

func (r *reader) brackets(node *yaml.Node, closing byte) *yaml.Node {
	node.Style = yaml.FlowStyle
	return r.collect(node, func() {
		for r.skip(1); !r.at(closing); {
			column := r.column
			if node.Kind == yaml.MappingNode && !r.addKey(r.inline(true), column) {
				return
			}
			if r.add(r.inline(true)); r.at(',') {
				r.skip(1)
			} else if !r.at(closing) {
				r.giveUp()
				return
			}
		}
		r.skip(1)
	})
}
