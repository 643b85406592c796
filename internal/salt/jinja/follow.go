package jinja

import (
	"slices"
	"strings"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/value"
)

// Work says what an operation does with the texts that it is given. By that, the marks
// of secrets and of what nodes have reported are handed on to what it makes.
type Work uint8

const (
	// Rewrites makes new text that may be anything.
	Rewrites Work = iota
	// Picks makes no new text: it looks up, sorts or stores what it is given.
	Picks
	// LaysOut puts texts together as they are.
	LaysOut
	// Serializes is like LaysOut, but quotes and escapes each text.
	Serializes
	// Acts is like Rewrites, but cannot be done a second time.
	Acts
	// edits lays out a block of lines or trims white space, and otherwise rewrites.
	edits
	// loads is LaysOut in reverse, and hands on its own marks.
	loads
)

// What a function gives that [Acts] on a secret is marked from this length on, so that "yes" and "8.0.36" are not.
const shortestOutput = 8

func (l *library) classify() {
	for work, names := range map[Work]string{
		Picks: "default d first last list length count sort dictsort groupby batch slice attr map select reject selectattr rejectattr " +
			"unique items min max traverse sequence flatten skip is_list is_iter " +
			"index append extend insert remove pop clear copy get keys values update setdefault popitem has_key iteritems iterkeys itervalues " +
			"random reverse method_call union intersect difference symmetric_difference " +
			"set_dict_key_value update_dict_key_value append_dict_key_value extend_dict_key_value " +
			"dict odict namespace cycler joiner raise",
		LaysOut:    "indent string safe join format format_map load_text",
		Serializes: "yaml json tojson pprint python dict_to_sls_yaml_params yaml_encode yaml_dquote yaml_squote",
		edits:      "trim strip lstrip rstrip replace regex_replace",
		loads:      "load_yaml load_json",
	} {
		for name := range strings.FieldsSeq(names) {
			for _, t := range []table{l.filters, l.globals, l.str, l.list, l.tuple, l.dict, l.oldDict} {
				if found := t[name]; found != nil {
					found.work = work
				}
			}
		}
	}
	for _, test := range l.tests {
		test.work = Picks
	}
}

// follows reports whether there are marks to hand on.
func (r *renderer) follows() bool {
	return !r.rehearsing && (r.env.Reported.Any() || r.env.Secrets.Any() || r.env.Sealed != nil)
}

// workOn returns what a builtin does with this subject.
func (b *builtin) workOn(positional []any) Work {
	text, isText := "", false
	if len(positional) > 0 {
		text, isText = asText(positional[0])
	}
	switch {
	case b.work == Picks && isText && b.name != "default" && b.name != "d":
		return Rewrites // it picks letters
	case b.work == edits && (len(positional) == 1 || strings.Contains(text, "\n")):
		return LaysOut
	case b.work == edits:
		return Rewrites
	}
	return b.work
}

func asText(v any) (string, bool) {
	if data, isBytes := v.(value.Bytes); isBytes {
		return string(data), true
	}
	text, isText := v.(string)
	return text, isText
}

// deriveCall is [renderer.derive] for a call.
func (r *renderer) deriveCall(work Work, positional []any, keywords *value.Dict, call func([]any, *value.Dict) any) any {
	if !r.follows() || work == Picks {
		return call(positional, keywords)
	}
	var names []any
	inputs := slices.Clone(positional)
	for name, v := range keywords.All() {
		names, inputs = append(names, name), append(inputs, v)
	}
	// The names of keywords may be data too, after **.
	return r.derive(work, append(inputs, value.Tuple(names)), func(inputs []any) any {
		var keywords *value.Dict
		if names != nil {
			keywords = value.NewDict()
		}
		for i, name := range inputs[len(inputs)-1].(value.Tuple) {
			keywords.Set(name, inputs[len(positional)+i])
		}
		return call(slices.Clip(inputs[:len(positional)]), keywords)
	})
}

// derive does some work on inputs, and hands their marks on to the result.
func (r *renderer) derive(work Work, inputs []any, do func(inputs []any) any) any {
	if !r.follows() || work == Picks {
		return do(inputs)
	}
	given, opened := r.texts(value.Tuple(inputs)), false
	if sealed := r.env.Sealed; sealed != nil && work != LaysOut && slices.ContainsFunc(given, sealed.In) {
		inputs, opened = r.mapped(value.Tuple(inputs), r.env.Reported.Following(sealed.Open), false, 0).(value.Tuple), true
		given = append(given, r.texts(value.Tuple(inputs))...)
	}
	result := do(inputs)
	rehearse := func(change func(string) string, renames bool) any {
		return r.rehearse(func() any { return do(r.mapped(value.Tuple(inputs), change, renames, 0).(value.Tuple)) })
	}
	if slices.ContainsFunc(given, func(text string) bool { return r.env.Reported.Has(text) }) {
		result = r.markReported(work, given, result, func() any { return rehearse(r.shadow, true) })
	}
	if secrets := r.env.Secrets; slices.ContainsFunc(given, secrets.Holds) {
		made := r.texts(result)
		if work == Acts {
			r.markOutput(given, result)
		} else if secrets.Follow(given, made, func() []string { return r.texts(rehearse(secrets.Hide, false)) }) {
			r.crumbles++
		}
	}
	if opened && work == Rewrites {
		return r.mapped(result, r.env.Reported.Following(r.env.Sealed.Seal), false, 0)
	}
	return result
}

func (r *renderer) shadow(text string) string {
	shadow, _ := r.env.Reported.Shadow(text)
	return shadow
}

// markReported marks the new texts in what was made of a node's data.
func (r *renderer) markReported(work Work, given []string, result any, rehearse func() any) any {
	old := make(map[value.TextID]bool, len(given))
	for _, text := range given {
		old[value.IDOf(text)] = true
	}
	isNew := func(text string) bool { return !old[value.IDOf(text)] && !r.env.Reported.Has(text) }
	if text, isText := result.(string); isText && isNew(text) {
		result = strings.Clone(text) // it may be a constant, or part of the author's text
	}
	made := r.texts(result)
	var shadows []string
	if work != Acts && slices.ContainsFunc(made, isNew) {
		shadows = r.texts(rehearse())
	}
	for i, text := range made {
		switch {
		case !isNew(text):
		case len(shadows) != len(made):
			r.env.Reported.Add(text)
		default:
			r.markByShadow(work, text, shadows[i])
		}
	}
	return result
}

// markByShadow marks the parts of text for which its rehearsal gave stand-ins, or all of it if the two cannot be compared.
func (r *renderer) markByShadow(work Work, text, shadow string) {
	if text == shadow {
		return
	}
	if !strings.Contains(text, "#") {
		shadow = strings.ReplaceAll(shadow, reported.Commented, standin.Word)
	}
	isWhole := shadow == standin.Word || !standin.In(shadow)
	if isWhole || work == Rewrites && !standin.Alike(text, shadow) {
		r.env.Reported.Add(text)
	} else {
		r.env.Reported.AddMixed(text, shadow)
	}
}

// markOutput marks what a command, or the like, has answered to a secret.
func (r *renderer) markOutput(given []string, result any) {
	outputs := []any{result}
	if dict, isDict := result.(*value.Dict); isDict {
		outputs = []any{dict.At("stdout"), dict.At("body")}
	}
	for _, output := range outputs {
		if text, _ := asText(output); len(text) >= shortestOutput && !slices.Contains(given, text) && !r.env.Secrets.Holds(text) {
			r.env.Secrets.Add(text)
		}
	}
}

// markCrumbs marks a text that was put together while a secret was cut into pieces too short to mark.
func (r *renderer) markCrumbs(text string) {
	if !strings.Contains(strings.TrimSpace(text), "\n") {
		r.env.Secrets.AddMade(text)
	}
}

// rehearse returns what do gives, or nil if it fails. The template is not charged for it.
func (r *renderer) rehearse(do func() any) any {
	here, depth, steps := r.place, len(r.callers), r.steps
	r.rehearsing = true
	defer func() {
		r.rehearsing, r.place, r.callers = false, here, r.callers[:depth]
		r.steps, r.nextCheck = steps, min(r.nextCheck, steps+stepsBetweenChecks)
		if raised := recover(); raised != nil {
			if _, isFailure := raised.(failure); !isFailure {
				panic(raised)
			}
		}
	}()
	return do()
}

// texts returns the strings in v, with its keys.
func (r *renderer) texts(v any) []string { return r.appendTexts(nil, v, 0) }

func (r *renderer) appendTexts(texts []string, v any, depth int) []string {
	checkDepth(depth)
	switch v := v.(type) {
	case string:
		return append(texts, v)
	case value.Bytes:
		return append(texts, string(v))
	case *module:
		return append(texts, v.String())
	case *namespace:
		return r.appendTexts(texts, v.names, depth+1)
	case *value.Dict:
		r.spend(v.Len())
		for key, item := range v.All() {
			texts = r.appendTexts(r.appendTexts(texts, key, depth+1), item, depth+1)
		}
	}
	items, _ := sequence(v)
	r.spend(len(items) / 2)
	for _, item := range items {
		texts = r.appendTexts(texts, item, depth+1)
	}
	return texts
}

// mapped returns a copy of v with change applied to each text. With renames, the keys
// of a dict that a node has named get stand-ins that sort as they do.
func (r *renderer) mapped(v any, change func(string) string, renames bool, depth int) any {
	checkDepth(depth)
	each := func(items []any) []any {
		r.spend(1 + len(items)/itemsCopiedPerStep)
		changed := make([]any, len(items))
		for i, item := range items {
			changed[i] = r.mapped(item, change, renames, depth+1)
		}
		return changed
	}
	switch v := v.(type) {
	case string:
		return change(v)
	case value.Bytes:
		return value.Bytes(change(string(v)))
	case *module:
		if text := change(v.String()); text != v.String() {
			return text
		}
	case *namespace:
		return &namespace{r.mapped(v.names, change, renames, depth+1).(*value.Dict)}
	case *view:
		return &view{v.kind, each(v.items), v.label}
	case value.Tuple:
		return value.Tuple(each(v))
	case *value.List:
		return value.NewList(each(v.Items)...)
	case *value.Dict:
		if v == nil {
			return v
		}
		keys, dict := v.Keys(), value.NewDict()
		if v.IsOrdered() {
			dict = value.NewOrderedDict()
		}
		changed := each(keys)
		if renames && slices.ContainsFunc(keys, r.env.Reported.Has) {
			changed = numbered(keys)
		}
		for i, key := range keys {
			dict.Set(changed[i], r.mapped(v.At(key), change, renames, depth+1))
		}
		return dict
	}
	return v
}

func numbered(keys []any) []any {
	var sorted []string
	for _, key := range keys {
		if text, isText := key.(string); isText {
			sorted = append(sorted, text)
		}
	}
	slices.Sort(sorted)
	renamed := slices.Clone(keys)
	for i, key := range keys {
		if text, isText := key.(string); isText {
			rank, _ := slices.BinarySearch(sorted, text)
			renamed[i] = standin.Numbered(rank)
		}
	}
	return renamed
}
