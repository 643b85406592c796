package jinja

import (
	"math/rand/v2"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

// getter returns a function that follows an attribute argument such as "a.0.b". With none, it returns the item.
func (r *renderer) getter(attribute, fallback any) func(any) any {
	var steps []any
	if dotted, ok := attribute.(string); ok {
		r.spend(len(dotted))
		for step := range strings.SplitSeq(dotted, ".") {
			steps = append(steps, indexOrName(step))
		}
	} else if attribute != nil {
		steps = []any{attribute}
	}
	return func(item any) any {
		for _, step := range steps {
			r.spend(1)
			if item = r.item(item, step); fallback != nil && isUndefined(item) {
				item = fallback
			}
		}
		return item
	}
}

// folded makes key ignore case, unless caseSensitive.
func (r *renderer) folded(key func(any) any, caseSensitive bool) func(any) any {
	return func(item any) any {
		item = key(item)
		if text, ok := item.(string); ok && !caseSensitive {
			r.spend(1 + len(text)/bytesScannedPerStep)
			return strings.ToLower(text)
		}
		return item
	}
}

// pick returns the item of the subject at the index that choose gives for their count.
func (c *call) pick(choose func(count int) int) any {
	items, ok := sequence(c.args[0])
	if !ok {
		items = c.each(0)
	}
	if len(items) == 0 {
		return c.undefinedBecause("there is no %s item, as the sequence is empty", c.builtin.name)
	}
	return items[choose(len(items))]
}

func listFilters(t table) {
	t.define("length|count(value)", func(c *call) any { return c.length(c.args[0]) })
	t.define("list(value)", func(c *call) any { return value.NewList(slices.Clone(c.each(0))...) })
	t.define("first(seq)", func(c *call) any { return c.pick(func(int) int { return 0 }) })
	t.define("last(seq)", func(c *call) any { return c.pick(func(count int) int { return count - 1 }) })
	t.define("random(seq)", func(c *call) any {
		c.fleeting()
		return c.pick(rand.IntN)
	})
	t.define("join(value, d='', attribute=None)", func(c *call) any {
		if !c.given(2) {
			return c.joinItems(c.each(0), c.printed(1), c.text)
		}
		// In two steps, as a rehearsal could not find an attribute that a node has named.
		items, get := slices.Clone(c.each(0)), c.getter(c.args[2], nil)
		for i, item := range items {
			items[i] = get(item)
		}
		return c.builtin.invoke(c.renderer, []any{value.Tuple(items), c.args[1]}, nil)
	})
	t.define("reverse(value)", func(c *call) any {
		if _, isText := c.args[0].(string); isText {
			return reversedText(c.str(0))
		}
		if v, ok := c.args[0].(*view); ok && v.kind == viewGenerator {
			return value.NewList(reversed(c.each(0))...)
		}
		return generator(reversed(c.each(0)))
	})
	t.define("items(value)", func(c *call) any {
		if isUndefined(c.args[0]) {
			return generator(nil)
		}
		return generator(c.dictItems(c.dict(0)))
	})
	t.define("sum(iterable, attribute=None, start=0)", func(c *call) any { return c.sum(c.each(0), c.getter(c.args[1], nil), c.args[2]) })
	t.define("min(value, case_sensitive=True, attribute=None)", func(c *call) any { return c.extreme(-1) })
	t.define("max(value, case_sensitive=True, attribute=None)", func(c *call) any { return c.extreme(1) })
	t.define("sort(value, reverse=False, case_sensitive=False, attribute=None)", sortItems)
	t.define("dictsort(value, case_sensitive=False, by='key', reverse=False)", func(c *call) any {
		by := slices.Index([]string{"key", "value"}, c.str(2))
		if by < 0 {
			fail("dictsort sorts by 'key' or by 'value'")
		}
		return value.NewList(c.sorted(c.dictItems(c.dict(0)), c.folded(c.getter(by, nil), c.flag(1)), c.flag(3))...)
	})
	t.define("groupby(value, attribute, default=None, case_sensitive=False)", groupBy)
	t.define("batch(value, linecount, fill_with=None)", batch)
	t.define("slice(value, slices, fill_with=None)", columns)
}

func (r *renderer) sum(items []any, get func(any) any, total any) any {
	for _, item := range items {
		total = r.operate("+", total, get(item))
	}
	return total
}

// extreme is Python's min or max, which Salt puts in the place of Jinja's.
func (c *call) extreme(direction int) any {
	items, key := c.each(0), c.folded(c.getter(c.args[2], nil), c.flag(1))
	if len(items) == 0 {
		fail("%s needs at least one item", c.builtin.name)
	}
	best := items[0]
	for _, item := range items[1:] {
		if c.compare(key(item), key(best))*direction > 0 {
			best = item
		}
	}
	return best
}

func sortItems(c *call) any {
	attributes := []any{c.args[3]}
	if names, ok := c.args[3].(string); ok {
		attributes = value.ListOf(strings.Split(names, ",")).Items
	}
	getters := make([]func(any) any, len(attributes))
	for i, attribute := range attributes {
		getters[i] = c.folded(c.getter(attribute, nil), c.flag(2))
	}
	key := func(item any) any {
		first := getters[0](item)
		if _, isText := first.(string); len(getters) == 1 && (isText || isNumber(first)) {
			return first
		}
		keys := value.Tuple{first} // in a tuple, equal keys need no order
		for _, get := range getters[1:] {
			keys = append(keys, get(item))
		}
		return keys
	}
	return value.NewList(c.sorted(c.each(0), key, c.flag(1))...)
}

func groupBy(c *call) any {
	get := c.getter(c.args[1], c.args[2])
	key := c.folded(get, c.flag(3))
	groups := value.NewList()
	var members *value.List
	for _, item := range c.sorted(c.each(0), key, false) {
		if members == nil || !c.equal(key(item), key(members.Items[0])) {
			members = value.NewList()
			groups.Append(&view{kind: viewGroup, items: []any{get(item), members}})
		}
		members.Append(item)
	}
	return groups
}

func (c *call) positive(i int) int {
	if c.int(i) < 1 {
		fail("%s needs 1 or more as its %s", c.builtin.name, c.builtin.parameters[i].name)
	}
	return c.int(i)
}

func batch(c *call) any {
	var rows []any
	size := c.positive(1)
	for row := range slices.Chunk(slices.Clone(c.each(0)), size) {
		if c.spend(2); c.given(2) {
			c.reserveItems(1, size)
			row = append(row, slices.Repeat(c.args[2:], size-len(row))...)
		}
		rows = append(rows, value.NewList(row...))
	}
	return generator(rows)
}

func columns(c *call) any {
	items, count := c.each(0), c.positive(1)
	c.reserveItems(1, count)
	short, longOnes := len(items)/count, len(items)%count
	made := make([]any, count)
	for i := range made {
		c.spend(2)
		column := value.NewList(slices.Clone(items[i*short+min(i, longOnes) : (i+1)*short+min(i+1, longOnes)])...)
		if i >= longOnes && c.given(2) {
			column.Append(c.args[2])
		}
		made[i] = column
	}
	return generator(made)
}

func selectFilters(t table) {
	t.define("attr(obj, name)", func(c *call) any {
		if found, ok := c.ownAttribute(c.args[0], c.str(1)); ok {
			return found
		}
		return c.undefinedBecause("%s has no attribute %q", describe(c.args[0]), c.str(1))
	})
	t.define("map(value, *args, **kwargs)", mapItems)
	for name, wanted := range map[string]bool{"select": true, "reject": false} {
		t.define(name+"(value, *args, **kwargs)", func(c *call) any { return c.keep(itself, wanted) })
		t.define(name+"attr(value, attribute, *args, **kwargs)", func(c *call) any { return c.keep(c.getter(c.args[1], nil), wanted) })
	}
}

// applied returns the filter or test that *args names, with the arguments that follow it.
func (c *call) applied(isTest bool) func(any) any {
	return func(item any) any {
		if len(c.rest) == 0 {
			fail("%s needs the name of a filter, or attribute=", c.builtin.name)
		}
		named := must(c.library.filter(as[string](c.rest[0], "the name of a filter or test"), isTest))
		c.enter(c.file)
		result := named.invoke(c.renderer, append([]any{item}, c.rest[1:]...), c.keywords)
		c.leave()
		return result
	}
}

// eachIfAny is the subject's items. Jinja lets any false value, such as None, pass for an empty list here.
func (c *call) eachIfAny() []any {
	if !c.flag(0) {
		return nil
	}
	return slices.Clone(c.each(0))
}

func mapItems(c *call) any {
	convert := c.applied(false)
	if len(c.rest) == 0 && c.keywords.Has("attribute") {
		attribute, _ := c.keywords.Delete("attribute")
		fallback, _ := c.keywords.Delete("default")
		if convert = c.getter(attribute, fallback); c.keywords.Len() > 0 {
			fail("map takes only default= beside attribute=, but got %s=", c.keywords.Keys()[0])
		}
	}
	items := c.eachIfAny()
	for i, item := range items {
		items[i] = convert(item)
	}
	return generator(items)
}

func (c *call) keep(get func(any) any, wanted bool) any {
	test := itself
	if len(c.rest) > 0 {
		test = c.applied(true)
	}
	return generator(slices.DeleteFunc(c.eachIfAny(), func(item any) bool { return truth(test(get(item))) != wanted }))
}

// givesSet reports whether Salt's set filters answer v with a set, as they do for what Python can hash.
func givesSet(v any) bool {
	switch v := v.(type) {
	case string, value.Tuple:
		return true
	case *view:
		return !v.isSetLike()
	}
	return false
}

func setFilters(t table) {
	collect := func(items []any, asSet bool) any {
		if asSet {
			return newSet(items)
		}
		return value.NewList(items...)
	}
	t.define("unique(values, case_sensitive=True, attribute=None)", func(c *call) any {
		seen, key := itemSet{r: c.renderer}, c.folded(c.getter(c.args[2], nil), c.flag(1))
		return collect(slices.DeleteFunc(slices.Clone(c.each(0)), func(item any) bool { return !seen.add(key(item)) }), givesSet(c.args[0]))
	})
	for names, combine := range setOperations() {
		t.define(strings.TrimPrefix(names, "intersection|")+"(lst1, lst2)", func(c *call) any {
			return collect(combine(c.renderer, c.each(0), c.each(1)), givesSet(c.args[0]) && givesSet(c.args[1]))
		})
	}
}
