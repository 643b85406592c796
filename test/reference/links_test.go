package reference

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	fenced  = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	quoted  = regexp.MustCompile("`[^`\n]*`")
	link    = regexp.MustCompile(`[^\\]\]\(([^)\s:]+)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	// GitHub leaves these out of a heading's anchor.
	punctuation = regexp.MustCompile(`[^\w -]`)
)

// pages returns the text of each Markdown file, without its blocks of code.
func pages(t *testing.T) map[string]string {
	repository, found := os.DirFS(root), map[string]string{}
	require.NoError(t, fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "bin", "dist", "node_modules", "testdata"}, entry.Name()) {
			return fs.SkipDir
		}
		if path.Ext(name) == ".md" {
			found[name] = fenced.ReplaceAllString(read(t, name), "")
		}
		return err
	}))
	return found
}

func anchors(page string) (names []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	all, linked := pages(t), map[string]bool{}
	for name, page := range all {
		for _, match := range link.FindAllStringSubmatch(quoted.ReplaceAllString(page, "code"), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
				linked[target] = true
			}
			_, err := os.Stat(path.Join(root, target))
			if assert.NoError(t, err, "%s links to %s", name, match[1]) && anchor != "" {
				assert.True(t, slices.Contains(anchors(all[target]), anchor), "%s links to %s, which has no such heading", name, match[1])
			}
		}
	}
	require.Contains(t, all, "docs/reference/README.md")
	for name := range all {
		assert.True(t, linked[name] || !strings.HasPrefix(name, "docs/"), "no page links to %s", name)
	}
}
