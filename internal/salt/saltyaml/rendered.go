package saltyaml

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/mark/standin"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

const (
	reshaped = "what a node reported would change the shape of the YAML here; print it with | json, or in a block with | indent"
	misread  = "a secret would be read as YAML here; print it with | json, or in a block with | indent"
)

// notInYAML finds what a string may hold in JSON but not in YAML: some escapes, control characters and line breaks.
// An escaped backslash is taken too, lest its second half be read as the start of an escape.
var notInYAML = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\\(\\|/|u[dD][89a-fA-F])|[\x7f-\x9f\x{2028}\x{2029}\x{fffe}\x{ffff}]`)
})

// ParseRendered is [Parse] for what a template wrote. It refuses a text whose shape a node's data has
// changed, marks the scalars that hold such data, and adds the text's secrets to secrets. Either set may be nil.
func ParseRendered(text string, data *reported.Set, secrets *secret.Set) (Document, error) {
	root, err := compose(source.Text([]byte(text)))
	if err != nil {
		return Document{}, withoutSecret(err, text, secrets)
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
		return document, withoutSecret(err, text, secrets)
	}
	followSecrets(text, document.Value, secrets)
	secrets.Add(document.Secrets...)
	return document, nil
}

// withoutSecret rewords an error that a secret has caused, since it may quote a part of it, such as a tag or an alias.
func withoutSecret(err error, text string, secrets *secret.Set) error {
	fault, isFault := errors.AsType[*Error](err)
	if !isFault || !secrets.Holds(text) {
		return err
	}
	_, hiddenErr := Load(secrets.Hide(text))
	if hidden, fails := errors.AsType[*Error](hiddenErr); fails && hidden.Message == secrets.Hide(fault.Message) {
		return err
	}
	return &Error{Line: fault.Line, Message: misread}
}

// ParseRenderedJSON is [ParseRendered] for JSON.
func ParseRenderedJSON(text string, data *reported.Set, secrets *secret.Set) (Document, error) {
	loaded, err := value.ParseJSON([]byte(text))
	if err != nil {
		return Document{}, &Error{Message: "invalid JSON: " + err.Error()}
	}
	if data.Has(text) {
		if loaded, err = markJSON(text, loaded, data); err != nil {
			return Document{}, err
		}
	}
	followSecrets(text, loaded, secrets)
	return Document{Value: loaded}, nil
}

// markJSON checks the shape of a text that holds a node's data, and marks that data in what was loaded from it.
func markJSON(text string, loaded any, data *reported.Set) (any, error) {
	// JSON is nearly YAML, in which a stand-in needs no quotes.
	shadow, _ := data.Shadow(text)
	asYAML := notInYAML().ReplaceAllString(text, "_")
	data.AddMixed(asYAML, notInYAML().ReplaceAllString(shadow, "_"))
	checked, err := ParseRendered(asYAML, data, nil)
	if err != nil {
		return nil, err
	}
	// The two read some texts differently, so all that is not plainly the author's is the node's.
	own := map[string]bool{}
	for _, text := range value.Texts(checked.Value) {
		own[text] = true
	}
	for _, text := range data.Within(checked.Value) {
		own[text] = false
	}
	return reported.Adopt(data, loaded, slices.DeleteFunc(value.Texts(loaded), func(text string) bool { return own[text] })), nil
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
	if node.Kind != meant.Kind || ownTag(node) != ownTag(meant) {
		return node
	}
	if !standin.Alike(node.Anchor, meant.Anchor) || !standin.Alike(node.Value, meant.Value) {
		return node
	}
	if standin.In(meant.Value) {
		if node.Style == 0 && strings.Contains(meant.Value, reported.Commented) && !strings.Contains(node.Value, "#") {
			return node
		}
		node.Value = strings.Clone(node.Value)
		data.AddMixed(node.Value, meant.Value)
	} else if node.Kind == yaml.ScalarNode && node.Style != meant.Style {
		return node // "false" is not false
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
