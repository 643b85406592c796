package wire

import (
	"errors"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"orch/internal/salt/value"
)

// Returns, grains and events are read and written without a proto.Value in between, which
// is several times faster. These are the fields of that message, and the one of proto.Values.
const (
	boolField protowire.Number = iota + 1
	intField
	floatField
	textField
	bytesField
	listField
	dictField

	itemsField protowire.Number = 1
)

var errMalformed = errors.New("the value is malformed, or nests too deeply")

// Marshal returns the bytes of the message that Encode makes of v.
func Marshal(v any) ([]byte, error) {
	w := writer{data: make([]byte, 0, 128)}
	if w.value(v, 0); w.err != nil {
		return nil, w.err
	}
	return w.data, nil
}

type writer struct {
	data    []byte
	members int
	err     error
}

func (w *writer) value(v any, depth int) {
	if w.members++; w.members > maxMembers {
		w.err = errTooMany()
	} else if depth > value.MaxDepth {
		w.err = value.ErrTooDeep
	} else if items, isList := value.Items(v); isList {
		defer w.end(w.begin(listField))
		for _, item := range items {
			w.item(item, depth)
		}
	} else if dict, isDict := v.(*value.Dict); isDict {
		defer w.end(w.begin(dictField))
		for key, item := range dict.All() {
			w.item(key, depth)
			w.item(item, depth)
		}
	} else {
		w.data = appendScalar(w.data, v)
	}
}

func (w *writer) item(v any, depth int) {
	if w.err == nil {
		defer w.end(w.begin(itemsField))
		w.value(v, depth+1)
	}
}

// begin opens a field that holds a message, with one byte for its length.
func (w *writer) begin(field protowire.Number) (start int) {
	w.data = append(protowire.AppendTag(w.data, field, protowire.BytesType), 0)
	return len(w.data)
}

func (w *writer) end(start int) {
	var room [8]byte
	w.data = slices.Replace(w.data, start-1, start, protowire.AppendVarint(room[:0], uint64(len(w.data)-start))...)
}

func appendScalar(data []byte, v any) []byte {
	switch v := v.(type) {
	case nil:
		return data
	case bool:
		return protowire.AppendVarint(protowire.AppendTag(data, boolField, protowire.VarintType), protowire.EncodeBool(v))
	case int:
		return protowire.AppendVarint(protowire.AppendTag(data, intField, protowire.VarintType), protowire.EncodeZigZag(int64(v)))
	case float64:
		return protowire.AppendFixed64(protowire.AppendTag(data, floatField, protowire.Fixed64Type), math.Float64bits(v))
	case value.Bytes:
		return protowire.AppendString(protowire.AppendTag(data, bytesField, protowire.BytesType), string(v))
	}
	return protowire.AppendString(protowire.AppendTag(data, textField, protowire.BytesType), value.Str(v))
}

// Unmarshal reads what Marshal wrote.
func Unmarshal(data []byte) (any, error) {
	var r reader
	if v := r.value(data, 0); r.err == nil {
		return v, nil
	}
	return nil, r.err
}

type reader struct {
	// open holds the items so far of each list and dict that is being read.
	open    []any
	members int
	err     error
}

// field splits off the first field. content has no length before it.
func (r *reader) field(data []byte) (field protowire.Number, kind protowire.Type, content, rest []byte) {
	field, kind, length := protowire.ConsumeField(data)
	if length < 0 {
		r.err = errMalformed
		return 0, 0, nil, nil
	}
	_, _, tag := protowire.ConsumeTag(data)
	if content = data[tag:length]; kind == protowire.BytesType {
		content, _ = protowire.ConsumeBytes(content)
	}
	return field, kind, content, data[length:]
}

// value passes over fields that it does not know, as protobuf does.
func (r *reader) value(data []byte, depth int) (v any) {
	if r.members++; r.members > maxMembers {
		r.err = errTooMany()
	} else if depth > value.MaxDepth {
		r.err = errMalformed
	}
	for len(data) > 0 && r.err == nil {
		field, kind, content, rest := r.field(data)
		switch data = rest; {
		case field == boolField && kind == protowire.VarintType:
			number, _ := protowire.ConsumeVarint(content)
			v = protowire.DecodeBool(number)
		case field == intField && kind == protowire.VarintType:
			number, _ := protowire.ConsumeVarint(content)
			v = int(protowire.DecodeZigZag(number))
		case field == floatField && kind == protowire.Fixed64Type:
			bits, _ := protowire.ConsumeFixed64(content)
			v = math.Float64frombits(bits)
		case kind != protowire.BytesType:
		case field == textField:
			v = string(content)
		case field == bytesField:
			v = value.Bytes(content)
		case field == listField:
			v = value.NewList(append([]any{}, r.items(content, depth)...)...)
		case field == dictField:
			pairs := r.items(content, depth)
			v = value.NewDict(pairs[:len(pairs)&^1]...)
		}
	}
	return v
}

// items returns a slice that the next read overwrites.
func (r *reader) items(data []byte, depth int) []any {
	start := len(r.open)
	for len(data) > 0 && r.err == nil {
		field, kind, content, rest := r.field(data)
		if data = rest; field == itemsField && kind == protowire.BytesType {
			item := r.value(content, depth+1)
			r.open = append(r.open, item)
		}
	}
	items := r.open[start:]
	r.open = r.open[:start]
	return items
}
