package saltyaml

import (
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

const reshaped = "what a node reported would change the shape of the YAML here; print it with | json, or in a block with | indent"

// ParseRendered is [Parse] for what a template wrote. It refuses a text whose shape a node's data has
// changed, marks the scalars that hold such data, and adds the text's secrets to secrets. Either set may be nil.
func ParseRendered(text string, data *reported.Set, secrets *secret.Set) (Document, error) {
	root, err := compose(source.Text([]byte(text)))
	if err != nil {
		return Document{}, err
	}
	if shadow, found := data.Shadow(text); found {
		meant, err := compose(source.Text([]byte(shadow)))
		if err != nil || (root == nil) != (meant == nil) && strings.TrimSpace(text) != "" {
			return Document{}, &Error{Line: firstDifference(text, shadow), Message: reshaped}
		}
		if root != nil {
			if fault := compareShapes(root, meant, data); fault != nil {
				return Document{}, errorAt(fault, reshaped)
			}
		}
	}
	document, err := build(root, false)
	if err != nil || secrets == nil {
		return document, err
	}
	followSecrets(text, document.Value, secrets)
	secrets.Add(document.Secrets...)
	return document, nil
}

// ParseRenderedJSON is [ParseRendered] for JSON.
func ParseRenderedJSON(text string, data *reported.Set, secrets *secret.Set) (Document, error) {
	loaded, err := value.ParseJSON([]byte(text))
	if err != nil {
		return Document{}, &Error{Message: "invalid JSON: " + err.Error()}
	}
	if data.Has(text) {
		// JSON is nearly YAML, in which a stand-in needs no quotes.
		checked, err := ParseRendered(text, data, nil)
		if err != nil {
			return Document{}, err
		}
		loaded = reported.Adopt(data, loaded, data.Within(checked.Value))
	}
	followSecrets(text, loaded, secrets)
	return Document{Value: loaded}, nil
}

// followSecrets marks what a secret was read as, since escapes, comments and numbers can make it something else.
func followSecrets(text string, loaded any, secrets *secret.Set) {
	if !secrets.Holds(text) {
		return
	}
	made := value.Texts(loaded)
	secrets.Follow([]string{text}, made, func() []string {
		if hidden, err := Load(secrets.Hide(text)); err == nil {
			return value.Texts(hidden)
		}
		return made
	})
}

func firstDifference(text, shadow string) int {
	return 1 + strings.Count(text[:min(len(text), len(standin.Around(shadow)[0]))], "\n")
}

// compareShapes returns the first node that is not as meant, or nil.
func compareShapes(node, meant *yaml.Node, data *reported.Set) *yaml.Node {
	if node.Kind != meant.Kind || !alike(node.Anchor, meant.Anchor) || ownTag(node) != ownTag(meant) || !alike(node.Value, meant.Value) {
		return node
	}
	if standin.In(meant.Value) {
		if node.Style == 0 && strings.Contains(meant.Value, reported.Commented) && !strings.Contains(node.Value, "#") {
			return node
		}
		node.Value = strings.Clone(node.Value)
		data.AddMixed(node.Value, meant.Value)
	}
	for i, child := range node.Content {
		if i == len(meant.Content) {
			return child
		}
		if fault := compareShapes(child, meant.Content[i], data); fault != nil {
			return fault
		}
	}
	if len(node.Content) < len(meant.Content) {
		return node
	}
	return nil
}

// ownTag returns a tag that was written, or that of the merge key.
func ownTag(node *yaml.Node) string {
	if node.Style&yaml.TaggedStyle != 0 || node.Tag == "!!merge" {
		return node.Tag
	}
	return ""
}

// alike reports whether text has all that the author wrote, apart from the layout and quotes that serializers choose by the data.
func alike(text, meant string) bool {
	if text == meant {
		return true
	}
	bare := func(character rune) rune {
		if unicode.IsSpace(character) || strings.ContainsRune(`'"\`, character) {
			return -1
		}
		return character
	}
	_, aligned := standin.Gaps(strings.Map(bare, text), strings.Map(bare, meant))
	return aligned && standin.In(meant)
}
