package trigger

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
)

// A stand-in is a number between two characters of private use, which mean nothing to YAML or to a target.
const (
	standInStart = "\ue000"
	standInEnd   = "\ue001"
)

// printed is a value that a reaction's template wrote with {{ }}. It may come from the event, so
// it is put in its place only once the YAML has been read and the shape of each action is settled.
type printed struct {
	value any
	text  string
}

// prints is a jinja.Holder.
type prints struct {
	prefix string // random, so that no event holds a stand-in
	held   []*printed
}

func newPrints() *prints {
	var digits [8]byte
	_, _ = rand.Read(digits[:]) // it never fails
	return &prints{prefix: fmt.Sprintf("%s%x-", standInStart, digits)}
}

func (p *prints) Hold(v any, text string) string {
	p.held = append(p.held, &printed{p.Release(v), p.text(text)})
	return p.prefix + strconv.Itoa(len(p.held)-1) + standInEnd
}

func (p *prints) Release(v any) any { return secret.MapText(v, p.text) }

// text returns a text with its stand-ins replaced.
func (p *prints) text(text string) string {
	return p.replace(text, func(held *printed) string { return held.text })
}

func (p *prints) replace(text string, with func(*printed) string) string {
	parts := strings.Split(text, p.prefix)
	for i, part := range parts[1:] {
		number, rest, _ := strings.Cut(part, standInEnd)
		if at, err := strconv.ParseUint(number, 10, 31); err == nil && int(at) < len(p.held) {
			parts[i+1] = with(p.held[at]) + rest
		}
	}
	return strings.Join(parts, "")
}

// has reports whether anything in v was printed.
func (p *prints) has(v any) (found bool) {
	walk(v, func(leaf any) any {
		text, _ := leaf.(string)
		_, isPrinted := leaf.(*printed)
		found = found || isPrinted || strings.Contains(text, p.prefix)
		return leaf
	})
	return found
}

// whole returns the *printed that v is a stand-in for, or else v.
func (p *prints) whole(v any) any {
	var last *printed
	if text, _ := v.(string); strings.Count(text, p.prefix) == 1 && p.replace(text, func(held *printed) string { last = held; return "" }) == "" {
		return last
	}
	return v
}

// mark replaces each stand-in that is a scalar by itself, with no quotes, by its *printed, since that keeps its type.
func (p *prints) mark(v any, at saltyaml.Place) any {
	switch v := v.(type) {
	case *value.List:
		for i, item := range v.Items {
			v.Items[i] = p.mark(item, at.Child(i))
		}
	case *value.Dict:
		for i, key := range v.Keys() {
			v.Set(key, p.mark(v.At(key), at.Child(i)))
		}
	default:
		if at.Plain() {
			return p.whole(v)
		}
	}
	return v
}

// reveal returns a copy of a marked value, with all that was printed in its place.
func (p *prints) reveal(v any) any {
	return walk(v, func(leaf any) any {
		switch leaf := leaf.(type) {
		case *printed:
			return leaf.value
		case string:
			return p.text(leaf)
		}
		return leaf
	})
}

// revealedTexts returns the texts that reveal gives for what was printed into marked values.
func (p *prints) revealedTexts(marked ...any) []string {
	var texts reported.Texts
	all := value.NewList(marked...)
	walk(all, func(leaf any) any {
		if p.has(leaf) {
			texts.Add(value.Texts(p.reveal(leaf))...)
		}
		return leaf
	})
	return texts.Within(p.reveal(all))
}

// walk returns a copy of v with change applied to each key and scalar.
func walk(v any, change func(any) any) any {
	switch v := v.(type) {
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items {
			list.Append(walk(item, change))
		}
		return list
	case *value.Dict:
		dict := value.NewDict()
		for key, item := range v.All() {
			dict.Set(change(key), walk(item, change))
		}
		return dict
	}
	return change(v)
}

// target returns the expression for a marked tgt. What was printed into it counts only as a
// name: by itself as the ID of a node, and otherwise as letters of the term that holds it.
func (p *prints) target(tgt any, kind string) (string, error) {
	if !p.has(tgt) {
		return target.FromSalt(tgt, kind)
	}
	revealed := p.reveal(tgt)
	ids, isList := value.Items(revealed)
	text, isText := tgt.(string)
	switch {
	case isList:
	case kind == "list":
		ids = value.ListOf(strings.Split(value.Str(revealed), ",")).Items
	case !isText && (kind == "" || kind == "glob" || kind == "compound"):
		ids = []any{revealed}
	case !isText:
		return "", errPrintedTarget(value.Str(revealed))
	default:
		return p.terms(text, kind)
	}
	for _, id := range ids {
		if id == nil || target.ValidateRole(value.Str(id)) != nil {
			return "", errPrintedTarget(value.Str(id))
		}
	}
	return target.FromSalt(value.NewList(ids...), "list")
}

func (p *prints) terms(text, kind string) (_ string, err error) {
	names := func(term string) string {
		return p.replace(term, func(held *printed) string {
			if target.ValidateRole(held.text) != nil || strings.ContainsAny(held.text, ":|") {
				err = errPrintedTarget(held.text)
			}
			return held.text
		})
	}
	switch kind {
	case "grain", "pillar":
		text = names(text)
	case "", "glob", "compound":
		kind, text = "compound", regexp.MustCompile(`(?:[^\s()"]|"[^"]*")+`).ReplaceAllStringFunc(text, func(term string) string {
			switch own := p.replace(term, func(*printed) string { return "x" }); {
			case own == term:
			case !strings.ContainsAny(own, "@*?["):
				return "L@" + names(term)
			case strings.Contains(own, "@") && !strings.ContainsAny(own[:1], "LGI"):
				err = errPrintedTarget(p.text(term))
			}
			return names(term)
		})
	default:
		err = errPrintedTarget(p.text(text))
	}
	if err != nil {
		return "", err
	}
	return target.FromSalt(text, kind)
}

func errPrintedTarget(text string) error {
	return fmt.Errorf("%.80q was printed with {{ }}, so in a target it can only be a node's ID, or a name inside a glob or a G@ or I@ term; write the rest outright", text)
}
