package saltyaml

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// A release is a name, so 1.10 is not 1.1 and 010 is not 10. Where releases are written,
// a number that would print otherwise than it is spelt is read as text.

// NamesReleases reports whether the key at path, in a pillar or in grains, holds releases, their versions or migrations.
func NamesReleases(path ...string) bool {
	return path[0] == "releases" || slices.Equal(path, []string{"release"}) || slices.Equal(path, []string{"migrations", "skip"})
}

// LoadNames is [Load] for a text in which any number may be a name.
func LoadNames(text string) (any, error) {
	root, err := compose(source.Text([]byte(text)))
	if root == nil {
		return nil, err
	}
	keepSpelling(root)
	b := builder{anchors: map[*yaml.Node]anchored{}}
	return b.build(root)
}

// keepReleases applies that rule to a mapping that may be a pillar or grains.
func keepReleases(mapping *yaml.Node, under ...string) {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		key, held := mapping.Content[i].Value, mapping.Content[i+1]
		switch {
		case key == "release" && (held.Kind == yaml.MappingNode || held.Kind == yaml.SequenceNode):
			// That is a state with this ID, or somebody else's data.
		case key == "releases" && held.Kind == yaml.SequenceNode:
		case len(under) == 0 && NamesReleases(key), len(under) == 1 && NamesReleases(under[0], key):
			keepSpelling(held)
		case len(under) == 0 && key == "migrations":
			keepReleases(held, key)
		}
	}
}

func keepSpelling(node *yaml.Node) {
	if node.Kind == yaml.AliasNode && node.Alias.Kind == yaml.ScalarNode {
		node = node.Alias
	}
	for _, child := range node.Content {
		keepSpelling(child)
	}
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return
	}
	switch number := plain(node.Value).(type) {
	case int, float64:
		if value.Str(number) != node.Value {
			node.Style = yaml.SingleQuotedStyle
		}
	}
}
