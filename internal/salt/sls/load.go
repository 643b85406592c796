package sls

import (
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/value"
)

// unit is an SLS file that is part of a program.
type unit struct {
	file
	// includer is the file that first brought this one in, or nil.
	includer *unit
	document document
	// saltenv is the job's environment.
	saltenv string
	// label is its name as Salt shows it, which ends in a dot after "include: [.]".
	label string
}

func (c *compiler) load(names []string) {
	c.tree.expect(value.ListOf(names).Items, nil)
	for _, name := range names {
		c.include(name, "", nil, location{})
	}
}

func (c *compiler) include(name, ending string, includer *unit, at location) {
	files, err := c.tree.find(name)
	if err != nil {
		c.fail(at, "%w", c.tree.explain(name, err))
	}
	for _, f := range files {
		if c.units[f.path] == nil {
			c.units[f.path] = &unit{file: f, label: f.name + ending, includer: includer, saltenv: environment.Of(c.tree.env.Environment)}
			c.loadUnit(c.units[f.path])
		}
	}
}

func (c *compiler) loadUnit(u *unit) {
	body, rendered, err := c.tree.mapping(u.file, c.vars)
	if err != nil {
		c.errs = append(c.errs, err)
		return
	}
	if rendered.hasSlots {
		body = c.takeSlots(body, rendered.at)
		rendered.value = body
	}
	u.document = rendered
	var own []*state
	var includeAt location
	for m, at := range rendered.at.members(body) {
		switch m.key {
		case "include":
			includeAt = at
		case "extend":
			c.readExtensions(u, m.value, at)
		case "exclude":
			c.readExcludes(m.value, at)
		default:
			if s := c.readState(u, m.key, m.value, at); s != nil {
				c.add(s)
				own = append(own, s)
			}
		}
	}
	if includes, found := body.Get("include"); found {
		c.readIncludes(u, includes, includeAt)
	}
	// Numbered only now, so that what a file includes runs before it.
	for _, s := range own {
		for _, d := range s.declarations {
			if indexOf(d.arguments, "order") < 0 {
				d.arguments = append(d.arguments, argument{key: "order", value: c.nextOrder, at: d.at})
				c.nextOrder++
			}
		}
	}
}

func (c *compiler) add(s *state) {
	if first := c.byID[s.id]; first != nil {
		c.fail(s.at, "the ID %q is already used at %s; IDs must be unique across all files", s.id, first.at.position())
		return
	}
	c.byID[s.id] = s
	c.states = append(c.states, s)
}

// list returns the members of what must be a list.
func (c *compiler) list(keyword string, v any, at location) []any {
	items, ok := value.Items(v)
	if !ok {
		c.fail(at, `%s must be a list, with "- " before each entry, but it is %s`, keyword, describe(v))
	}
	return items
}

func (c *compiler) readIncludes(u *unit, v any, at location) {
	items := c.list("include", v, at)
	c.tree.expect(items, &u.file)
	for i, item := range items {
		at := at.child(i)
		if m, ok := sole(item); ok {
			item = m.value
			if err := environment.Own(c.tree.env.Environment, "the environment of an include", m.key); err != nil {
				c.fail(at, "%w", err)
				continue
			}
		}
		if name, ok := item.(string); !ok {
			c.fail(at, "an include must be the name of an SLS, but it is %s", describe(item))
		} else if name, err := absolute(name, u.file); err != nil {
			c.fail(at, "%w", err)
		} else if strings.Trim(value.Str(item), ".") == "" {
			c.include(name, ".", u, at)
		} else {
			c.include(name, "", u, at)
		}
	}
}

func (c *compiler) readExtensions(u *unit, v any, at location) {
	dict, ok := v.(*value.Dict)
	if !ok {
		c.fail(at, "extend must be a mapping of IDs, but it is %s", describe(v))
	}
	for m, at := range at.members(dict) {
		if s := c.readState(u, m.key, m.value, at); s != nil {
			c.extensions = append(c.extensions, s)
		}
	}
}

func (c *compiler) readExcludes(v any, at location) {
	for i, item := range c.list("exclude", v, at) {
		m, ok := sole(item)
		if name, bare := item.(string); bare {
			m, ok = member{"sls", strings.TrimSpace(name)}, true
		}
		if !ok || m.key != "sls" && m.key != "id" {
			c.warn(at.child(i), `this excludes nothing; write "- sls: NAME" or "- id: ID"`)
			continue
		}
		c.excludes = append(c.excludes, reference{module: value.Str(m.key), name: value.Str(m.value), written: item})
	}
}
