package jinja

import (
	"slices"

	"orch/internal/salt/value"
)

// tupleFilters are the functions of Python's itertools that Salt offers.
func tupleFilters(t table) {
	t.define("zip(*args)", func(c *call) any { return c.zip(slices.Min, nil) })
	t.define("zip_longest(*args, **kwargs)", func(c *call) any { return c.zip(slices.Max, c.onlyKeyword("fillvalue", nil)) })
	t.define("compress(data, selectors)", func(c *call) any {
		var kept []any
		selectors := c.each(1)
		for i, item := range c.each(0) {
			if i < len(selectors) && truth(selectors[i]) {
				kept = append(kept, item)
			}
		}
		return generator(kept)
	})
	t.define("product(*args, **kwargs)", func(c *call) any {
		return c.choose(c.pools(), as[int](c.onlyKeyword("repeat", 1), "repeat"), func([]int, int) bool { return true })
	})
	for name, allowed := range map[string]func(chosen []int, next int) bool{
		"permutations":                  func(chosen []int, next int) bool { return !slices.Contains(chosen, next) },
		"combinations":                  func(chosen []int, next int) bool { return next > chosen[len(chosen)-1] },
		"combinations_with_replacement": func(chosen []int, next int) bool { return next >= chosen[len(chosen)-1] },
	} {
		t.define(name+"(iterable, r=None)", func(c *call) any {
			pool := c.each(0)
			if !c.given(1) {
				c.args[1] = len(pool)
			}
			return c.choose([][]any{pool}, c.int(1), allowed)
		})
	}
}

// onlyKeyword returns the one named argument that may follow *args.
func (c *call) onlyKeyword(name string, usual any) any {
	given, found := c.keywords.Delete(name)
	if c.keywords.Len() > 0 {
		refuseKeyword(c.builtin.name, value.Str(c.keywords.Keys()[0]), []parameter{{name: name}})
	}
	if found {
		return given
	}
	return usual
}

func (c *call) pools() [][]any {
	pools := make([][]any, len(c.rest))
	for i, iterable := range c.rest {
		pools[i] = c.items(iterable)
	}
	return pools
}

func (c *call) zip(choose func([]int) int, fill any) any {
	pools := c.pools()
	lengths := make([]int, len(pools))
	for i, pool := range pools {
		lengths[i] = len(pool)
	}
	rows := make([]any, choose(lengths))
	for at := range rows {
		c.spend(2 + len(pools))
		row := slices.Repeat(value.Tuple{fill}, len(pools))
		for i, pool := range pools {
			if at < len(pool) {
				row[i] = pool[at]
			}
		}
		rows[at] = row
	}
	return generator(rows)
}

// choose returns each way to take an item from each pool, repeat times over, where the indexes are allowed.
func (r *renderer) choose(pools [][]any, repeat int, allowed func(chosen []int, next int) bool) any {
	if repeat < 0 || min(repeat, MaxNesting+1)*len(pools) > MaxNesting {
		fail("cannot make tuples of fewer than 0 items, or of more than the limit of %d", MaxNesting)
	}
	pools = slices.Repeat(pools, repeat)
	var rows []any
	row := make(value.Tuple, len(pools))
	var extend func(chosen []int)
	extend = func(chosen []int) {
		at := len(chosen)
		if r.spend(2 + at); at == len(pools) {
			rows = append(rows, slices.Clone(row))
			checkItems(len(rows))
			return
		}
		for next, item := range pools[at] {
			if r.spend(1); at == 0 || allowed(chosen, next) {
				row[at] = item
				extend(append(chosen, next))
			}
		}
	}
	extend(make([]int, 0, len(pools)))
	return generator(rows)
}
