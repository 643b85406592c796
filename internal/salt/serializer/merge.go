package serializer

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"orch/internal/salt/value"
)

// Merge lays data over the mapping in text, which another program wrote, key by key at every depth.
// It returns text itself if that has all of data. Values that data does not name stay as they are written.
func Merge(format, text string, data any, options *value.Dict) (string, error) {
	if strings.TrimSpace(text) == "" {
		return Dump(format, data, options)
	}
	if !utf8.ValidString(text) {
		return "", errors.New("it is not UTF-8")
	}
	if format == "json" {
		if syntax, isBad := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(json.RawMessage))); isBad {
			return "", fmt.Errorf("line %d: invalid JSON: %w", 1+strings.Count(text[:syntax.Offset], "\n"), syntax)
		}
	}
	existing, err := Load(format, text)
	if err != nil {
		return "", err
	}
	if format != "yaml" { // There every key is text, also the 80 of data.
		if data, err = throughJSON(data); err != nil {
			return "", err
		}
	}
	_, intoDict := existing.(*value.Dict)
	if _, fromDict := data.(*value.Dict); existing != nil && (!intoDict || !fromDict) {
		return "", fmt.Errorf("it holds a %s, and the data is a %s", value.TypeName(existing), value.TypeName(data))
	}
	merged := overlay(existing, data)
	switch {
	case same(merged, existing):
		return text, nil
	case format == "yaml":
		return rewriteYAML(text, existing, merged, options)
	case format == "toml":
		return rewriteTOML(text, merged, options)
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var written any
	if err := decoder.Decode(&written); err != nil {
		return "", err
	}
	return Dump(format, keepNumbers(written, existing, merged), options)
}

func throughJSON(data any) (any, error) {
	text, err := Dump("json", data, nil)
	if err != nil {
		return nil, err
	}
	return Load("json", text)
}

// overlay changes neither argument, since an alias may share a mapping with a key that is not to change.
func overlay(under, over any) any {
	lower, lowerIsDict := under.(*value.Dict)
	upper, upperIsDict := over.(*value.Dict)
	if !lowerIsDict || !upperIsDict {
		return over
	}
	merged := lower.Clone()
	for key, v := range upper.All() {
		merged.Set(key, overlay(lower.At(key), v))
	}
	return merged
}

// same is equality for a file's reader, to which true is not 1.
func same(a, b any) bool {
	if first, isDict := a.(*value.Dict); isDict {
		second, isDict := b.(*value.Dict)
		for key, v := range first.All() {
			if other, found := second.Get(key); !found || !same(v, other) {
				return false
			}
		}
		return isDict && first.Len() == second.Len()
	}
	if first, isList := value.Items(a); isList {
		second, isList := value.Items(b)
		return isList && slices.EqualFunc(first, second, same)
	}
	_, firstIsBool := a.(bool)
	_, secondIsBool := b.(bool)
	return firstIsBool == secondIsBool && (value.Equal(a, b) || value.Repr(a) == value.Repr(b))
}

// keepNumbers returns merged with the digits of written for each number that is as it was.
func keepNumbers(written, existing, merged any) any {
	switch written := written.(type) {
	case json.Number:
		if same(existing, merged) {
			return written
		}
	case map[string]any:
		old, _ := existing.(*value.Dict)
		if dict, isDict := merged.(*value.Dict); isDict {
			dict = dict.Clone()
			for key, v := range dict.All() {
				dict.Set(key, keepNumbers(written[value.Str(key)], old.At(key), v))
			}
			return dict
		}
	case []any:
		if same(existing, merged) {
			items, _ := value.Items(existing)
			list := value.NewList()
			for i, item := range items {
				list.Append(keepNumbers(written[i], item, item))
			}
			return list
		}
	}
	return merged
}
