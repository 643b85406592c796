package tree

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
)

// EventsDir is the folder of the state tree that holds the reactor's rules and the schedule.
const EventsDir = "_events"

// SecretInTree says why a value may not be written there.
const SecretInTree = "a !secret is written out here, but every node can read the state tree; keep the value in pillar, and read it in a state"

const (
	secretTag = "!secret"
	// printed stands for what a template prints.
	printed = "\ue000"
)

var secretPatterns = sync.OnceValue(func() (p struct{ jinja, word *regexp.Regexp }) {
	p.jinja = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`)
	p.word = regexp.MustCompile(`^(?:[\w.-]+=)?!secret `)
	return p
})

// TakesSecretTag reports whether orch itself reads a file of the state tree as YAML. In any other, the tag is some other program's.
func TakesSecretTag(name string) bool {
	return path.Ext(name) == ".sls" || path.Dir(name) == EventsDir
}

// WrittenSecret returns an error for the first value of a file that is marked !secret, and that no template prints.
func WrittenSecret(name, text string) error {
	if !strings.Contains(text, secretTag) {
		return nil
	}
	flat := secretPatterns().jinja.ReplaceAllStringFunc(text, func(tag string) string {
		breaks := strings.Repeat("\n", strings.Count(tag, "\n"))
		if tag[1] == '{' {
			return printed + breaks
		}
		return breaks
	})
	var root yaml.Node
	if yaml.Unmarshal([]byte(flat), &root) != nil {
		return nil // only a rendering can tell its tags from its text
	}
	if found := findSecret(&root, false); found != nil {
		return source.Position{File: name, Line: found.Line}.Errorf("%w", source.Unreadable(SecretInTree))
	}
	return nil
}

// findSecret also takes a quoted word such as "key=!secret x" for one, in a list of arguments.
func findSecret(node *yaml.Node, inArguments bool) *yaml.Node {
	marked := node.Tag == secretTag || inArguments && secretPatterns().word.MatchString(node.Value)
	if marked && !isPrinted(node) && (node.Value != "" || len(node.Content) > 0) {
		return node
	}
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode {
			inArguments = i%2 == 1 && slices.Contains([]string{"arg", "args"}, node.Content[i-1].Value)
		}
		if found := findSecret(child, inArguments); found != nil {
			return found
		}
	}
	return nil
}

func isPrinted(node *yaml.Node) bool {
	return strings.Contains(node.Value, printed) || slices.ContainsFunc(node.Content, isPrinted)
}
