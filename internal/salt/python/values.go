package python

import (
	"encoding/base64"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// maxDepth is as in runtime/orch/values.py. With its tags, a value must stay within what [value.ParseJSON] reads.
const maxDepth = 64

// number keeps 1.0 a float in JSON.
type number float64

func (n number) MarshalJSON() ([]byte, error) { return []byte(value.Repr(float64(n))), nil }

func tagged(tag string, content any) map[string]any { return map[string]any{tag: content} }

// encode returns what encoding/json writes as runtime/orch/values.py reads it.
func (r *request) encode(v any, depth int) (any, error) {
	if depth > maxDepth {
		return nil, fmt.Errorf("a value for Python nests more than %d levels deep, or contains itself", maxDepth)
	}
	switch v := v.(type) {
	case nil, bool, int:
		return v, nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return tagged("float", value.Repr(v)), nil
		}
		return number(v), nil
	case string:
		return r.encodeText(v), nil
	case value.Bytes:
		r.handOver(string(v))
		return tagged("bytes", []byte(v)), nil
	case *value.List:
		return r.encodeAll(v.Items, depth)
	case value.Tuple:
		items, err := r.encodeAll(v, depth)
		return tagged("tuple", items), err
	case *value.Dict:
		members := make([]any, 0, 2*v.Len())
		for key, item := range v.All() {
			members = append(members, key, item)
		}
		members, err := r.encodeAll(members, depth)
		return tagged("dict", members), err
	}
	return nil, fmt.Errorf("a template's %s cannot be given to Python; give text, numbers, lists and dicts", value.TypeName(v))
}

func (r *request) encodeAll(items []any, depth int) (_ []any, err error) {
	encoded := make([]any, len(items))
	for i, item := range items {
		if encoded[i], err = r.encode(item, depth+1); err != nil {
			return nil, err
		}
	}
	return encoded, nil
}

func (r *request) encodeText(text string) (encoded any) {
	isReported := r.env.Reported.Has(text)
	if sealed := r.env.Sealed; sealed != nil {
		text = sealed.Open(text)
	}
	r.handOver(text)
	if encoded = text; !utf8.ValidString(text) {
		encoded = tagged("text", []byte(text))
	}
	if isReported {
		return tagged("reported", encoded)
	}
	return encoded
}

// decode is the reverse of encode, for what [value.ParseJSON] has read.
func (r *request) decode(sent any) any {
	switch sent := sent.(type) {
	case string:
		r.takeBack(sent)
	case *value.List:
		for i, item := range sent.Items {
			sent.Items[i] = r.decode(item)
		}
	case *value.Dict:
		for tag, content := range sent.All() {
			return r.untag(tag, content)
		}
	}
	return sent
}

func (r *request) untag(tag, content any) any {
	text, _ := content.(string)
	switch tag {
	case "dict":
		members, _ := value.Items(r.decode(content))
		return value.NewDict(members...)
	case "tuple":
		items, _ := value.Items(r.decode(content))
		return value.Tuple(items)
	case "float":
		parsed, _ := strconv.ParseFloat(text, 64)
		return parsed
	case "reported":
		text = strings.Clone(value.Str(r.decode(content)))
		r.env.Reported.Add(text)
		return text
	}
	data, _ := base64.StdEncoding.DecodeString(text)
	if r.takeBack(string(data)); tag == "bytes" {
		return value.Bytes(data)
	}
	return string(data)
}
