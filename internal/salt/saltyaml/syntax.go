package saltyaml

import (
	"errors"
	"io"
	"slices"
	"sort"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/source"
)

// compose returns the root node of the text's only document, or nil.
//
// It uses v3 of the library, which keeps to libyaml as Salt's parser does. v4
// refuses the folded lines that `key: {{ dict | yaml }}` writes.
func compose(text string) (*yaml.Node, error) {
	documents, err := decode(text)
	if err != nil && strings.Contains(text, "?") && !strings.Contains(text, hiddenMark) {
		text = hideMarks(text)
		documents, err = decode(text)
		restoreMarks(documents)
	}
	switch {
	case err != nil:
		return nil, syntaxError(text)
	case len(documents) > 1:
		return nil, errorAt(documents[1], "a second YAML document starts here; a file holds only one")
	case len(documents) == 0:
		return nil, nil
	}
	return documents[0].Content[0], nil
}

// hiddenMark stands for a question mark inside a word, as in [http://host/?page=1].
// In brackets the library ends the word there, and Salt does not.
const hiddenMark = "\U0010FFFD"

func hideMarks(text string) string {
	var hidden strings.Builder
	for i := range len(text) {
		if text[i] == '?' && i > 0 && !strings.ContainsRune(" \t\r\n[{,", rune(text[i-1])) {
			hidden.WriteString(hiddenMark)
		} else {
			hidden.WriteByte(text[i])
		}
	}
	return hidden.String()
}

func restoreMarks(nodes []*yaml.Node) {
	for _, node := range nodes {
		node.Value = strings.ReplaceAll(node.Value, hiddenMark, "?")
		restoreMarks(node.Content)
	}
}

// decode returns at most two documents.
func decode(text string) ([]*yaml.Node, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var documents []*yaml.Node
	for len(documents) < 2 {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, &document)
	}
	return documents, nil
}

// syntaxError returns the fault of a text that does not parse, at the line to mend.
//
// The parser names the start of the block that holds the fault, or no line at
// all. The line to mend is the last of the shortest start that fails in the same way.
func syntaxError(text string) error {
	if line := source.InvalidLine(text); line > 0 {
		return &Error{Line: line, Message: "invalid YAML: " + source.NotUTF8}
	}
	lines := slices.Collect(strings.Lines(text))
	fault := func(count int) string {
		// For a block on the very first line, the parser would name where it stopped instead.
		if _, err := decode("\n" + strings.Join(lines[:count], "")); err != nil {
			return err.Error()
		}
		return ""
	}
	whole := fault(len(lines))
	line := sort.Search(len(lines), func(count int) bool { return fault(count) == whole })
	message := strings.TrimPrefix(whole, "yaml: ")
	if strings.HasPrefix(message, "line ") {
		_, message, _ = strings.Cut(message, ": ")
	}
	// A no-break space joins its line to the next, so the parser stops one line late.
	for at := line; at >= max(line-1, 1); at-- {
		if strings.Contains(lines[at-1], ":\u00a0") || strings.HasPrefix(strings.TrimLeft(lines[at-1], " -"), "\u00a0") {
			return &Error{Line: at, Message: "invalid YAML: this line has a no-break space (U+00A0); type a plain space instead"}
		}
	}
	return &Error{Line: line, Message: "invalid YAML: " + message + remedy(message)}
}

func remedy(message string) string {
	for _, known := range [][2]string{
		{"control characters", "save the file as UTF-8 text"},
		{"mapping values are not allowed", `quote a value that holds ": ", or check the indentation`},
		{"unexpected end of stream", "close the quote"},
		{"expected ','", "close the bracket, or quote the value"},
		{"expected key", "check the indentation and the quotes"},
		{"expected '-'", "check the indentation and the quotes"},
		{"tab character", "indent with spaces"},
		{"cannot start any token", "indent with spaces, and quote a value that starts with %, @ or `"},
		{"alphabetic or numeric", "quote a value that starts with * or &"},
	} {
		if strings.Contains(message, known[0]) {
			return "; " + known[1]
		}
	}
	return ""
}
