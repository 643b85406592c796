package sls

import (
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

// finder finds the declarations that an extend, an _in form or a use names.
// Salt's rules for these differ from those of other requisites.
type finder struct {
	c *compiler
	// index holds declarations by {module, any argument's text}, {"id", name} and {"sls", SLS}.
	index func() map[selector][]*declaration
}

// selector is what a reference asks for.
type selector struct{ module, name string }

func (c *compiler) finder() finder {
	return finder{c, sync.OnceValue(func() map[selector][]*declaration {
		index := map[selector][]*declaration{}
		add := func(module, name string, d *declaration) {
			if have := index[selector{module, name}]; len(have) == 0 || have[len(have)-1] != d {
				index[selector{module, name}] = append(have, d)
			}
		}
		for _, s := range c.states {
			for _, d := range s.declarations {
				add("sls", dotted(s.unit.name), d)
				for _, a := range d.arguments {
					if text, ok := a.value.(string); ok {
						if add(d.module, text, d); a.key == "name" {
							add("id", text, d)
						}
					}
				}
			}
		}
		return index
	})}
}

func (f finder) byValue(module, text string) []*declaration { return f.index()[selector{module, text}] }

func (f finder) find(r reference) []*declaration {
	if r.module == "sls" {
		r.name = dotted(r.name)
	} else if s := f.c.byID[r.name]; s != nil {
		if d := s.declared(r.module); d != nil {
			return []*declaration{d}
		} else if r.module == "id" && len(s.declarations) > 0 {
			return s.declarations
		}
	}
	found := f.byValue(r.module, r.name)
	if named := slices.DeleteFunc(slices.Clone(found), func(d *declaration) bool { return d.name() != r.name }); len(named) > 0 && r.module != "sls" {
		return named
	}
	if found != nil || !glob.IsPattern(r.name) {
		return found
	}
	for _, s := range f.c.states {
		for _, d := range s.declarations {
			if r.module == "sls" && glob.Match(r.name, dotted(s.unit.name)) ||
				(r.module == d.module || r.module == "id") && (glob.Match(r.name, s.id) || glob.Match(r.name, d.name())) {
				found = append(found, d)
			}
		}
	}
	return found
}

func (d *declaration) name() string {
	if i := indexOf(d.arguments, "name"); i >= 0 {
		return value.Str(d.arguments[i].value)
	}
	return d.state.id
}

// addition is arguments for a declaration. None is applied until all are known,
// so that a use does not pass on what another one gave.
type addition struct {
	to        *declaration
	arguments []argument
}

// invertRequisites moves each _in form to the state that it names, and applies use.
func (c *compiler) invertRequisites() {
	find := c.finder()
	// Salt applies additions by the name that they were addressed to, which orders its lowstate.
	var names []string
	additions := map[string][]addition{}
	add := func(name string, to *declaration, arguments ...argument) {
		if additions[name] == nil {
			names = append(names, name)
		}
		additions[name] = append(additions[name], addition{to, arguments})
	}
	for _, s := range c.states {
		for _, d := range s.declarations {
			for _, a := range d.arguments {
				if isIndirect(a.key) && a.key != "listen_in" {
					c.invert(d, a, find, add)
				}
			}
		}
	}
	for _, name := range names {
		for _, addition := range additions[name] {
			addition.to.extend("", addition.arguments...)
		}
	}
}

func (c *compiler) invert(d *declaration, a argument, find finder, add func(string, *declaration, ...argument)) {
	for i, r := range a.references {
		targets := find.find(r)
		// Any argument can match, so a file.accumulated finds its own filename when the file's state is missing.
		if len(targets) == 1 && targets[0] == d && r.module == d.module && r.name != d.state.id && r.name != d.name() {
			targets = nil
		}
		if targets == nil {
			c.reportUnmatched(a.key, r)
		}
		for _, target := range targets {
			switch a.key {
			case "use":
				add(d.state.id, d, target.lendTo(d)...)
			case "use_in":
				add(target.state.id, target, d.lendTo(target)...)
			default:
				name := r.name
				if r.module == "sls" || r.module == "id" {
					name = target.state.id
				}
				back := reference{module: d.module, name: d.state.id, at: r.at, inverted: true, echoes: echoes(a, i)}
				add(name, target, argument{key: strings.TrimSuffix(a.key, "_in"), references: []reference{back}, at: r.at})
			}
		}
	}
}

// echoes counts how often Salt repeats the i-th entry of an _in list: once for each later one, up to an sls.
func echoes(a argument, i int) int {
	if _, isList := a.value.(*value.List); !isList {
		return 0
	}
	later := a.references[i+1:]
	if next := slices.IndexFunc(later, func(r reference) bool { return r.module == "sls" }); next >= 0 {
		return next
	}
	return len(later)
}

// reportUnmatched only warns of an SLS or a pattern, which may well hold no state on this node.
func (c *compiler) reportUnmatched(key string, r reference) {
	report := c.fail
	if r.module == "sls" || r.module == "id" && glob.IsPattern(r.name) {
		report = c.warn
	}
	report(r.at, "%s: %w%s", key, NoTargetError{r.module, r.name}, c.hint(func() string { return c.remedyFor(r) }))
}

// lendTo returns the arguments of d that a state which uses it takes over.
func (d *declaration) lendTo(user *declaration) []argument {
	return slices.DeleteFunc(slices.Clone(d.arguments), func(a argument) bool {
		switch a.key {
		case "name", "names", "require", "watch", "prereq", "onfail", "onchanges":
			return true
		}
		return isIndirect(a.key) && a.key != "listen_in" || indexOf(user.arguments, a.key) >= 0
	})
}
