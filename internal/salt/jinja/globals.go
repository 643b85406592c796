package jinja

import (
	"fmt"

	"orch/internal/salt/value"
)

// namespace holds names that a loop can set for the code after it.
type namespace struct{ names *value.Dict }

// Attr returns a name's value.
func (n *namespace) Attr(name string) (any, bool) { return n.names.Get(name) }

func (n *namespace) String() string { return "<Namespace " + value.Repr(n.names) + ">" }

type cycler struct {
	choices []any
	at      int
}

// Attr returns current, next or reset.
func (c *cycler) Attr(name string) (any, bool) {
	switch name {
	case "current":
		return c.choices[c.at], true
	case "next":
		return closure(func([]any, *value.Dict) any {
			current := c.choices[c.at]
			c.at = (c.at + 1) % len(c.choices)
			return current
		}), true
	case "reset":
		return closure(func([]any, *value.Dict) any {
			c.at = 0
			return nil
		}), true
	}
	return nil, false
}

func (*cycler) String() string { return "<Cycler>" }

func globalFunctions(t table) {
	t.define("range(start, stop=None, step=1)", numberRange)
	t.define("dict(*args, **kwargs)", func(c *call) any { return c.updated(value.NewDict()) })
	t.define("odict(*args, **kwargs)", func(c *call) any { return c.updated(value.NewOrderedDict()) })
	t.define("namespace(*args, **kwargs)", func(c *call) any { return &namespace{c.updated(value.NewDict())} })
	t.define("cycler(first, *args)", func(c *call) any { return &cycler{choices: append([]any{c.args[0]}, c.rest...)} })
	t.define("joiner(sep=', ')", func(c *call) any {
		next, later := any(""), c.args[0]
		return closure(func([]any, *value.Dict) (separator any) {
			separator, next = next, later
			return separator
		})
	})
	t.define("raise(msg)", func(c *call) any {
		fail("%s", c.printed(0))
		return nil
	})
}

func numberRange(c *call) any {
	start, stop, step := 0, c.int(0), c.int(2)
	if c.given(1) {
		start, stop = stop, c.int(1)
	}
	if step == 0 {
		fail("range's step cannot be zero")
	}
	numbers := &view{kind: viewRange, label: fmt.Sprintf("range(%d, %d)", start, stop)}
	if step != 1 {
		numbers.label = fmt.Sprintf("range(%d, %d, %d)", start, stop, step)
	}
	// The count is rounded up, which is the floor of its negative.
	negated := c.arithmetic("//", c.arithmetic("-", start, stop), step)
	if compareNumbers(negated, -MaxRange) < 0 {
		fail("%s is longer than the limit of %d numbers", numbers.label, MaxRange)
	}
	count, _ := negated.(int)
	numbers.items = make([]any, max(0, -count))
	c.spend(len(numbers.items))
	for i := range numbers.items {
		numbers.items[i] = start + i*step
	}
	return numbers
}
