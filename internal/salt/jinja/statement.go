package jinja

import "orch/internal/salt/value"

type statement interface {
	where() int
	exec(r *renderer, s *scope) flow
}

// flow is where to go after a statement.
type flow uint8

const (
	flowOn flow = iota
	flowBreak
	flowContinue
)

func (r *renderer) exec(body []statement, s *scope) flow {
	for _, next := range body {
		r.line = next.where()
		r.spend(1)
		if jump := next.exec(r, s); jump != flowOn {
			return jump
		}
	}
	return flowOn
}

type textStatement struct {
	at
	text string
}

func (t *textStatement) exec(r *renderer, _ *scope) flow {
	r.write(t.text, true)
	return flowOn
}

type printStatement struct {
	at
	value expr
}

func (p *printStatement) exec(r *renderer, s *scope) flow {
	var text string
	before := r.crumbles
	if r.env.Holder != nil {
		text = r.holding(p.value, s)
	} else {
		text = r.printed(r.eval(p.value, s))
	}
	if r.crumbles != before {
		r.markCrumbs(text)
	}
	r.line = p.where()
	r.write(text, false)
	return flowOn
}

func (r *renderer) printed(v any) string {
	switch v.(type) {
	case value.Bytes, value.Tuple, *value.List, *value.Dict, *view, *namespace:
		if r.follows() {
			return r.derive(LaysOut, []any{v}, r.concat).(string)
		}
	}
	return r.text(v)
}

type doStatement struct {
	at
	value expr
}

func (d *doStatement) exec(r *renderer, s *scope) flow {
	r.eval(d.value, s)
	return flowOn
}

type jumpStatement struct {
	at
	isBreak bool
}

func (j *jumpStatement) exec(*renderer, *scope) flow {
	if j.isBreak {
		return flowBreak
	}
	return flowContinue
}

type branch struct {
	at
	condition expr
	body      []statement
}

type ifStatement struct {
	at
	branches  []branch
	otherwise []statement
}

func (i *ifStatement) exec(r *renderer, s *scope) flow {
	for _, next := range i.branches {
		if r.line = next.where(); truth(r.eval(next.condition, s)) {
			return r.exec(next.body, s)
		}
	}
	return r.exec(i.otherwise, s)
}

// target is what is assigned to: a name, a namespace's attribute, or members to unpack into.
type target struct {
	name, attribute string
	members         []*target
}

func (t *target) assign(r *renderer, s *scope, v any) {
	switch {
	case t.members != nil:
		items := r.items(v)
		if len(items) != len(t.members) {
			fail("cannot unpack %s of %d items into %d names", describe(v), len(items), len(t.members))
		}
		for i, member := range t.members {
			member.assign(r, s, items[i])
		}
	case t.attribute != "":
		owner := r.lookup(s, t.name)
		space, ok := owner.(*namespace)
		if !ok {
			fail("cannot set %s.%s, because %[1]s is %[3]s and not a namespace(); for a dict, use do and update", t.name, t.attribute, describe(owner))
		}
		space.names.Set(t.attribute, v)
	default:
		r.spend(len(s.names) / namesPerStep)
		s.set(t.name, v)
	}
}

type setStatement struct {
	at
	target *target
	value  expr
}

func (a *setStatement) exec(r *renderer, s *scope) flow {
	if r.env.Holder != nil {
		a.execHolding(r, s)
		return flowOn
	}
	before := r.crumbles
	v := r.eval(a.value, s)
	if text, isText := v.(string); isText && r.crumbles != before {
		r.markCrumbs(text)
	}
	a.target.assign(r, s, v)
	return flowOn
}

type withStatement struct {
	at
	assignments []setStatement
	body        []statement
}

func (w *withStatement) exec(r *renderer, s *scope) flow {
	inner := s.child()
	for _, assignment := range w.assignments {
		assignment.target.assign(r, inner, r.eval(assignment.value, s))
	}
	return r.exec(w.body, inner)
}
