package jinja

import (
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// Holder is for a template whose variables are not trusted. The output has a stand-in for each
// value that is printed, so only what the template's author wrote can shape it.
type Holder interface {
	// Hold returns a stand-in for v, which prints as text.
	Hold(v any, text string) string
	// Release returns v with the stand-ins in it replaced.
	Release(v any) any
}

// holding returns what printing e writes.
func (r *renderer) holding(e expr, s *scope) string {
	// Indenting is for the YAML around a value, and is no part of the value.
	if filter, _ := e.(*filterExpr); filter != nil && filter.name == "indent" {
		outer := *filter
		outer.operand = &constant{r.holding(filter.operand, s)}
		return r.text(r.eval(&outer, s))
	}
	before := r.captured
	v := r.eval(e, s)
	text := r.text(v)
	// What a macro or a block wrote has its stand-ins already.
	isCaptured := r.captured != before && strings.TrimSpace(text) == strings.TrimSpace(r.captured.text.String())
	if isCaptured || isLiteral(e, s) || isUndefined(v) {
		return text
	}
	return r.env.Holder.Hold(r.printedValue(e, v, text), text)
}

func (a *setStatement) execHolding(r *renderer, s *scope) {
	before, literal := r.captured, isLiteral(a.value, s)
	v := r.eval(a.value, s)
	if r.captured != before {
		v = r.released(v)
	}
	a.target.assign(r, s, v)
	if bound := s.find(a.target.name); bound != nil && a.target.attribute == "" {
		bound.literal = literal
	}
}

// released lets a template compare and compute with text that it has captured.
func (r *renderer) released(v any) any {
	switch v.(type) {
	case string, *value.Dict, *value.List:
		if r.env.Holder != nil {
			return r.env.Holder.Release(v)
		}
	}
	return v
}

// releasedFor gives a filter the real text that a block or a macro wrote, unless it only lays that out or parses it.
func (r *renderer) releasedFor(filter string, operand any) any {
	if _, isText := operand.(string); !isText || strings.HasPrefix(filter, "load_") || slices.Contains([]string{"indent", "trim", "safe"}, filter) {
		return operand
	}
	return r.released(operand)
}

// isLiteral reports whether e is a constant, or a name that was set to one.
func isLiteral(e expr, s *scope) bool {
	switch e := e.(type) {
	case *constant:
		return true
	case *nameExpr:
		for ; s != nil; s = s.parent {
			if bound := s.find(e.name); bound != nil {
				return bound.literal
			}
		}
	}
	return false
}

// printedValue returns the value that is meant by printing e, which gave v. After a filter such as json, that is what went in.
func (r *renderer) printedValue(e expr, v any, text string) any {
	filter, _ := e.(*filterExpr)
	var load func(string) (any, error)
	switch {
	case filter == nil:
	case filter.name == "safe" || filter.name == "trim":
		return r.printedValue(filter.operand, v, text)
	case filter.name == "json" || filter.name == "tojson":
		load = func(text string) (any, error) { return value.ParseJSON([]byte(text)) }
	case slices.Contains([]string{"yaml", "yaml_encode", "yaml_dquote", "yaml_squote", "dict_to_sls_yaml_params"}, filter.name):
		load = saltyaml.Load
	}
	if load != nil {
		return must(load(text))
	}
	return exporter{r: r, undefined: defined}.export(v)
}
