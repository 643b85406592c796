package manual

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

// sources returns the text of each file under the folders whose name is wanted.
func sources(t *testing.T, wanted func(name string) bool, folders ...string) (texts []string) {
	checkout := os.DirFS(root)
	for _, folder := range folders {
		require.NoError(t, fs.WalkDir(checkout, folder, func(name string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || !wanted(name) {
				return err
			}
			text, err := fs.ReadFile(checkout, name)
			texts = append(texts, string(text))
			return err
		}))
	}
	return texts
}

func isTest(name string) bool { return strings.HasSuffix(name, "_test.go") }

func readPage(t *testing.T, name string) string {
	text, err := os.ReadFile(path.Join(root, "docs", name))
	require.NoError(t, err)
	return string(text)
}

func TestEachMessageInTroubleshootingIsInTheSource(t *testing.T) {
	isProduct := func(name string) bool {
		return !isTest(name) && slices.Contains([]string{".go", ".sls", ".jinja", ".sh"}, path.Ext(name))
	}
	product := sources(t, isProduct, "cmd", "deploy", "internal", "master", "minion", "orchestrate", "states")
	rows := regexp.MustCompile("(?m)^\\| (`.*?) \\|").FindAllStringSubmatch(readPage(t, "troubleshooting.md"), -1)
	require.NotEmpty(t, rows)

	for _, row := range rows {
		for _, quoted := range regexp.MustCompile("`(.*?)`").FindAllStringSubmatch(row[1], -1) {
			// Where the page has an ellipsis, the source has a verb of fmt or joins two texts.
			message := regexp.MustCompile(strings.ReplaceAll(regexp.QuoteMeta(quoted[1]), "…", ".*"))
			assert.True(t, slices.ContainsFunc(product, message.MatchString), "no source has the message %q", quoted[1])
		}
	}
}

func TestEachTaskPageIsFollowedByATestAndAdmitsWhatIsNotRun(t *testing.T) {
	tests := strings.Join(sources(t, isTest, "test/e2e", "test/lab"), "\n")
	support := readPage(t, "support.md")
	pages, err := os.ReadDir(path.Join(root, "docs", "tasks"))
	require.NoError(t, err)

	for _, page := range pages {
		assert.True(t, strings.Contains(tests, `"`+page.Name()+`"`), "no test follows %s", page.Name())
		for _, block := range Read(t, page.Name()) {
			link := "tasks/" + page.Name() + "#" + strings.ReplaceAll(strings.ToLower(block.Heading), " ", "-")
			isAdmitted := !block.Has("not-run") || strings.Contains(support, link)
			assert.True(t, isAdmitted, "%s is not run, and support.md has no link to %s", block.Place, link)
		}
	}
}

func TestFindComparesWholeLinesAndRemembersSamples(t *testing.T) {
	const output = "web2:  True\nweb1: True\n15:04:05 took 1.25s\norch1.secret\n2 ok (job ABCDEFGHIJ)\n"
	samples := Samples{}

	require.NoError(t, samples.Find("web1: True\n...\nweb2: ...\n09:00:00 took 18ms\n2 ok (job K7Q2M4XW4D)", output))
	require.NoError(t, samples.Find("orch1.abc...", "orch1.secret"))

	assert.Equal(t, "undo ABCDEFGHIJ orch1.secret 2", samples.fillIn("undo K7Q2M4XW4D orch1.abc... 2"))
	for _, wrong := range []string{"web1: False", "web1:", "True", "3 ok (job ZZZZZZZZZ7)", "2 ok (job ZZZZZ7)"} {
		assert.Error(t, samples.Find(wrong, output), wrong)
	}
	assert.Error(t, samples.Find("2 ok (job K7Q2M4XW4D)", "2 ok (job BBBBBBBBBB)"), "a sample keeps its value")
}
