package jinja

import (
	"fmt"

	"orch/internal/salt/value"
)

type forStatement struct {
	at
	target           *target
	items, condition expr
	recursive        bool
	body, otherwise  []statement
}

// loop is one run of a for statement, and the value of its variable "loop".
type loop struct {
	r         *renderer
	statement *forStatement
	file      *file
	outer     *scope
	depth     int

	// As in Python, a list is read while it changes, and the condition is tried on an
	// item only when its turn comes, or when the template asks what lies ahead.
	source *value.List
	read   int   // how much of source has been read
	ahead  []any // read and accepted, but not yet visited

	index             int // from 0
	previous, current any
	lastChanged       any
}

func (f *forStatement) exec(r *renderer, s *scope) flow {
	before, out, start := r.crumbles, r.out, r.out.text.Len()
	jump := f.run(r, s, r.eval(f.items, s), 0)
	if r.crumbles != before {
		r.markCrumbs(out.text.String()[start:])
	}
	return jump
}

func (f *forStatement) run(r *renderer, s *scope, items any, depth int) flow {
	r.spend(stepsPerCall)
	l := &loop{r: r, statement: f, file: r.file, outer: s, depth: depth, index: -1}
	if list, ok := items.(*value.List); ok {
		l.source = list
	} else {
		l.source = value.NewList(r.items(items)...)
	}
	completed := false // Jinja runs the else unless some turn reaches the end of the body
	for l.advance() {
		r.spend(4)
		r.line = f.where()
		inner := s.child()
		f.target.assign(r, inner, l.current)
		inner.set("loop", l)
		jump := r.exec(f.body, inner)
		if completed = completed || jump == flowOn; jump == flowBreak {
			break
		}
	}
	if !completed && f.otherwise != nil {
		return r.exec(f.otherwise, s.child())
	}
	return flowOn
}

func (l *loop) advance() bool {
	var next any
	found := len(l.ahead) > 0
	if found {
		next, l.ahead = l.ahead[0], l.ahead[1:]
	} else if next, found = l.nextAccepted(); !found {
		return false
	}
	l.previous, l.current = l.current, next
	l.index++
	return true
}

func (l *loop) nextAccepted() (any, bool) {
	for l.read < len(l.source.Items) {
		item := l.source.Items[l.read]
		if l.read++; l.statement.condition == nil || l.accepts(item) {
			return item, true
		}
	}
	return nil, false
}

func (l *loop) accepts(item any) bool {
	l.r.enter(l.file)
	l.r.line = l.statement.where()
	inner := l.outer.child()
	l.statement.target.assign(l.r, inner, item)
	accepted := truth(l.r.eval(l.statement.condition, inner))
	l.r.leave()
	return accepted
}

// lookAhead reports whether count more items will be visited.
func (l *loop) lookAhead(count int) bool {
	for len(l.ahead) < count {
		item, found := l.nextAccepted()
		if !found {
			return false
		}
		l.ahead = append(l.ahead, item)
	}
	return true
}

func (l *loop) length() int {
	if l.statement.condition != nil {
		l.lookAhead(MaxSteps)
	}
	return l.index + 1 + len(l.ahead) + max(0, len(l.source.Items)-l.read)
}

func (l *loop) String() string { return fmt.Sprintf("<LoopContext %d/%d>", l.index+1, l.length()) }

// Attr returns loop.index and its kin.
func (l *loop) Attr(name string) (any, bool) {
	switch name {
	case "index":
		return l.index + 1, true
	case "index0":
		return l.index, true
	case "revindex":
		return l.length() - l.index, true
	case "revindex0":
		return l.length() - l.index - 1, true
	case "first":
		return l.index == 0, true
	case "last":
		return !l.lookAhead(1), true
	case "length":
		return l.length(), true
	case "depth":
		return l.depth + 1, true
	case "depth0":
		return l.depth, true
	case "previtem":
		if l.index == 0 {
			return l.r.undefinedBecause("there is no previous item"), true
		}
		return l.previous, true
	case "nextitem":
		if !l.lookAhead(1) {
			return l.r.undefinedBecause("there is no next item"), true
		}
		return l.ahead[0], true
	case "cycle":
		return closure(l.cycle), true
	case "changed":
		return closure(l.changed), true
	}
	return nil, false
}

func (l *loop) cycle(choices []any, _ *value.Dict) any {
	if len(choices) == 0 {
		fail("loop.cycle needs values to cycle through")
	}
	return choices[l.index%len(choices)]
}

func (l *loop) changed(values []any, _ *value.Dict) any {
	before := l.lastChanged
	l.lastChanged = value.Tuple(values)
	return !l.r.equal(before, l.lastChanged)
}

func (l *loop) invoke(r *renderer, positional []any, _ *value.Dict) any {
	if !l.statement.recursive || len(positional) != 1 {
		fail("loop() takes one argument, and needs a for tag that ends in the word recursive")
	}
	r.enter(l.file)
	text := r.capture(func() { l.statement.run(r, l.outer, positional[0], l.depth+1) })
	r.leave()
	return text
}
