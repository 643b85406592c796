package value

// DeepCopy returns v with every list and dict in it made anew. What was shared
// within v is shared within the copy.
func DeepCopy[T any](v T) T {
	copied, _ := copier{}.copy(v).(T)
	return copied
}

// copier maps each list and dict that it has met to its copy.
type copier map[any]any

func (c copier) copy(v any) any {
	switch v := v.(type) {
	case Tuple:
		return Tuple(c.items(v))
	case *List:
		if _, met := c[v]; !met {
			list := &List{}
			c[v] = list
			list.Items = c.items(v.Items)
		}
		return c[v]
	case *Dict:
		if _, met := c[v]; !met {
			dict := &Dict{entries: make([]entry, 0, v.Len()), ordered: v.IsOrdered()}
			c[v] = dict
			for key, item := range v.All() {
				dict.Set(key, c.copy(item))
			}
		}
		return c[v]
	}
	return v
}

func (c copier) items(items []any) []any {
	copied := make([]any, len(items))
	for i, item := range items {
		copied[i] = c.copy(item)
	}
	return copied
}
