package target

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"
	"unique"
	"weak"

	"orch/internal/salt/value"
)

const (
	maxColumns = 32
	// A term remembers so many answers. More values than that are probably each a node's own.
	maxAnswers = 256
	// A larger value is matched on each node, since naming it would cost more than that.
	longestIndexedText, longestIndexedList = 256, 32
)

// Index knows which nodes have the same value under a key of their grains or pillar, so that a term is tried
// once for each value. It learns a key when a target first names it. Many goroutines may use one.
type Index struct {
	mu      sync.Mutex
	columns map[place]*column
}

// place is the keys under which a term looks.
type place struct {
	inPillar  bool
	keys      string // joined by delimiter
	delimiter string
}

// placeOf takes the last level of a term for its value.
func placeOf(t token) place {
	keys := t.pattern[:max(strings.LastIndex(t.pattern, t.delimiter), 0)]
	return place{inPillar: t.kind == 'I' || t.kind == 'J', keys: keys, delimiter: t.delimiter}
}

// column holds a cell for each [Node.Slot].
type column struct {
	mu    sync.Mutex
	cells []cell
}

// cell is right for as long as the node has the same data, which nobody may change.
type cell struct {
	of    weak.Pointer[value.Dict]
	class class
}

// class is the same for nodes that no term at a place can tell apart. The zero class says nothing.
type class = unique.Handle[string]

func (x *Index) column(at place) *column {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.columns[at] == nil {
		if x.columns == nil || len(x.columns) >= maxColumns {
			x.columns = map[place]*column{}
		}
		x.columns[at] = &column{}
	}
	return x.columns[at]
}

func (c *column) classOf(slot int, data *value.Dict, at place) class {
	c.mu.Lock()
	defer c.mu.Unlock()
	if missing := slot + 1 - len(c.cells); missing > 0 {
		c.cells = append(c.cells, make([]cell, missing)...)
	}
	if c.cells[slot].of.Value() != data {
		c.cells[slot] = cell{weak.Make(data), at.classOf(data)}
	}
	return c.cells[slot].class
}

// classOf follows the keys, and names the value at which they end.
func (at place) classOf(data *value.Dict) class {
	var found any = data
	depth := 0
	for key := range strings.SplitSeq(at.keys, at.delimiter) {
		dict, isDict := found.(*value.Dict)
		if !isDict {
			break
		} else if key == "*" || hasRival(dict, key+at.delimiter) {
			return class{}
		}
		depth++
		if !dict.Has(key) {
			return unique.Make("")
		}
		found = dict.At(key)
	}
	if !isSmall(found) {
		return class{}
	}
	return unique.Make(fmt.Sprint(depth, " ", value.Repr(found)))
}

// hasRival reports whether a term could match by another key of dict: a number, or one that holds the delimiter.
func hasRival(dict *value.Dict, prefix string) bool {
	for key := range dict.All() {
		if text, isText := key.(string); !isText || strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}

func isSmall(v any) bool {
	items, isList := value.Items(v)
	if !isList {
		return isShortScalar(v)
	} else if len(items) > longestIndexedList {
		return false
	}
	for _, item := range items {
		if !isShortScalar(item) {
			return false
		}
	}
	return true
}

func isShortScalar(v any) bool {
	switch v := v.(type) {
	case nil, bool, int, float64:
		return true
	case string:
		return len(v) <= longestIndexedText && utf8.ValidString(v)
	}
	return false
}

// Sweep matches one expression against many nodes, in one goroutine.
type Sweep struct {
	expr    *Expr
	index   *Index
	trial   trial
	columns map[place]*column
	terms   []answers // by the number of the indexed term
}

// answers is what one term has said so far.
type answers struct {
	column  *column
	byClass map[class]bool
}

// Sweep begins to match nodes with the help of index, which may be nil.
func (e *Expr) Sweep(index *Index) *Sweep {
	return &Sweep{expr: e, index: index, columns: map[place]*column{}, terms: make([]answers, e.indexedTerms)}
}

// Match is [Expr.Match].
func (s *Sweep) Match(n Node) (bool, error) {
	s.trial = trial{Node: n}
	if s.index != nil {
		s.trial.sweep = s
	}
	return s.expr.try(&s.trial)
}

// answersOf has no column for a term beyond so many places that they would push each other out.
func (s *Sweep) answersOf(term int, at place) *answers {
	own := &s.terms[term]
	if own.byClass == nil {
		if s.columns[at] == nil && len(s.columns) < maxColumns/2 {
			s.columns[at] = s.index.column(at)
		}
		own.column, own.byClass = s.columns[at], map[class]bool{}
	}
	return own
}

// indexed returns the predicate of a term that reads only what a node has at one place.
func (p *parser) indexed(at place, match func(*trial, *value.Dict) bool) predicate {
	term := p.expr.indexedTerms
	p.expr.indexedTerms++
	return func(n *trial) bool {
		data := n.Grains
		if at.inPillar {
			if n.Pillar == nil {
				return false
			}
			data = n.Pillar()
		}
		if n.sweep == nil || data == nil {
			return match(n, data)
		}
		return n.sweep.answersOf(term, at).ask(n, data, at, match)
	}
}

func (a *answers) ask(n *trial, data *value.Dict, at place, match func(*trial, *value.Dict) bool) bool {
	var kind class
	if a.column != nil {
		kind = a.column.classOf(n.Slot, data, at)
	}
	matched, known := a.byClass[kind]
	if known {
		return matched
	}
	matched = match(n, data)
	if kind != (class{}) && n.undecided == nil && len(a.byClass) < maxAnswers {
		a.byClass[kind] = matched
	}
	return matched
}
