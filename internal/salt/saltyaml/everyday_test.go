package saltyaml

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const everydaySLS = `---
# A comment
include:
- base   # beside a value
- .other

/etc/motd:
  file.managed:
    - mode: '0644'
    - source: salt://motd?saltenv=base#x
    - context: {"name": "é", ports: [80, -1, a b, {}], url: http://a/b}
    - empty:
    -
    - - nested
    - contents: |
        one
          two # no comment

        three

    - text: |-
        end
    - require:
      - pkg: a:b
"quoted key" :
  alone
`

// outline is all that the package reads of a node. Of a scalar's tag that is only whether it merges.
func outline(node *yaml.Node) string {
	tag := node.Tag
	if node.Kind == yaml.ScalarNode && tag != "!!merge" {
		tag = ""
	}
	text := fmt.Sprintf("(%d %d %q %q %q line %d", node.Kind, node.Style, tag, node.Anchor, node.Value, node.Line)
	for _, member := range node.Content {
		text += outline(member)
	}
	return text + ")"
}

// agrees reports whether text is everyday YAML, and fails if the library then reads it otherwise.
func agrees(t *testing.T, text string) bool {
	root := composeEveryday(text)
	if root == nil {
		return false
	}
	documents, err := decode(text)
	require.NoError(t, err, "%q", text)
	require.Len(t, documents, 1, "%q", text)
	require.Equal(t, outline(documents[0].Content[0]), outline(root), "%q", text)
	return true
}

func TestEverydayYAMLIsReadAsTheLibraryReadsIt(t *testing.T) {
	require.True(t, agrees(t, everydaySLS))
	pieces := []string{
		"\n", "\n", "\n ", "\n  ", "\n    ", " ", " ", "- ", "- ", "-", ": ", ": ", ":", ":\n", "a", "b c", "1", "é", "#", " # c", "'", `"`, "'q'", `"q"`,
		"[", "]", "{", "}", ",", ", ", "|", "|\n  ", "|-\n    ", "|+", ">", "?", "? ", "&a ", "*a", "!", "<<", "---", "...", "%", `\`, "\t", "\r", "\u0085", "\u00a0",
	}
	random, lines := rand.New(rand.NewPCG(1, 2)), strings.SplitAfter(everydaySLS, "\n")
	const tries = 60_000
	taken := 0
	for range tries {
		from := random.IntN(len(lines))
		text := strings.Join(lines[from:min(len(lines), from+1+random.IntN(8))], "")
		for range random.IntN(4) {
			at := random.IntN(len(text) + 1)
			text = text[:at] + pieces[random.IntN(len(pieces))] + text[min(len(text), at+random.IntN(3)):]
		}
		if agrees(t, text) {
			taken++
		}
	}
	require.Greater(t, taken, tries/10)
}

func FuzzEverydayYAML(f *testing.F) {
	f.Add(everydaySLS)
	f.Add("a: [b, {c: d}]\ne:\n- |\n  f\n")
	f.Fuzz(func(t *testing.T, text string) { agrees(t, text) })
}
