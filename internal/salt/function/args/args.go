// Package args binds the arguments of a call to the fields of a struct.
//
// Fields are positional in the order written, and embedded structs are
// flattened. Tags describe them:
//
//	arg:"name"           the argument's name; a field without it is left alone
//	arg:"name,required"
//	arg:"name|other"     with another spelling
//	arg:"*args"          a []any or []string that takes the remaining positional arguments
//	arg:"**kwargs"       a *value.Dict that takes the remaining keyword arguments
//	default:"true"       as JSON, or else a string
//	doc:"..."            one line for the reference
//
// A field is a string, bool, int, float64, time.Duration (seconds, or "5m"),
// *value.Dict, any, a slice of these (one value stands for a list of one), a
// pointer to one (nil when not given), or has an [Unmarshaler]. None counts as
// not given, except for a field of type any or *any.
package args

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// Param describes one argument.
type Param struct {
	Name     string   `json:"name"` // with its stars, if it has any
	Aliases  []string `json:"aliases,omitempty"`
	Type     string   `json:"type"`
	Required bool     `json:"required,omitempty"`
	Default  string   `json:"default,omitempty"`
	Doc      string   `json:"doc,omitempty"`

	field    []int
	fallback any // Default, parsed
}

// Params returns the arguments that the struct A takes.
func Params[A any]() []Param { return ParamsOf((*A)(nil)) }

// ParamsOf is Params for a pointer to the struct. There are hundreds of such
// structs, and generic code is compiled once for each, so it is kept thin.
func ParamsOf(pointer any) []Param {
	var params []Param
	for _, field := range reflect.VisibleFields(reflect.TypeOf(pointer).Elem()) {
		tag, tagged := field.Tag.Lookup("arg")
		if !tagged {
			continue
		}
		tag, required := strings.CutSuffix(tag, ",required")
		names := strings.Split(tag, "|")
		params = append(params, Param{
			Name: names[0], Aliases: names[1:], Type: typeName(field.Type), Required: required,
			Default: field.Tag.Get("default"), Doc: field.Tag.Get("doc"), field: field.Index,
			fallback: parseDefault(field.Tag.Get("default")),
		})
	}
	return params
}

// Names returns every keyword that params accept by name.
func Names(params []Param) []string {
	var names []string
	for _, param := range params {
		if !strings.HasPrefix(param.Name, "*") {
			names = append(append(names, param.Name), param.Aliases...)
		}
	}
	return names
}

// Unknown returns the keywords that params have no place for.
func Unknown(params []Param, keywords *value.Dict) []string {
	var unknown []string
	for key := range keywords.All() {
		if name := value.Str(key); !Takes(params, name) {
			unknown = append(unknown, name)
		}
	}
	if unknown != nil && slices.ContainsFunc(params, Param.takesKeywords) {
		return nil
	}
	return unknown
}

// Takes reports whether name is among the [Names] of params.
func Takes(params []Param, name string) bool { return find(params, name) >= 0 }

func (p Param) takesKeywords() bool { return strings.HasPrefix(p.Name, "**") }

func find(params []Param, name string) int {
	if strings.HasPrefix(name, "*") {
		return -1
	}
	for i := range params {
		if params[i].Name == name || slices.Contains(params[i].Aliases, name) {
			return i
		}
	}
	return -1
}

// Bind fills an A, whose [Params] are params. It passes over keywords that are [Unknown].
func Bind[A any](params []Param, positional []any, keywords *value.Dict) (A, error) {
	var bound A
	err := Fill(&bound, params, positional, keywords)
	return bound, err
}

// Fill is Bind for a pointer to the struct.
func Fill(pointer any, params []Param, positional []any, keywords *value.Dict) error {
	given := slices.Grow(make([]argument, 0, 48), len(params))[:len(params)] // This is on the stack for nearly every function.
	if err := assign(given, params, positional, keywords); err != nil {
		return err
	}
	target := reflect.ValueOf(pointer).Elem()
	for i := range params {
		param := &params[i]
		v, isGiven := given[i].value, given[i].isSet
		if isGiven && v == nil && param.Type != "any" {
			isGiven = false
		}
		switch {
		case isGiven:
		case param.Required:
			return param.missing()
		case param.Default != "":
			v = value.DeepCopy(param.fallback)
		default:
			continue
		}
		if err := convert(target.FieldByIndex(param.field), v); err != nil {
			return param.refuse(err)
		}
	}
	return nil
}

// Error is a fault in one argument, so that it can be shown at that argument's line.
type Error struct {
	Argument string
	Err      error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

func (p Param) missing() *Error {
	return &Error{p.Name, fmt.Errorf("the argument %q is required", p.Name)}
}

func (p Param) refuse(err error) *Error {
	return &Error{p.Name, fmt.Errorf("the argument %q: %w", p.Name, err)}
}

type argument struct {
	value any
	isSet bool
}

// assign sets the value given for each parameter, by its index.
func assign(given []argument, params []Param, positional []any, keywords *value.Dict) error {
	others, taken := value.NewDict(), 0
	for i := range params {
		switch param := &params[i]; {
		case strings.HasPrefix(param.Name, "**"):
			given[i] = argument{others, true}
		case strings.HasPrefix(param.Name, "*"):
			given[i] = argument{value.NewList(positional[taken:]...), true}
			taken = len(positional)
		case taken < len(positional):
			given[i] = argument{positional[taken], true}
			taken++
		}
	}
	if taken < len(positional) {
		return fmt.Errorf("it takes at most %d arguments, and was given %d", taken, len(positional))
	}
	for key, v := range keywords.All() {
		if at := find(params, value.Str(key)); at < 0 {
			others.Set(key, v)
		} else if given[at].value == nil {
			given[at] = argument{v, true}
		} else if v != nil {
			return fmt.Errorf("the argument %q is given twice", params[at].Name)
		}
	}
	return nil
}

func parseDefault(text string) any {
	if text == "" || !json.Valid([]byte(text)) {
		return text
	}
	v, _ := value.ParseJSON([]byte(text))
	return v
}

// Split reads the arguments of a call as SLS writes them: a dict of keywords, or a
// list in which dicts give keywords and the rest is positional.
func Split(written any) (positional []any, keywords *value.Dict) {
	items, isList := value.Items(written)
	if !isList && written != nil {
		items = []any{written}
	}
	keywords = value.NewDict()
	for _, item := range items {
		if dict, isDict := item.(*value.Dict); isDict {
			keywords.Update(dict)
		} else {
			positional = append(positional, item)
		}
	}
	return positional, keywords
}
