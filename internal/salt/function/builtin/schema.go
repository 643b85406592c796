package builtin

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// schema says what one place in the pillar may hold.
type schema struct {
	// Type is text, int, bool, address, subnet, dict, list or any. Keys imply dict, and Pattern and Choices text.
	Type     string   `arg:"type"`
	Required bool     `arg:"required"`
	Default  any      `arg:"default"`
	Choices  []string `arg:"choices"`
	// Pattern must match the whole text. Like is an example for the message when it does not.
	Pattern string `arg:"pattern"`
	Like    string `arg:"like"`
	// Keys has a schema for each key that a dict may have.
	Keys *value.Dict `arg:"keys"`
	// Each is the schema of a list's items or a dict's values, and EachKey that of a dict's keys.
	Each    *value.Dict `arg:"each"`
	EachKey *value.Dict `arg:"each_key"`
}

type pillarReadArgs struct {
	Key    string      `arg:"key,required" doc:"The pillar key, with colons between its levels."`
	Schema *value.Dict `arg:"schema,required" doc:"What it may hold: type, required, default, choices, pattern, like, keys, each and each_key."`
}

func schemaFunctions() []function.Func {
	return []function.Func{
		readsPillar("pillar.read", "Return a pillar key with its defaults filled in, or fail naming each key that does not fit a schema. A key that is missing or false gives None.", readPillar),
	}
}

func readPillar(pillar *value.Dict, a pillarReadArgs) (any, error) {
	var v any = pillar
	levels := strings.Split(a.Key, ":")
	for i, level := range levels {
		if dict, isDict := v.(*value.Dict); isDict {
			v = dict.At(level)
		} else if v != nil {
			return nil, fmt.Errorf("the pillar %s must be a dict, not %s", strings.Join(levels[:i], ":"), kindOf(v))
		}
	}
	if v == false && a.Schema.Has("keys") {
		v = nil
	}
	return conform(a.Key, v, a.Schema)
}

// conform returns a copy of v with defaults. Its errors never quote a value, which may be a secret.
func conform(path string, v any, described *value.Dict) (any, error) {
	params := args.Params[schema]()
	if unknown := args.Unknown(params, described); len(unknown) > 0 {
		return nil, fmt.Errorf("the schema of %s has the unknown word %q%s", path, unknown[0], suggest.Hint(unknown[0], args.Names(params)))
	}
	s, err := args.Bind[schema](params, nil, described)
	if err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", path, err)
	}
	if v == nil {
		v = s.Default
	}
	switch {
	case v == nil && s.Required:
		return nil, fmt.Errorf("the pillar %s is missing; it must be %s", path, s.wanted())
	case v == nil:
		return nil, nil
	case v == true && s.Keys != nil: // Switched on, with every default.
		v = value.NewDict()
	}
	if fits, err := s.fits(v); err != nil {
		return nil, fmt.Errorf("the schema of %s: %w", path, err)
	} else if !fits {
		return nil, fmt.Errorf("the pillar %s must be %s%s", path, s.wanted(), s.remedy(v))
	}
	if dict, isDict := v.(*value.Dict); isDict {
		return s.conformDict(path, dict)
	}
	if items, isList := value.Items(v); isList {
		return s.conformList(path, items)
	}
	return v, nil
}

func (s schema) kind() string {
	switch {
	case s.Keys != nil:
		return "dict"
	case s.Type != "":
		return s.Type
	case s.Pattern != "" || s.Choices != nil:
		return "text"
	}
	return "any"
}

func (s schema) fits(v any) (bool, error) {
	text, isText := v.(string)
	switch s.kind() {
	case "any":
		return true, nil
	case "int", "bool", "dict", "list":
		return value.TypeName(v) == s.kind(), nil
	case "address":
		address, _ := netip.ParseAddr(text)
		return address.Is4(), nil
	case "subnet":
		subnet, _ := netip.ParsePrefix(text)
		return subnet.Addr().Is4() && subnet == subnet.Masked(), nil
	case "text":
		if !isText || s.Pattern == "" {
			return isText && (s.Choices == nil || slices.Contains(s.Choices, text)), nil
		}
		return regexp.MatchString(`^(?:`+s.Pattern+`)$`, text)
	}
	return false, fmt.Errorf("there is no type %q", s.Type)
}

func (s schema) wanted() string {
	switch {
	case s.Choices != nil:
		return "one of " + strings.Join(s.Choices, ", ")
	case s.Like != "":
		return "text like " + s.Like
	case s.Pattern != "":
		return "text that matches " + s.Pattern
	}
	return map[string]string{
		"any": "set", "text": "text", "int": "a whole number", "bool": "true or false", "dict": "a dict", "list": "a list",
		"address": "an IPv4 address like 10.0.0.5", "subnet": "an IPv4 subnet like 10.0.0.0/24",
	}[s.kind()]
}

func (s schema) remedy(v any) string {
	text, isText := v.(string)
	switch {
	case isText && !slices.Contains([]string{"int", "bool", "dict", "list"}, s.kind()):
		return suggest.Hint(text, s.Choices)
	case s.kind() == "text" && slices.Contains([]string{"int", "float", "bool"}, value.TypeName(v)):
		return ", not " + kindOf(v) + "; put it in quotes"
	}
	return ", not " + kindOf(v)
}

func kindOf(v any) string {
	switch name := value.TypeName(v); name {
	case "str":
		return "text"
	case "int", "float":
		return "a number"
	default:
		return "a " + name
	}
}

func (s schema) conformDict(path string, given *value.Dict) (any, error) {
	out := value.NewDict()
	var errs []error
	var known []string
	for key, described := range s.Keys.All() {
		known = append(known, value.Str(key))
		inner, isDict := described.(*value.Dict)
		if !isDict {
			return nil, fmt.Errorf("the schema of %s:%s must be a dict", path, value.Str(key))
		}
		v, err := conform(path+":"+value.Str(key), given.At(key), inner)
		out.Set(key, v)
		errs = append(errs, err)
	}
	for key, v := range given.All() {
		name := value.Str(key)
		if s.Keys != nil {
			if !s.Keys.Has(key) {
				errs = append(errs, fmt.Errorf("the pillar %s:%s is not a setting%s", path, name, suggest.Hint(name, known)))
			}
			continue
		}
		_, keyErr := conform(path+":"+name+" (the key itself)", key, s.EachKey)
		v, err := conform(path+":"+name, v, s.Each)
		out.Set(key, v)
		errs = append(errs, keyErr, err)
	}
	return out, errors.Join(errs...)
}

func (s schema) conformList(path string, items []any) (any, error) {
	out := value.NewList()
	var errs []error
	for i, item := range items {
		v, err := conform(fmt.Sprintf("%s:%d", path, i), item, s.Each)
		out.Append(v)
		errs = append(errs, err)
	}
	return out, errors.Join(errs...)
}
