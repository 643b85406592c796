package sls

import (
	"slices"

	"orch/internal/salt/value"
)

// Salt's spacing of orders.
const (
	lastOffset = 1_000_000 // of "last", past the highest order
	nameStep   = 10000.0   // one over the distance between the entries of names
)

// chunks returns the chunks of the states that are not excluded, as they were declared.
func (c *compiler) chunks() []*Chunk {
	excluded := map[string]bool{}
	for _, r := range c.excludes {
		excluded[r.name] = excluded[r.name] || r.module == "id"
	}
	states := slices.DeleteFunc(slices.Clone(c.states), func(s *state) bool { return excluded[s.id] || c.excludedSLS(s.unit) })
	end := unordered(states)
	var chunks []*Chunk
	for _, s := range states {
		for _, d := range s.declarations {
			names := c.names(d)
			if names == nil {
				chunks = append(chunks, c.chunk(d, nil, end))
			}
			for i, overrides := range names {
				chunk := c.chunk(d, overrides, end)
				chunk.order += float64(i+1) / nameStep
				chunks = append(chunks, chunk)
			}
		}
	}
	return chunks
}

// unordered returns the order of a state that has none, which is past all that have.
func unordered(states []*state) int {
	end := 1
	for _, s := range states {
		for _, d := range s.declarations {
			if i := indexOf(d.arguments, "order"); i >= 0 {
				if order, ok := d.arguments[i].value.(int); ok && order >= end {
					end = order + 100
				}
			}
		}
	}
	return end
}

// names returns, for each distinct entry of d's names, the arguments that it overrides.
func (c *compiler) names(d *declaration) [][]argument {
	var names [][]argument
	var seen value.Dict
	for _, a := range d.arguments {
		if a.key != "names" {
			continue
		}
		entries, _ := value.Items(a.value)
		for i, entry := range entries {
			if key := value.Repr(entry); !seen.Has(key) {
				seen.Set(key, nil)
				names = append(names, c.readName(entry, a.at.child(i)))
			}
		}
	}
	return names
}

func (c *compiler) readName(entry any, at location) []argument {
	m, hasOverrides := sole(entry)
	if !hasOverrides {
		switch entry.(type) {
		case nil, *value.Dict, *value.List:
			c.fail(at, "an entry of names must be a name, or a name with a list of arguments, but it is %s", describe(entry))
		}
		return []argument{{key: "name", value: entry, at: at}}
	}
	arguments := []argument{{key: "name", value: m.key, at: at}}
	at = at.child(0)
	for i, item := range c.list("the arguments of "+value.Str(m.key), m.value, at) {
		arguments = c.readArguments(arguments, item, at.child(i))
	}
	for _, a := range arguments {
		if isIndirect(a.key) && a.key != "listen_in" {
			c.fail(a.at, "%s has no effect under an entry of names; give %v a state of its own", a.key, m.key)
		}
	}
	return arguments
}

func (c *compiler) chunk(d *declaration, overrides []argument, end int) *Chunk {
	s := d.state
	chunk := &Chunk{
		ID: s.id, SLS: s.unit.name, Module: d.module, Function: d.function, Position: d.at.position(),
		Args: value.NewDictFor(len(d.arguments) + len(overrides)), state: s, order: float64(end), slots: c.slots,
		arguments: append(make([]argument, 0, 1+len(d.arguments)+len(overrides)), argument{key: "name", value: s.id, at: s.at}),
	}
	for _, a := range d.arguments {
		_, isText := a.value.(string)
		switch {
		case a.key == "state":
			c.warn(a.at, `an argument called "state" is ignored`)
		case a.key == "name" && !isText:
			c.warn(a.at, "name is %s, so the ID is used instead; put it in quotes", describe(a.value))
			chunk.arguments[0].value = s.id
		case a.key != "names":
			chunk.set(a)
		}
	}
	for _, a := range overrides {
		chunk.set(a)
	}
	for _, a := range chunk.arguments {
		if a.key == "order" {
			chunk.order = c.readOrder(a, end)
		} else if !IsKeyword(a.key) {
			chunk.Args.Set(a.key, a.value)
		}
	}
	chunk.Name = value.Str(chunk.Args.At("name"))
	c.checkTemplate(chunk)
	return chunk
}

func (c *Chunk) set(a argument) {
	if i := indexOf(c.arguments, a.key); i >= 0 {
		c.arguments[i] = a
	} else {
		c.arguments = append(c.arguments, a)
	}
}

func (c *compiler) readOrder(a argument, end int) float64 {
	order := float64(end)
	switch v := a.value.(type) {
	case nil:
	case int:
		order = float64(v)
	case float64:
		order = v
	default:
		switch v {
		case "first":
			order = 0
		case "last":
			order += lastOffset
		default:
			c.warn(a.at, "order is not a number, first or last, so this state runs after those that have one")
		}
	}
	if order < 0 {
		order += float64(end + lastOffset)
	}
	return order
}
