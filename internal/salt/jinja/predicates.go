package jinja

import (
	"slices"

	"orch/internal/salt/value"
)

func isA[T any](c *call) any {
	_, ok := c.args[0].(T)
	return ok
}

func typeTests(t table) {
	t.define("defined(value)", func(c *call) any { return !isUndefined(c.args[0]) })
	t.define("undefined(value)", isA[*undefined])
	t.define("none(value)", func(c *call) any { return !c.given(0) })
	t.define("true(value)", func(c *call) any { return c.args[0] == true })
	t.define("false(value)", func(c *call) any { return c.args[0] == false })
	t.define("boolean(value)", isA[bool])
	t.define("integer(value)", func(c *call) any { return isA[int](c) == true || isA[bigInt](c) == true })
	t.define("float(value)", isA[float64])
	t.define("number(value)", func(c *call) any { return isNumber(c.args[0]) })
	t.define("string(value)", isA[string])
	t.define("mapping(value)", isA[*value.Dict])
	t.define("list(value)", isA[*value.List])
	t.define("iterable(value)", func(c *call) any { return isIterable(c.args[0]) })
	t.define("sequence(value)", func(c *call) any {
		if v, ok := c.args[0].(*view); ok {
			return v.kind == viewRange || v.kind == viewGroup
		}
		return !isUndefined(c.args[0]) && isIterable(c.args[0])
	})
	t.define("callable(value)", func(c *call) any { return isA[callable](c) == true || isUndefined(c.args[0]) })
	t.define("escaped(value)", isA[*module]) // nothing else here carries Jinja's mark of safe HTML
	t.define("filter(value)", func(c *call) any { return c.library.filters[c.printed(0)] != nil })
	t.define("test(value)", func(c *call) any { return c.library.tests[c.printed(0)] != nil })
}

func valueTests(t table) {
	for names, operator := range map[string]string{
		"==|eq|equalto": "==", "!=|ne": "!=", "<|lt|lessthan": "<", "<=|le": "<=", ">|gt|greaterthan": ">", ">=|ge": ">=", "in": "in",
	} {
		t.define(names+"(value, other)", func(c *call) any { return c.holds(operator, c.args[0], c.args[1]) })
	}
	t.define("sameas(value, other)", func(c *call) any {
		_, isTuple := c.args[0].(value.Tuple)
		return isTuple && c.equal(c.args[0], c.args[1]) || !isTuple && identical(c.args[0], c.args[1])
	})
	t.define("odd(value)", func(c *call) any { return c.equal(c.operate("%", c.args[0], 2), 1) })
	t.define("even(value)", func(c *call) any { return c.equal(c.operate("%", c.args[0], 2), 0) })
	t.define("divisibleby(value, num)", func(c *call) any { return c.equal(c.operate("%", c.args[0], c.args[1]), 0) })
	t.define("lower(value)", func(c *call) any { return isLower(c.printed(0)) })
	t.define("upper(value)", func(c *call) any { return isUpper(c.printed(0)) })
	t.define("match(txt, rgx, ignorecase=False, multiline=False)", timed(func(c *call) any {
		return must(c.regex(2).Match(c.str(0))) != nil
	}))
}

// anyOf reports whether test holds for v, or for any member if v is a tuple.
func anyOf(v any, test func(any) bool) bool {
	if members, ok := v.(value.Tuple); ok {
		return slices.ContainsFunc(members, test)
	}
	return test(v)
}
