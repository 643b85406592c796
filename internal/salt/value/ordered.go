package value

// Ordered returns a copy of v whose dicts are like Python's OrderedDict, which Salt makes of an SLS.
// The only difference is that the yaml filter leaves their keys unsorted.
func Ordered[T any](v T) T {
	made := copier{}
	copied, _ := made.copy(v).(T)
	for _, container := range made {
		if dict, isDict := container.(*Dict); isDict {
			dict.ordered = true
		}
	}
	return copied
}

// NewOrderedDict returns an empty dict of that kind.
func NewOrderedDict() *Dict { return &Dict{ordered: true} }

// IsOrdered reports whether d is of that kind.
func (d *Dict) IsOrdered() bool { return d != nil && d.ordered }
