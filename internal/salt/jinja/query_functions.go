package jinja

import (
	"math"
	"slices"
	"strings"

	"orch/internal/salt/value"
)

func queryType(v any) string {
	switch v.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int, bigInt, float64:
		return "number"
	case string:
		return "string"
	case *value.Dict:
		return "object"
	}
	return "array"
}

func (p *queryParser) function(name string, arguments query) query {
	named := must(p.library.query.find("JMESPath function", name))
	return func(current any) any { return named.invoke(p.renderer, arguments(current).(*value.List).Items, nil) }
}

// reference returns an argument that was written &expression.
func (c *call) reference(i int) query {
	q, ok := c.args[i].(query)
	if !ok {
		c.refuse(i, "an expression after &")
	}
	return q
}

// orderedBy returns the subject's items by the second argument, or else by themselves.
func (c *call) orderedBy(reverse bool) []any {
	if len(c.args) > 1 {
		return c.sorted(c.each(0), c.reference(1), reverse)
	}
	return c.sorted(c.each(0), itself, reverse)
}

func queryFunctions(t table) {
	shared := newTable(numberFilters, listFilters)
	t["abs"], t["length"], t["sum"] = shared["abs"], shared["length"], shared["sum"]
	for suffix, parameters := range map[string]string{"": "(array)", "_by": "(array, key)"} {
		t.define("sort"+suffix+parameters, func(c *call) any { return value.NewList(c.orderedBy(false)...) })
		t.define("min"+suffix+"|max"+suffix+parameters, func(c *call) any {
			first, _ := nth(c.orderedBy(strings.HasPrefix(c.builtin.name, "max")), 0)
			return first
		})
	}
	t.define("avg(array)", func(c *call) any {
		if !c.flag(0) {
			return nil
		}
		return c.operate("/", c.sum(c.each(0), itself, 0), len(c.each(0)))
	})
	t.define("ceil(number)", func(c *call) any { return truncate(math.Ceil(c.float(0))) })
	t.define("floor(number)", func(c *call) any { return truncate(math.Floor(c.float(0))) })
	t.define("contains(subject, search)", func(c *call) any { return c.contains(c.args[0], c.args[1]) })
	t.define("starts_with(subject, prefix)", func(c *call) any { return strings.HasPrefix(c.str(0), c.str(1)) })
	t.define("ends_with(subject, suffix)", func(c *call) any { return strings.HasSuffix(c.str(0), c.str(1)) })
	t.define("join(glue, array)", func(c *call) any { return c.joinItems(c.each(1), c.str(0), c.text) })
	t.define("keys(object)", func(c *call) any { return value.NewList(c.items(c.dict(0))...) })
	t.define("values(object)", func(c *call) any { return value.NewList(c.dictValues(c.dict(0))...) })
	t.define("type(subject)", func(c *call) any { return queryType(c.args[0]) })
	t.define("map(expression, array)", func(c *call) any {
		results := value.NewList()
		for _, item := range c.each(1) {
			results.Append(c.reference(0)(item))
		}
		return results
	})
	t.define("merge(*args)", func(c *call) any {
		merged := value.NewDict()
		for _, dict := range c.rest {
			c.update(merged, dict)
		}
		return merged
	})
	t.define("not_null(*args)", func(c *call) any {
		first, _ := nth(slices.DeleteFunc(c.rest, func(v any) bool { return v == nil }), 0)
		return first
	})
	t.define("reverse(subject)", func(c *call) any {
		if queryType(c.args[0]) == "string" {
			return reversedText(c.str(0))
		}
		return value.NewList(reversed(c.each(0))...)
	})
	t.define("to_array(subject)", func(c *call) any {
		if queryType(c.args[0]) == "array" {
			return c.args[0]
		}
		return value.NewList(c.args[0])
	})
	t.define("to_string(subject)", func(c *call) any {
		if queryType(c.args[0]) == "string" {
			return c.args[0]
		}
		return c.dumpJSON(value.JSONStyle{ASCII: true}, nil, value.Tuple{",", ":"})
	})
	t.define("to_number(subject)", func(c *call) any {
		if number := toNumber(c.printed(0)); isNumber(number) {
			return number
		}
		return nil
	})
}
