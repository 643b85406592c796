package jinja

import (
	"slices"

	"orch/internal/salt/value"
)

func (c *call) list() *value.List { return c.args[0].(*value.List) }

// changing wraps a method that changes its subject and returns None.
func changing(change func(c *call)) func(c *call) any {
	return func(c *call) any {
		change(c)
		return nil
	}
}

func tupleMethods(t table) {
	t.define("count(self, value)", func(c *call) any {
		return len(slices.DeleteFunc(slices.Clone(c.each(0)), func(item any) bool { return !c.equal(item, c.args[1]) }))
	})
	t.define("index(self, value, start=None, stop=None)", func(c *call) any {
		items, _ := sequence(c.args[0])
		start, stop, _ := sliceIndexes(len(items), [3]any{c.args[2], c.args[3]})
		return start + c.position(items[start:max(start, stop)])
	})
}

func (c *call) position(items []any) int {
	at := c.indexOf(items, c.args[1])
	if at < 0 {
		fail("%s did not find the value in the list", c.builtin.name)
	}
	return at
}

// splice replaces list.Items[from:to]. Except at the end it makes a new slice, as a filter may be reading the old one.
func (r *renderer) splice(list *value.List, from, to int, items ...any) {
	checkItems(len(list.Items) + len(items))
	if from == len(list.Items) {
		list.Append(items...)
		return
	}
	if to == len(list.Items) && len(items) == 0 {
		list.Items = list.Items[:from]
		return
	}
	r.reserveItems(1, len(list.Items))
	list.Items = slices.Concat(list.Items[:from], items, list.Items[to:])
}

func (r *renderer) extend(list *value.List, items ...any) {
	r.splice(list, len(list.Items), len(list.Items), items...)
}

func listMethods(t table) {
	t.define("append(self, value)", changing(func(c *call) { c.extend(c.list(), c.args[1]) }))
	t.define("extend(self, iterable)", changing(func(c *call) { c.extend(c.list(), c.each(1)...) }))
	t.define("insert(self, index, value)", changing(func(c *call) {
		at, _, _ := sliceIndexes(len(c.list().Items), [3]any{c.int(1)})
		c.splice(c.list(), at, at, c.args[2])
	}))
	t.define("remove(self, value)", changing(func(c *call) {
		at := c.position(c.list().Items)
		c.splice(c.list(), at, at+1)
	}))
	t.define("pop(self, index=-1)", func(c *call) any {
		items := c.list().Items
		item, found := nth(items, c.int(1))
		if !found {
			fail("cannot pop item %d from a list of %d", c.int(1), len(items))
		}
		at := (c.int(1) + len(items)) % len(items)
		c.splice(c.list(), at, at+1)
		return item
	})
	t.define("clear(self)", changing(func(c *call) { c.list().Items = nil }))
	t.define("copy(self)", func(c *call) any { return value.NewList(slices.Clone(c.each(0))...) })
	t.define("reverse(self)", changing(func(c *call) { c.list().Items = reversed(c.each(0)) }))
	t.define("sort(self, key=None, reverse=False)", changing(func(c *call) {
		key := itself
		if c.given(1) {
			key = func(item any) any { return c.call(c.args[1], []any{item}, nil) }
		}
		c.list().Items = c.sorted(c.each(0), key, c.flag(2))
	}))
}

func reversed(items []any) []any {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func (r *renderer) dictValues(dict *value.Dict) []any {
	r.spend(dict.Len())
	values := make([]any, 0, dict.Len())
	for _, item := range dict.All() {
		values = append(values, item)
	}
	return values
}

func (r *renderer) dictItems(dict *value.Dict) []any {
	r.spend(2 * dict.Len())
	pairs := make([]any, 0, dict.Len())
	for key, item := range dict.All() {
		pairs = append(pairs, value.Tuple{key, item})
	}
	return pairs
}

// update is dict.update(from), where from is a dict or holds pairs.
func (r *renderer) update(dict *value.Dict, from any) {
	if other, ok := from.(*value.Dict); ok {
		r.spend(4 * other.Len())
		dict.Update(other)
		return
	}
	for _, pair := range r.items(from) {
		members := r.items(pair)
		if len(members) != 2 {
			fail("a dict is made from pairs, but got %s of %d items", describe(pair), len(members))
		}
		r.spend(4)
		dict.Set(r.key(members[0]), members[1])
	}
}

// updated is dict.update(*args, **kwargs).
func (c *call) updated(dict *value.Dict) *value.Dict {
	if len(c.rest) > 1 {
		fail("%s takes at most one plain argument, but got %d", c.builtin.name, len(c.rest))
	}
	for _, from := range c.rest {
		c.update(dict, from)
	}
	c.update(dict, c.keywords)
	return dict
}

func dictMethods(t table) {
	t.define("get(self, key, default=None)", func(c *call) any {
		if found, ok := c.dict(0).Get(c.key(c.args[1])); ok {
			return found
		}
		return c.args[2]
	})
	t.define("keys(self)", func(c *call) any { return &view{kind: viewKeys, items: c.each(0)} })
	t.define("values(self)", func(c *call) any { return &view{kind: viewValues, items: c.dictValues(c.dict(0))} })
	t.define("items(self)", func(c *call) any { return &view{kind: viewItems, items: c.dictItems(c.dict(0))} })
	t.define("update(self, *args, **kwargs)", changing(func(c *call) { c.updated(c.dict(0)) }))
	t.define("setdefault(self, key, default=None)", func(c *call) any {
		if !c.dict(0).Has(c.key(c.args[1])) {
			c.dict(0).Set(c.args[1], c.args[2])
		}
		return c.dict(0).At(c.args[1])
	})
	t.define("pop(self, key, *args)", func(c *call) any {
		c.spend(c.dict(0).Len() / 2)
		gone, found := c.dict(0).Delete(c.key(c.args[1]))
		if found {
			return gone
		} else if len(c.rest) == 0 {
			c.missing(c.args[0], c.args[1]).raise()
		}
		return c.rest[0]
	})
	t.define("popitem(self)", func(c *call) any {
		key, found := nth(c.each(0), -1)
		if !found {
			fail("cannot pop an item from an empty dict")
		}
		gone, _ := c.dict(0).Delete(key)
		return value.Tuple{key, gone}
	})
	t.define("clear(self)", changing(func(c *call) { *c.dict(0) = value.Dict{} }))
	t.define("copy(self)", func(c *call) any {
		clone := value.NewDict()
		c.update(clone, c.args[0])
		return clone
	})
	t.define("fromkeys(self, iterable, value=None)", fromKeys)
}

func fromKeys(c *call) any {
	dict := value.NewDict()
	for _, key := range c.each(1) {
		c.spend(4)
		dict.Set(c.key(key), c.args[2])
	}
	return dict
}

func oldDictMethods(t table) {
	current := newTable(dictMethods)
	for _, name := range []string{"keys", "values", "items"} {
		t["iter"+name], t["view"+name] = current[name], current[name]
	}
	t.define("has_key(self, key)", func(c *call) any { return c.contains(c.args[0], c.args[1]) })
}

// setOperations are named as both Python's set methods and Salt's filters are. Each returns distinct items.
func setOperations() map[string]func(r *renderer, a, b []any) []any {
	return map[string]func(r *renderer, a, b []any) []any{
		"union":                  func(r *renderer, a, b []any) []any { return r.without(slices.Concat(a, b), nil) },
		"intersection|intersect": func(r *renderer, a, b []any) []any { return r.without(a, r.without(a, b)) },
		"difference":             (*renderer).without,
		"symmetric_difference":   func(r *renderer, a, b []any) []any { return append(r.without(a, b), r.without(b, a)...) },
	}
}

func setMethods(t table) {
	for names, combine := range setOperations() {
		t.define(names+"(self, other)", func(c *call) any { return newSet(combine(c.renderer, c.each(0), c.each(1))) })
	}
	t.define("issubset(self, other)", func(c *call) any { return len(c.without(c.each(0), c.each(1))) == 0 })
	t.define("issuperset(self, other)", func(c *call) any { return len(c.without(c.each(1), c.each(0))) == 0 })
}
