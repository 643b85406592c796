package saltyaml

import "go.yaml.in/yaml/v3"

// Place is where a value was written. The zero Place is nowhere, and so are its children.
type Place struct {
	// Line counts from 1. For a dict's member it is the line of the key.
	Line int
	node *yaml.Node
}

// Child returns the place of a list's or a dict's i-th member, as it was loaded.
// Where there is none, it returns p's own line.
func (p Place) Child(i int) Place {
	node := p.node
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	switch {
	case node == nil:
	case node.Kind == yaml.MappingNode && 2*i < len(node.Content):
		return Place{node.Content[2*i].Line, node.Content[2*i+1]}
	case node.Kind == yaml.SequenceNode && i < len(node.Content):
		return Place{node.Content[i].Line, node.Content[i]}
	}
	return Place{Line: p.Line}
}

// Plain reports whether a scalar was written with no quotes, no tag and no block.
func (p Place) Plain() bool { return p.node != nil && p.node.Style == 0 }

// Spelling returns how a number was written that was probably meant as text: see [Surprise].
func (p Place) Spelling() (string, bool) {
	node := p.node
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node == nil || node.Style != 0 || !surprising(node.Value, plain(node.Value)) {
		return "", false
	}
	return node.Value, true
}
