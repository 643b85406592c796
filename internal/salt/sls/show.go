package sls

import (
	"cmp"
	"context"
	"math"
	"slices"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/value"
)

// Lowstate returns the program as state.show_lowstate prints it. As in Salt, the
// target of a prereq is listed twice: where it is looked at, and where it runs.
func (p *Program) Lowstate() *value.List {
	low := value.NewList()
	for _, chunk := range p.Chunks {
		if chunk.Function == besideFunction {
			continue // Salt adds it only for a run.
		}
		for _, target := range chunk.looksBefore {
			low.Append(target.Low())
		}
		low.Append(chunk.Low())
	}
	return low
}

// Low returns the chunk as an entry of state.show_lowstate.
func (c *Chunk) Low() *value.Dict {
	low := value.NewDict("state", c.Module, "name", c.Name)
	c.state.describe(low)
	low.Set("__id__", c.ID)
	for _, a := range c.arguments {
		low.Set(a.key, a.shown())
	}
	// Salt shows a watch as a require where the module has no way to react.
	if !slices.Contains([]string{"at", "cmd", "etcd", "event", "module", "mount", "pkg", "service", "test"}, c.Module) {
		for _, form := range []string{"", "_any"} {
			if watched, found := low.Delete("watch" + form); found {
				required, _ := value.Items(low.At("require" + form))
				low.Set("require"+form, value.NewList(append(required, watched.(*value.List).Items...)...))
			}
		}
	}
	if low.Set("order", c.order); c.order == math.Trunc(c.order) {
		low.Set("order", int(c.order))
	}
	low.Set("fun", c.Function)
	return low
}

// High returns the named SLS files as state.show_sls prints them: with their
// includes, but before any extend, exclude or requisite is applied.
func High(ctx context.Context, env *function.Env, names []string) (*value.Dict, error) {
	c := newCompiler(ctx, env, nil)
	c.load(names)
	high := value.NewDict()
	for _, s := range c.states {
		high.Set(s.id, s.shown())
	}
	if len(c.extensions) > 0 {
		extensions := value.NewList()
		for _, s := range c.extensions {
			body := s.shown()
			body.Delete("__sls_included_from__")
			extensions.Append(value.NewDict(s.id, body))
		}
		high.Set("__extend__", extensions)
	}
	if len(c.excludes) > 0 {
		high.Set("__exclude__", shown(c.excludes))
	}
	if c.checkFunctions(); len(c.errs) > 0 {
		return nil, c.err()
	}
	return high, nil
}

// describe sets the keys that say where a state is from.
func (s *state) describe(into *value.Dict) {
	into.Set("__sls__", s.unit.label)
	into.Set("__env__", cmp.Or(s.unit.saltenv, environment.Base))
	includers := value.NewList()
	for u := s.unit.includer; u != nil; u = u.includer {
		includers.Append(u.label)
		into.Set("__sls_included_from__", includers)
	}
}

func (s *state) shown() *value.Dict {
	body := value.NewDict()
	for _, d := range s.declarations {
		items := value.NewList()
		for _, a := range d.arguments {
			items.Append(value.NewDict(a.key, a.shown()))
		}
		if d.function != "" {
			items.Items = slices.Insert(items.Items, d.functionAt, any(d.function))
		}
		body.Set(d.module, items)
	}
	s.describe(body)
	return body
}

func (a argument) shown() any {
	if isDirect(a.key) {
		return shown(a.references)
	}
	return a.value
}

func shown(references []reference) *value.List {
	list := value.NewList()
	for _, r := range references {
		if r.inverted {
			r.written = value.NewDict(r.module, r.name)
		}
		list.Append(slices.Repeat([]any{r.written}, 1+r.echoes)...)
	}
	return list
}
