// Package saltyaml reads and writes YAML as Salt does: YAML 1.1, except that
// 0644 is decimal, a date is a string and a repeated key is an error.
package saltyaml

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// MaxAliased is how many values the aliases of one document may stand for.
const MaxAliased = 1_000_000

// A text counts towards MaxAliased once more for each this many bytes.
const bytesPerValue = 64

const secretTag = "!secret"

// Document is a loaded text.
type Document struct {
	Value any
	// Root says where Value and its parts were written.
	Root Place
	// Secrets holds the strings that were tagged !secret, or are under a node that was.
	Secrets []string
	// Surprises holds the numbers that were probably meant as text.
	Surprises []Surprise
}

// Surprise is a scalar such as 1.10 or 22:22, which reads as 1.1 or 1342.
type Surprise struct {
	Line    int
	Written string
	Value   any
}

func (s Surprise) String() string {
	return fmt.Sprintf("%s can be read as the number %s; put it in quotes if it is text", s.Written, value.Repr(s.Value))
}

// Error is a fault at a line of the text.
type Error struct {
	Line    int // from 1; 0 when it is not known
	Message string
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Message
	}
	return fmt.Sprintf("line %d: %s", e.Line, e.Message)
}

func errorAt(node *yaml.Node, format string, a ...any) error {
	return &Error{Line: node.Line, Message: fmt.Sprintf(format, a...)}
}

// Load returns the value of a YAML text, which is nil for an empty one.
func Load(text string) (any, error) {
	document, err := Parse(text)
	return document.Value, err
}

// Parse loads a YAML text with its positions and secrets. Errors are [*Error].
func Parse(text string) (Document, error) { return parse(text, false) }

// LoadData is [Load] for another program's YAML, in which 0644 is an octal number.
func LoadData(text string) (any, error) {
	document, err := parse(text, true)
	return document.Value, err
}

func parse(text string, octal bool) (Document, error) {
	root, err := compose(source.Text([]byte(text)))
	if err != nil {
		return Document{}, err
	}
	return build(root, octal)
}

func build(root *yaml.Node, octal bool) (_ Document, err error) {
	if root == nil {
		return Document{}, nil
	}
	b := builder{anchors: map[*yaml.Node]anchored{}, octal: octal}
	if !octal {
		keepReleases(root)
	}
	if b.Value, err = b.build(root); err != nil {
		return Document{}, err
	}
	b.Root = Place{Line: root.Line, node: root}
	return b.Document, nil
}

// builder turns nodes into values.
type builder struct {
	Document
	anchors map[*yaml.Node]anchored // only those that are built to their end
	size    int                     // values so far, with aliases expanded
	depth   int
	octal   bool // a leading zero means base 8
	aliased int  // the part of size that came from aliases
}

type anchored struct {
	value any
	size  int
}

func (b *builder) build(node *yaml.Node) (v any, err error) {
	if b.depth++; b.depth > value.MaxDepth {
		return nil, errorAt(node, "this nests past the limit of %d levels", value.MaxDepth)
	}
	defer func() { b.depth-- }()
	before := b.size
	b.size += 1 + len(node.Value)/bytesPerValue
	switch node.Kind {
	case yaml.AliasNode:
		return b.alias(node)
	case yaml.MappingNode:
		v, err = b.mapping(node)
	case yaml.SequenceNode:
		v, err = b.sequence(node)
	default:
		v, err = b.scalar(node)
	}
	if err != nil {
		return nil, err
	}
	if node.Tag == secretTag {
		b.markSecret(v)
	}
	if node.Anchor != "" {
		b.anchors[node] = anchored{v, b.size - before}
	}
	return v, nil
}

func (b *builder) alias(node *yaml.Node) (any, error) {
	anchor, built := b.anchors[node.Alias]
	if !built {
		return nil, errorAt(node, "the alias *%s is inside its own anchor", node.Value)
	}
	b.size += anchor.size
	if b.aliased += anchor.size; b.aliased > MaxAliased {
		return nil, errorAt(node, "aliases expand to more than the limit of %d values", MaxAliased)
	}
	return anchor.value, nil
}

func (b *builder) sequence(node *yaml.Node) (any, error) {
	if node.Tag != "!!seq" && node.Tag != "!!omap" && node.Tag != secretTag {
		return nil, unknownTag(node)
	}
	items := make([]any, len(node.Content))
	for i, child := range node.Content {
		var err error
		if items[i], err = b.build(child); err != nil {
			return nil, err
		}
	}
	return value.NewList(items...), nil
}

func (b *builder) mapping(node *yaml.Node) (any, error) {
	if node.Tag != "!!map" && node.Tag != "!!omap" && node.Tag != secretTag {
		return nil, unknownTag(node)
	}
	dict := value.NewDictFor(len(node.Content) / 2)
	var merges []merge
	own := node.Content[:0] // the pairs that are not merges, in the order of dict
	for i := 0; i < len(node.Content); i += 2 {
		keyNode, valueNode := node.Content[i], node.Content[i+1]
		key, err := b.key(keyNode)
		if err != nil {
			return nil, err
		}
		if key == "pillar" && !b.octal {
			keepReleases(valueNode)
		}
		v, err := b.build(valueNode)
		if err != nil {
			return nil, err
		}
		if keyNode.Tag == "!!merge" {
			merges = append(merges, merge{v, Place{keyNode.Line, valueNode}})
			continue
		}
		if dict.Has(key) {
			return nil, errorAt(keyNode, "the key %s is given twice", value.Repr(key))
		}
		dict.Set(key, v)
		own = append(own, keyNode, valueNode)
	}
	node.Content = own
	if merges != nil {
		return flatten(node, dict, merges)
	}
	return dict, nil
}

func (b *builder) key(node *yaml.Node) (any, error) {
	key, err := b.build(node)
	switch key.(type) {
	case *value.Dict, *value.List:
		return nil, errorAt(node, "a %s cannot be a key; if this is Jinja, it was not rendered", value.TypeName(key))
	}
	return key, err
}

func (b *builder) markSecret(v any) {
	switch v := v.(type) {
	case string:
		b.Secrets = append(b.Secrets, v)
	case value.Bytes:
		b.Secrets = append(b.Secrets, string(v))
	case *value.List:
		for _, item := range v.Items {
			b.markSecret(item)
		}
	case *value.Dict:
		for _, item := range v.All() {
			b.markSecret(item)
		}
	}
}

func unknownTag(node *yaml.Node) error {
	if node.Tag == "!age" {
		return errorAt(node, "only a master decrypts !age, and only in a pillar file; write the line that `orchctl secret encrypt` prints there, with no quotes")
	}
	return errorAt(node, "the tag %s is not supported here; quote the value if it is text", node.Tag)
}
