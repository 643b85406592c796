package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
)

// ErrTooDeep is returned for a value that nests past [MaxDepth].
var ErrTooDeep = fmt.Errorf("the value nests more than %d levels deep, or contains itself", MaxDepth)

// MarshalJSON writes the dict with its keys in order.
func (d *Dict) MarshalJSON() ([]byte, error) { return JSON(d) }

// MarshalJSON writes the list.
func (l *List) MarshalJSON() ([]byte, error) { return JSON(l) }

// JSON returns v as compact JSON. Keys become strings, and so do the floats that JSON lacks.
func JSON(v any) ([]byte, error) {
	var w jsonWriter
	w.scalars = json.NewEncoder(&w.out)
	w.scalars.SetEscapeHTML(false)
	err := w.write(v, 0)
	return w.out.Bytes(), err
}

type jsonWriter struct {
	out     bytes.Buffer
	scalars *json.Encoder
}

func (w *jsonWriter) write(v any, depth int) error {
	// The deepest value that a node can send still fits inside a document.
	const documentDepth = 16
	if depth > MaxDepth+documentDepth {
		return ErrTooDeep
	}
	if items, ok := Items(v); ok {
		return w.array(items, depth)
	}
	switch typed := v.(type) {
	case *Dict:
		return w.object(typed, depth)
	case float64:
		if !math.IsNaN(typed) && !math.IsInf(typed, 0) {
			w.out.WriteString(floatRepr(typed))
			return nil
		}
		v = floatRepr(typed)
	}
	if err := w.scalars.Encode(v); err != nil {
		return err
	}
	w.out.Truncate(w.out.Len() - len("\n"))
	return nil
}

func (w *jsonWriter) array(items []any, depth int) error {
	w.out.WriteByte('[')
	for i, item := range items {
		if i > 0 {
			w.out.WriteByte(',')
		}
		if err := w.write(item, depth+1); err != nil {
			return err
		}
	}
	w.out.WriteByte(']')
	return nil
}

func (w *jsonWriter) object(d *Dict, depth int) error {
	w.out.WriteByte('{')
	separator := ""
	for key, item := range d.All() {
		w.out.WriteString(separator)
		separator = ","
		if err := w.write(JSONKey(key), depth); err != nil {
			return err
		}
		w.out.WriteByte(':')
		if err := w.write(item, depth+1); err != nil {
			return err
		}
	}
	w.out.WriteByte('}')
	return nil
}

// JSONKey is the string that stands for a dict's key in JSON.
func JSONKey(key any) string {
	switch key := key.(type) {
	case nil:
		return "null"
	case bool:
		return strconv.FormatBool(key)
	}
	return Str(key)
}

// ParseJSON reads one JSON document, keeping the order of keys and ints apart from floats.
func ParseJSON(data []byte) (any, error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	v, err := readJSON(decoder, 0)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("unexpected end of JSON")
	} else if err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more after the end of the JSON document")
	}
	return v, nil
}

func readJSON(decoder *json.Decoder, depth int) (any, error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	token, err := decoder.Token()
	if err != nil {
		return nil, err
	}
	switch token := token.(type) {
	case json.Number:
		if whole, err := strconv.Atoi(token.String()); err == nil {
			return whole, nil
		}
		return token.Float64()
	case json.Delim:
		var members []any // for an object, keys and values in turn
		for decoder.More() || token == '{' && len(members)%2 == 1 {
			member, err := readJSON(decoder, depth+1)
			if err != nil {
				return nil, err
			}
			members = append(members, member)
		}
		if _, err := decoder.Token(); err != nil {
			return nil, err
		}
		if token == '{' {
			return NewDict(members...), nil
		}
		return NewList(members...), nil
	}
	return token, nil
}
