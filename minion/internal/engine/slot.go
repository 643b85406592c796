package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// Slots are looked for in an argument, its members, and theirs.
const slotDepth = 2

func (c *call) hasSlot(v any, depth int) bool {
	if text, isText := v.(string); isText || depth >= slotDepth {
		return c.chunk.IsSlot(text)
	}
	dict, _ := v.(*value.Dict)
	for _, member := range dict.All() {
		if c.hasSlot(member, depth+1) {
			return true
		}
	}
	items, _ := value.Items(v)
	return slices.ContainsFunc(items, func(member any) bool { return c.hasSlot(member, depth+1) })
}

// fillSlots returns v with its slots worked out. v itself is not changed.
func (c *call) fillSlots(ctx context.Context, v any, depth int) (filled any, err error) {
	if !c.hasSlot(v, depth) {
		return v, nil
	}
	fill := func(member any) any {
		if err == nil {
			member, err = c.fillSlots(ctx, member, depth+1)
		}
		return member
	}
	switch v := v.(type) {
	case string:
		return callSlot(ctx, c.env, v)
	case *value.Dict:
		dict := value.NewDict()
		for key, member := range v.All() {
			dict.Set(key, fill(member))
		}
		return dict, err
	}
	list := value.NewList()
	for _, member := range oneOrMany(v) {
		list.Append(fill(member))
	}
	return list, err
}

func callSlot(ctx context.Context, env *function.Env, slot string) (any, error) {
	text, isSalt := strings.CutPrefix(slot, sls.SlotPrefix+"salt:")
	name, text, _ := strings.Cut(text, "(")
	words, text, closed := splitArguments(text)
	if !isSalt || !closed {
		return nil, fmt.Errorf("%q is not of the form %ssalt:module.function(arguments)", slot, sls.SlotPrefix)
	}
	positional, keywords, err := saltyaml.ParseArgs(words)
	if err != nil {
		return nil, err
	}
	v, err := function.Lenient(env.Call(ctx, strings.TrimSpace(name), positional, keywords))
	path, suffix, appends := strings.Cut(text, "~")
	if path, descends := strings.CutPrefix(strings.TrimSpace(path), "."); descends {
		v, _ = value.Lookup(v, path, ".")
	}
	if appends {
		v = value.Str(v) + strings.Trim(strings.TrimSpace(suffix), `"'`)
	}
	return v, err
}

// splitArguments cuts text at its commas, up to the parenthesis that closes the call.
func splitArguments(text string) (words []string, rest string, closed bool) {
	var quote rune
	depth, start := 0, 0
	for at, r := range text {
		switch {
		case quote != 0:
			if r == quote {
				quote = 0
			}
		case r == '"' || r == '\'':
			quote = r
		case depth == 0 && (r == ',' || r == ')'):
			if word := strings.TrimSpace(text[start:at]); word != "" {
				words = append(words, word)
			}
			if start = at + 1; r == ')' {
				return words, text[start:], true
			}
		case strings.ContainsRune("([{", r):
			depth++
		case strings.ContainsRune(")]}", r):
			depth--
		}
	}
	return nil, "", false
}
