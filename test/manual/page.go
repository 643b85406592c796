// Package manual follows the task pages of the manual as a reader would, so that they cannot drift from the programs.
// CONTRIBUTING.md says how to write such a page.
package manual

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// root is the checkout, as tests in a folder of test/ see it.
const root = "../.."

// Master is the host of a block that names none.
const Master = "the master"

// Block is a fenced block of commands or a file, with what the page shows as its output.
type Block struct {
	// Place is the page and the line.
	Place   string
	Heading string
	Hosts   []string
	Text    string
	// Path is where the reader saves the text. It is empty for commands.
	Path  string
	Shown string

	// words are those of the opening fence: the language, and then the options.
	words []string
}

var (
	hostsLine = regexp.MustCompile(`^# On (.+)\n`)
	pathLine  = regexp.MustCompile(`^# (/\S+)\n`)
	options   = []string{"not-run", "fails", "refused", "retry", "agree"}
)

// Has reports whether the block's fence has an option.
func (b Block) Has(option string) bool { return slices.Contains(b.words[1:], option) }

// Read returns the blocks of a page of docs/tasks.
func Read(t testing.TB, page string) []Block {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, "docs", "tasks", page))
	require.NoError(t, err)
	var blocks []Block
	for _, block := range fenced(page, string(text)) {
		require.NotEmpty(t, block.words, "%s: name the block's language", block.Place)
		require.Subset(t, options, block.words[1:], block.Place)
		if block.words[0] == "text" {
			require.NotEmpty(t, blocks, "%s: output must follow its commands", block.Place)
			blocks[len(blocks)-1].Shown += block.Text
			continue
		}
		block.Hosts = []string{Master}
		if match := hostsLine.FindStringSubmatch(block.Text); match != nil {
			block.Hosts = regexp.MustCompile(`, | and `).Split(match[1], -1)
		}
		if match := pathLine.FindStringSubmatch(block.Text); match != nil {
			block.Path = match[1]
		}
		isUsable := block.words[0] == "sh" || block.Path != "" || block.Has("not-run")
		require.True(t, isUsable, "%s: begin the file with its path in a comment", block.Place)
		blocks = append(blocks, block)
	}
	return blocks
}

func fenced(page, text string) (blocks []Block) {
	var heading string
	var open *Block
	for i, line := range strings.Split(text, "\n") {
		words, isFence := strings.CutPrefix(line, "```")
		switch {
		case isFence && open == nil:
			open = &Block{Place: fmt.Sprint(page, ":", i+1), Heading: heading, words: strings.Fields(words)}
		case isFence:
			blocks, open = append(blocks, *open), nil
		case open != nil:
			open.Text += line + "\n"
		case strings.HasPrefix(line, "#"):
			heading = strings.TrimLeft(line, "# ")
		}
	}
	return blocks
}
