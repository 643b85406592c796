package serializer

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// rewriteYAML returns a text that holds merged. Where a new layout would lose comments, anchors,
// tags or blocks of text, or escape letters, only the lines of the keys that change are written anew.
func rewriteYAML(text string, existing, merged any, options *value.Dict) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil {
		return "", err
	}
	if existing == nil {
		dumped, err := Dump("yaml", merged, options)
		if whole := strings.TrimSuffix(text, "\n") + "\n" + dumped; holds(whole, merged) {
			return whole, err
		}
		return dumped, err
	}
	root := document.Content[0]
	if !isHandWritten(&document) {
		return Dump("yaml", keepSpelling(root, existing, merged), options)
	}
	s := splicer{lines: slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n")), options: options.Clone()}
	s.options.Update(value.NewDict("explicit_start", false, "explicit_end", false, "default_flow_style", false))
	s.added = make([]string, len(s.lines))
	spliced, err := s.document(root, existing.(*value.Dict), merged.(*value.Dict))
	if err == nil && !holds(spliced, merged) {
		err = errors.New("the change would also reach a key that an alias ties to it, or lose a comment; make it by hand")
	}
	return spliced, err
}

func holds(text string, wanted any) bool {
	loaded, err := saltyaml.LoadData(text)
	return err == nil && same(loaded, wanted)
}

func isHandWritten(node *yaml.Node) bool {
	return node.HeadComment+node.LineComment+node.FootComment+node.Anchor != "" ||
		node.Style&(yaml.TaggedStyle|yaml.LiteralStyle|yaml.FoldedStyle) != 0 ||
		node.Style == 0 && utf8.RuneCountInString(node.Value) != len(node.Value) ||
		slices.ContainsFunc(node.Content, isHandWritten)
}

func keyOf(node *yaml.Node) any {
	if key, err := saltyaml.LoadData(node.Value); err == nil && node.Style == 0 {
		return key
	}
	return node.Value
}

// keepSpelling returns merged with each scalar that is as it was in the spelling of node. Readers
// differ on what 2031-05-06, 0644, 1.10 and on are, so no other spelling is sure to mean the same.
func keepSpelling(node *yaml.Node, existing, merged any) any {
	dict, isDict := merged.(*value.Dict)
	switch {
	case node.Kind == yaml.AliasNode:
		return keepSpelling(node.Alias, existing, merged)
	case node.Kind == yaml.MappingNode && isDict:
		old, _ := existing.(*value.Dict)
		pairs := value.NewDict()
		for pair := range slices.Chunk(node.Content, 2) {
			pairs.Set(keyOf(pair[0]), pair)
		}
		kept := value.NewDict()
		for key, v := range dict.All() {
			if pair, found := pairs.At(key).([]*yaml.Node); found {
				key, v = spelling(pair[0], key), keepSpelling(pair[1], old.At(key), v)
			}
			kept.Set(key, v)
		}
		return kept
	case !same(existing, merged):
		return merged
	case node.Kind == yaml.SequenceNode:
		items, _ := value.Items(existing)
		list := value.NewList()
		for i, item := range items {
			list.Append(keepSpelling(node.Content[i], item, item))
		}
		return list
	}
	return spelling(node, merged)
}

func spelling(node *yaml.Node, v any) any {
	text := node.Value
	_, isBool := v.(bool)
	_, notFloat := strconv.ParseFloat(text, 64)
	_, notInt := strconv.ParseInt(text, 0, 64)
	switch {
	case text == "" || strings.Contains(text, "\n"):
		return v
	case node.Style == 0 && (isBool || strings.Trim(text, "0123456789+-.:_ TZabcdefABCDEFxot") == "" && !isLetter(text[0])):
		return saltyaml.Verbatim(text)
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0 &&
		(notFloat == nil || notInt == nil || strings.EqualFold(text, "y") || strings.EqualFold(text, "n")):
		return saltyaml.Verbatim("'" + text + "'")
	}
	return v
}

func isLetter(c byte) bool { return c >= 'A' }

// splicer edits the lines of a document. Each keeps its index, so that the nodes' line numbers stay true.
type splicer struct {
	lines []string
	// added is what comes after each line.
	added   []string
	options *value.Dict
}

func (s *splicer) document(root *yaml.Node, existing, merged *value.Dict) (string, error) {
	end := len(s.lines)
	if at := slices.Index(s.lines, "...\n"); at >= 0 {
		end = at
	}
	var err error
	if root.Style&yaml.FlowStyle == 0 {
		err = s.mapping(root, existing, merged, end)
	} else {
		err = s.replace(root.Line-1, s.lastFilled(root.Line-1, end), "", keepSpelling(root, existing, merged), root.LineComment)
	}
	var text strings.Builder
	for i, line := range s.lines {
		text.WriteString(line + s.added[i])
	}
	return text.String(), err
}

// mapping puts right a block mapping whose lines stop before end.
func (s *splicer) mapping(node *yaml.Node, existing, merged *value.Dict, end int) error {
	indent := strings.Repeat(" ", node.Content[0].Column-1)
	fresh, last := merged.Clone(), 0
	for i := 0; i < len(node.Content); i += 2 {
		keyNode, valueNode, stop := node.Content[i], node.Content[i+1], end
		if i+2 < len(node.Content) {
			stop = node.Content[i+2].Line - 1
		}
		if keyNode.Line > stop || stop > len(s.lines) {
			return errors.New("its lines do not all end in LF or CRLF")
		}
		key := keyOf(keyNode)
		last = s.lastOfPair(keyNode, valueNode, stop)
		v, _ := fresh.Delete(key)
		if same(existing.At(key), v) {
			continue
		}
		var err error
		dict, isDict := v.(*value.Dict)
		if isDict && valueNode.Kind == yaml.MappingNode && valueNode.Style&yaml.FlowStyle == 0 {
			err = s.mapping(valueNode, existing.At(key).(*value.Dict), dict, last+1)
		} else {
			pair := value.NewDict(spelling(keyNode, key), keepSpelling(valueNode, existing.At(key), v))
			err = s.replace(keyNode.Line-1, last, indent, pair, cmp.Or(valueNode.LineComment, keyNode.LineComment))
		}
		if err != nil {
			return err
		}
	}
	for _, key := range fresh.Keys() {
		if inherited, found := existing.Get(key); found && same(inherited, fresh.At(key)) {
			fresh.Delete(key)
		}
	}
	if fresh.Len() == 0 {
		return nil
	}
	text, err := s.dump(fresh, indent)
	s.added[last] += text
	return err
}

// lastOfPair returns the index of a pair's last line. In a block of text, what looks like a comment is none.
func (s *splicer) lastOfPair(key, v *yaml.Node, stop int) int {
	last := s.lastFilled(key.Line-1, stop)
	for len(v.Content) > 0 {
		v = v.Content[len(v.Content)-1]
	}
	if v.Style&yaml.LiteralStyle != 0 {
		last = max(last, min(stop-1, v.Line+strings.Count(strings.TrimSuffix(v.Value, "\n"), "\n")))
	}
	return last
}

// lastFilled returns the index of the last line before stop that is neither blank nor a comment.
func (s *splicer) lastFilled(first, stop int) int {
	for at := stop - 1; at > first; at-- {
		if line := strings.TrimSpace(s.lines[at]); line != "" && line[0] != '#' {
			return at
		}
	}
	return first
}

func (s *splicer) replace(first, last int, indent string, v any, comment string) error {
	text, err := s.dump(v, indent)
	if head, rest, _ := strings.Cut(text, "\n"); comment != "" && (rest == "" || strings.HasSuffix(head, ":")) {
		text = head + " " + comment + "\n" + rest
	} else if comment != "" {
		text = indent + comment + "\n" + text
	}
	clear(s.lines[first : last+1])
	s.lines[first] = text
	return err
}

func (s *splicer) dump(v any, indent string) (string, error) {
	text, err := Dump("yaml", v, s.options)
	var indented strings.Builder
	for line := range strings.Lines(text) {
		if line != "\n" {
			indented.WriteString(indent)
		}
		indented.WriteString(line)
	}
	return indented.String(), err
}
