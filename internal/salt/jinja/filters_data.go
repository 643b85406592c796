package jinja

import (
	"math/rand/v2"
	"slices"
	"strings"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func dataFilters(t table) {
	t.define("traverse(data, key, default=None, delimiter=':')", traverse)
	t.define("sequence(data)", func(c *call) any {
		if v, isView := c.args[0].(*view); isView && v.kind == viewSet || !isView && isCollection(c.args[0]) {
			return c.args[0]
		}
		return value.NewList(c.args[0])
	})
	t.define("to_bool(val)", toBool)
	t.define("is_list(value)", isA[*value.List])
	t.define("is_iter(thing)", func(c *call) any { return isA[string](c) == false && isIterable(c.args[0]) })
	t.define("avg(lst)", func(c *call) any {
		if number, ok := c.toFloat(0); ok {
			return number
		}
		return c.operate("/", c.sum(c.each(0), itself, 0), len(c.each(0)))
	})
	t.define("exactly_n_true|exactly_one_true(iterable, amount=1)", func(c *call) any {
		return len(slices.DeleteFunc(slices.Clone(c.each(0)), func(item any) bool { return !truth(item) })) == c.int(1)
	})
	t.define("substring_in_list(string_to_search_for, list_to_search)", func(c *call) any {
		return slices.ContainsFunc(c.each(1), func(item any) bool { return c.contains(item, c.args[0]) })
	})
	t.define("sorted_ignorecase(to_sort)", func(c *call) any { return value.NewList(c.sorted(c.each(0), c.folded(itself, false), false)...) })
	t.define("flatten(data, levels=None, preserve_nulls=False)", func(c *call) any {
		flat := value.NewList()
		c.flatten(flat, c.args[0], 0)
		return flat
	})
	t.define("method_call(obj, f_name, *args, **kwargs)", func(c *call) any {
		if found, ok := c.ownAttribute(c.args[0], c.str(1)); ok {
			return c.call(found, c.rest, c.keywords)
		}
		return nil
	})
	t.define("random_shuffle(value, seed=None)", func(c *call) any { return c.sample(len(c.each(0)), c.args[1]) })
	t.define("random_sample(value, size, seed=None)", func(c *call) any { return c.sample(c.int(1), c.args[2]) })
	t.define("compare_lists(old, new)", compareLists)
	t.define("compare_dicts(old, new)", compareDicts)
	t.define("to_entries(data)", toEntries)
	t.define("from_entries(entries)", fromEntries)
	t.define("json_encode_list|json_decode_list|json_encode_dict|json_decode_dict(data)", func(c *call) any {
		c.spend(c.weigh(c.args[0], 0))
		return encodeAll(c.args[0])
	})
	t.define("mysql_to_dict(data, key)", tableToDict)
	dictKeyFilters(t)
}

func isCollection(v any) bool {
	_, isDict := v.(*value.Dict)
	_, isSequence := sequence(v)
	return isDict || isSequence
}

func toBool(c *call) any {
	switch v := c.args[0].(type) {
	case string:
		return slices.Contains([]string{"yes", "1", "true"}, strings.ToLower(c.str(0)))
	case bool, *value.List, *value.Dict:
		return truth(v)
	case int, bigInt:
		return compareNumbers(v, 0) > 0
	}
	return false
}

func traverse(c *call) any {
	steps, isList := sequence(c.args[1])
	if _, isText := c.args[1].(string); isText {
		steps = value.ListOf(strings.Split(c.str(1), c.str(3))).Items
	} else if !isList {
		steps = []any{c.int(1)}
	}
	current := c.args[0]
	for _, step := range steps {
		var found bool
		if current, found = c.descend(defined(current), c.key(step)); !found {
			return c.args[2]
		}
	}
	return current
}

// descend takes one step of traverse. A dict's key may be written as YAML, and a list is searched for a dict that has the key.
func (r *renderer) descend(from, step any) (any, bool) {
	r.spend(4)
	text, isText := step.(string)
	if dict, ok := from.(*value.Dict); ok {
		if isText && !dict.Has(step) {
			r.spend(stepsPerLoad + stepsPerYAMLByte*len(text))
			step = saltyaml.ParseArg(text)
		}
		return dict.Get(step)
	}
	items, _ := value.Items(from)
	if number, isNumber := parseInt(text, 10); isNumber {
		step = number
	}
	r.reserveItems(1, len(items))
	for _, item := range items {
		if dict, ok := item.(*value.Dict); ok && dict.Has(step) {
			return dict.Get(step)
		}
	}
	index, isIndex := step.(int)
	item, found := nth(items, index)
	return item, found && isIndex
}

func (c *call) flatten(into *value.List, from any, depth int) {
	checkDepth(depth)
	for _, item := range c.items(from) {
		switch {
		case !c.flag(2) && (defined(item) == nil || item == "None" || item == "null"):
		case isCollection(item) && (!c.given(1) || depth < c.int(1)):
			c.flatten(into, item, depth+1)
		default:
			c.extend(into, item)
		}
	}
}

// sample picks size of the subject's items. One seed always gives one order, though not Python's.
func (c *call) sample(size int, seed any) any {
	items := slices.Clone(c.each(0))
	if size < 0 || size > len(items) {
		fail("cannot pick %d of %d items", size, len(items))
	}
	shuffle := rand.Shuffle
	if seed != nil {
		shuffle = rand.New(rand.NewChaCha8(seedOf(c.text(seed)))).Shuffle
	} else {
		c.fleeting()
	}
	shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return value.NewList(items[:size]...)
}

func compareLists(c *call) any {
	changes := value.NewDict()
	for i, side := range []string{"new", "old"} {
		only := slices.DeleteFunc(slices.Clone(c.each(1-i)), func(item any) bool { return c.contains(c.args[i], item) })
		if len(only) > 0 {
			changes.Set(side, value.NewList(only...))
		}
	}
	return changes
}

func compareDicts(c *call) any {
	before, after, changes := c.dict(0), c.dict(1), value.NewDict()
	for _, key := range c.without(slices.Concat(c.each(0), c.each(1)), nil) {
		switch {
		case !before.Has(key):
			changes.Set(key, value.NewDict("old", "", "new", after.At(key)))
		case !after.Has(key):
			changes.Set(key, value.NewDict("new", "", "old", before.At(key)))
		case !c.equal(before.At(key), after.At(key)):
			changes.Set(key, value.NewDict("old", before.At(key), "new", after.At(key)))
		}
	}
	return changes
}

func toEntries(c *call) any {
	entries := value.NewList()
	dict, isDict := c.args[0].(*value.Dict)
	for i, item := range c.each(0) {
		if c.spend(stepsPerCall); isDict {
			entries.Append(value.NewDict("key", item, "value", dict.At(item)))
		} else {
			entries.Append(value.NewDict("key", i, "value", item))
		}
	}
	return entries
}

func fromEntries(c *call) any {
	dict := value.NewDict()
	for _, item := range c.each(0) {
		entry := value.NewDict()
		for name, v := range as[*value.Dict](item, "each entry").All() {
			c.spend(stepsPerCall)
			entry.Set(c.folded(itself, false)(name), v)
		}
		for _, name := range []string{"key", "name"} {
			if key := entry.At(name); truth(key) {
				dict.Set(c.key(key), entry.At("value"))
				break
			}
		}
	}
	return dict
}

// tableToDict reads the lines of a table that the mysql client drew, by one of its columns.
func tableToDict(c *call) any {
	rows := value.NewDict()
	var headings []string
	for _, item := range c.each(0) {
		line := as[string](item, "each line")
		c.spend(len(line))
		cells := strings.Split(strings.Trim(line, "|"), "|")
		switch {
		case line == "" || line[0] == '+':
		case headings == nil:
			headings = cells
		default:
			row := value.NewDict()
			for i, cell := range cells[:min(len(cells), len(headings))] {
				row.Set(strings.TrimSpace(headings[i]), toNumber(strings.TrimSpace(cell)))
			}
			rows.Set(c.key(c.item(row, c.args[1])), row)
		}
	}
	return rows
}

// encodeAll returns v with each string in it as bytes.
func encodeAll(v any) any {
	switch v := v.(type) {
	case string:
		return value.Bytes(v)
	case *value.Dict:
		dict := value.NewDict()
		for key, item := range v.All() {
			dict.Set(encodeAll(key), encodeAll(item))
		}
		return dict
	case *value.List:
		list := value.NewList()
		for _, item := range v.Items {
			list.Append(encodeAll(item))
		}
		return list
	}
	return v
}

// dictKeyFilters change, in place, the value at a path such as a:b:c, and make the dicts on the way.
func dictKeyFilters(t table) {
	define := func(verb string, change func(c *call, old any) any) {
		t.define(verb+"_dict_key_value(in_dict, keys, value, delimiter=':', ordered_dict=False)", func(c *call) any {
			split := func(inputs []any) any { return value.ListOf(strings.Split(inputs[0].(string), inputs[1].(string))) }
			dict, keys := c.dict(0), c.derive(Rewrites, []any{c.str(1), c.str(3)}, split).(*value.List).Items
			if len(keys) == 0 {
				c.refuse(3, "a string that is not empty")
			}
			c.spend(stepsPerCall * len(keys))
			last := keys[len(keys)-1]
			for _, key := range keys[:len(keys)-1] {
				if _, isDict := dict.At(key).(*value.Dict); !isDict {
					dict.Set(key, value.NewDict())
				}
				dict = dict.At(key).(*value.Dict)
			}
			dict.Set(last, change(c, dict.At(last)))
			return c.args[0]
		})
	}
	define("set", func(c *call, _ any) any { return c.args[2] })
	define("update", func(c *call, old any) any {
		dict := orNew[value.Dict](old)
		c.update(dict, c.args[2])
		return dict
	})
	define("append", func(c *call, old any) any {
		list := orNew[value.List](old)
		c.extend(list, c.args[2])
		return list
	})
	define("extend", func(c *call, old any) any {
		list := orNew[value.List](old)
		c.extend(list, c.each(2)...)
		return list
	})
}

func orNew[T value.Dict | value.List](v any) *T {
	if v == nil {
		return new(T)
	}
	return as[*T](v, "the value at the last key")
}
