package sls

import (
	"maps"
	"slices"

	"orch/internal/salt/glob"
	"orch/internal/salt/source/suggest"
)

// applyExtensions applies each extend, and then checks that every declaration has a function.
func (c *compiler) applyExtensions() {
	find := c.finder()
	for _, extension := range c.extensions {
		if len(extension.declarations) == 0 || c.excludedSLS(extension.unit) {
			continue
		}
		target := c.byID[extension.id]
		if target == nil {
			found := find.byValue(extension.declarations[0].module, extension.id)
			if len(found) != 1 {
				c.fail(extension.at, "extend: %w%s", NoTargetError{"id", extension.id},
					c.hint(func() string { return remedy(extension.id, c.ids()) }))
				continue
			}
			target = found[0].state
		}
		for _, d := range extension.declarations {
			if existing := target.declared(d.module); existing != nil {
				existing.extend(d.function, d.arguments...)
				continue
			}
			added := *d
			added.state = target
			target.declarations = append(target.declarations, &added)
		}
	}
	c.checkFunctions()
}

func (c *compiler) checkFunctions() {
	for _, s := range c.states {
		for _, d := range s.declarations {
			if d.function == "" {
				c.fail(d.at, `the ID %q names no function; write "%s.FUNCTION:"`, s.id, d.module)
			}
		}
	}
}

func (c *compiler) ids() []string { return slices.Collect(maps.Keys(c.byID)) }

// remedy ends the message about a state that is missing.
func remedy(name string, candidates []string) string {
	if hint := suggest.Hint(name, candidates); hint != "" {
		return hint
	}
	return "; include the SLS that has it"
}

// extend replaces d's function and arguments, but adds to its requisites.
func (d *declaration) extend(function string, arguments ...argument) {
	if function != "" {
		d.function = function
	}
	for _, a := range arguments {
		if a.key == "name" {
			d.arguments = slices.DeleteFunc(d.arguments, func(old argument) bool { return old.key == "names" })
		}
		switch i := indexOf(d.arguments, a.key); {
		case i < 0:
			a.references = slices.Clip(a.references) // it may be shared, and may be added to
			d.arguments = append(d.arguments, a)
		case isDirect(a.key):
			d.arguments[i].references = append(d.arguments[i].references, a.references...)
		default:
			d.arguments[i] = a
		}
	}
}

func (c *compiler) excludedSLS(u *unit) bool {
	return slices.ContainsFunc(c.excludes, func(r reference) bool {
		return r.module == "sls" && glob.Match(dotted(r.name), dotted(u.name))
	})
}
