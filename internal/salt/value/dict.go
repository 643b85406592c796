package value

import (
	"iter"
	"math"
	"reflect"
	"slices"
)

// Below this size a scan is faster than a map.
const indexFrom = 16

// Dict is Python's dict. A nil *Dict reads as empty, and reading never writes,
// so many goroutines may share one that nobody changes.
type Dict struct {
	entries []entry
	index   map[any]int // by keyID; nil while the dict is small
	ordered bool        // see [Ordered]
}

type entry struct{ key, value any }

type tupleID string

// NewDict returns a dict of alternating keys and values.
func NewDict(pairs ...any) *Dict {
	dict := NewDictFor(len(pairs) / 2)
	dict.SetPairs(pairs...)
	return dict
}

// NewDictFor returns an empty dict with room for so many keys.
func NewDictFor(count int) *Dict { return &Dict{entries: make([]entry, 0, count)} }

// keyID makes keys that Python finds equal, such as 1, 1.0 and True, equal in Go.
func keyID(key any) any {
	switch k := key.(type) {
	case bool:
		if k {
			return 1
		}
		return 0
	case float64:
		if k == math.Trunc(k) && math.Abs(k) < 1<<62 {
			return int(k)
		}
	case Tuple:
		return tupleID(Repr(k))
	}
	return key
}

func (d *Dict) find(id any) int {
	if d == nil {
		return -1
	}
	if d.index != nil {
		if at, ok := d.index[id]; ok {
			return at
		}
		return -1
	}
	text, isText := id.(string)
	for at := range d.entries {
		key := d.entries[at].key
		if own, ok := key.(string); isText && ok && own == text || !isText && !ok && keyID(key) == id {
			return at
		}
	}
	return -1
}

// Len returns the number of keys.
func (d *Dict) Len() int {
	if d == nil {
		return 0
	}
	return len(d.entries)
}

// Get returns the value of key, and whether it is there.
func (d *Dict) Get(key any) (any, bool) {
	if at := d.find(keyID(key)); at >= 0 {
		return d.entries[at].value, true
	}
	return nil, false
}

// At returns the value of key, or nil.
func (d *Dict) At(key any) any {
	v, _ := d.Get(key)
	return v
}

// Has reports whether key is there.
func (d *Dict) Has(key any) bool { return d.find(keyID(key)) >= 0 }

// Set stores v under key. A key that is already there keeps its place.
func (d *Dict) Set(key, v any) {
	id := keyID(key)
	if at := d.find(id); at >= 0 {
		d.entries[at].value = v
		return
	}
	d.entries = append(d.entries, entry{key, v})
	if d.index != nil {
		d.index[id] = len(d.entries) - 1
	} else if len(d.entries) > indexFrom {
		d.index = make(map[any]int, cap(d.entries))
		d.reindex(0)
	}
}

// SetPairs sets alternating keys and values.
func (d *Dict) SetPairs(pairs ...any) {
	for i := 0; i < len(pairs); i += 2 {
		d.Set(pairs[i], pairs[i+1])
	}
}

// Delete removes key, and returns the value that it had.
func (d *Dict) Delete(key any) (any, bool) {
	at := d.find(keyID(key))
	if at < 0 {
		return nil, false
	}
	gone := d.entries[at]
	d.entries = slices.Delete(d.entries, at, at+1)
	if d.index != nil {
		delete(d.index, keyID(gone.key))
		d.reindex(at)
	}
	return gone.value, true
}

func (d *Dict) reindex(from int) {
	for at := from; at < len(d.entries); at++ {
		d.index[keyID(d.entries[at].key)] = at
	}
}

// All yields the keys and values in order.
func (d *Dict) All() iter.Seq2[any, any] {
	return func(yield func(any, any) bool) {
		for at := 0; at < d.Len(); at++ {
			if !yield(d.entries[at].key, d.entries[at].value) {
				return
			}
		}
	}
}

// Keys returns the keys in order.
func (d *Dict) Keys() []any {
	keys := make([]any, 0, d.Len())
	for key := range d.All() {
		keys = append(keys, key)
	}
	return keys
}

// Update sets each of other's keys, as Python's dict.update does.
func (d *Dict) Update(other *Dict) {
	for key, v := range other.All() {
		d.Set(key, v)
	}
}

// Clone returns a new dict that shares d's values.
func (d *Dict) Clone() *Dict {
	clone := &Dict{entries: make([]entry, 0, d.Len()), ordered: d.IsOrdered()}
	clone.Update(d)
	return clone
}

// Sharing returns a copy of d that uses the memory of like wherever the two are equal. Nobody may change it, d or like afterwards.
func (d *Dict) Sharing(like *Dict) *Dict {
	shared := &Dict{entries: slices.Clone(d.entries), index: d.index}
	sameKeys := d.Len() == like.Len()
	for at, own := range d.entries {
		found := like.find(keyID(own.key))
		if sameKeys = sameKeys && found == at; found < 0 {
			continue
		}
		// Unlike Python's equality, this tells 1 from 1.0 and True.
		if other := like.entries[found]; reflect.DeepEqual(other.key, own.key) {
			if !reflect.DeepEqual(other.value, own.value) {
				other.value = own.value
			}
			shared.entries[at] = other
		}
	}
	if sameKeys && like != nil {
		shared.index = like.index
	}
	return shared
}
