package saltyaml

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/value"
)

// merge is what follows a "<<" key.
type merge struct {
	value any
	place Place
}

// flatten returns own with the merged keys in front of it, and rewrites node to match.
// A key of own wins over a merged one, and in a list the earlier mapping wins.
func flatten(node *yaml.Node, own *value.Dict, merges []merge) (*value.Dict, error) {
	var mappings []merge
	for _, m := range merges {
		list, isList := m.value.(*value.List)
		if !isList {
			mappings = append(mappings, m)
			continue
		}
		for i, item := range slices.Backward(list.Items) {
			mappings = append(mappings, merge{item, m.place.Child(i)})
		}
	}
	flat := value.NewDict()
	places := value.NewDict()
	for _, m := range mappings {
		dict, ok := m.value.(*value.Dict)
		if !ok {
			return nil, &Error{m.place.Line, "<< takes a mapping or a list of mappings"}
		}
		for i, key := range dict.Keys() {
			if !own.Has(key) {
				flat.Set(key, dict.At(key))
				places.Set(key, m.place.Child(i))
			}
		}
	}
	var content []*yaml.Node
	for _, v := range places.All() {
		place := v.(Place)
		content = append(content, &yaml.Node{Line: place.Line}, place.node)
	}
	node.Content = append(content, node.Content...)
	flat.Update(own)
	return flat, nil
}
