package wire

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"

	"orch/internal/salt/value"
)

// Encoded is what Marshal wrote, read in place. That is several times faster than Unmarshal, for a
// look at a whole fleet's returns. What is malformed reads as empty.
type Encoded []byte

// split returns the first field, if that has a length, and what follows it.
func (e Encoded) split() (field protowire.Number, content, rest Encoded) {
	field, kind, tag := protowire.ConsumeTag(e)
	if tag < 0 || kind != protowire.BytesType {
		return 0, nil, nil
	}
	content, length := protowire.ConsumeBytes(e[tag:])
	if length < 0 {
		return 0, nil, nil
	}
	return field, content, e[tag+length:]
}

// Text returns a text, or nil for any other value.
func (e Encoded) Text() []byte {
	if field, content, _ := e.split(); field == textField {
		return content
	}
	return nil
}

// IsTrue reports whether it is True itself.
func (e Encoded) IsTrue() bool {
	return len(e) == 2 && e[0] == byte(protowire.EncodeTag(boolField, protowire.VarintType)) && e[1] == 1
}

// IsEmpty reports whether it is None, or a text, list or dict with nothing in it.
func (e Encoded) IsEmpty() bool {
	field, content, _ := e.split()
	return len(e) == 0 || field != 0 && len(content) == 0
}

// Pairs returns the keys and members of a dict, and nothing of any other value.
func (e Encoded) Pairs() iter.Seq2[Encoded, Encoded] {
	return func(yield func(Encoded, Encoded) bool) {
		field, items, _ := e.split()
		for field == dictField && len(items) > 0 {
			var key, member Encoded
			_, key, items = items.split()
			_, member, items = items.split()
			if !yield(key, member) {
				return
			}
		}
	}
}

// AppendFlat appends the value without the lengths in it, so that it can still be compared once its texts have been edited.
func (e Encoded) AppendFlat(to []byte) []byte { return e.appendFlat(to, 0) }

func (e Encoded) appendFlat(to []byte, depth int) []byte {
	field, content, _ := e.split()
	switch to = append(to, byte(field)); {
	case field == textField:
		to = append(to, content...)
	case (field == listField || field == dictField) && depth < value.MaxDepth:
		for len(content) > 0 {
			var item Encoded
			_, item, content = content.split()
			to = item.appendFlat(to, depth+1)
		}
	default:
		to = append(to, e...)
	}
	return append(to, 0)
}
