package file_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/modules/file"
	"orch/minion/internal/state/statetest"
)

func TestTidiedRemovesOnlyWhatIsDue(t *testing.T) {
	for want, arguments := range map[string][]any{
		"old":                     {"age", 7},
		"large":                   {"size", "1K"},
		"old large":               {"age", 7, "size", 1024},
		"":                        {"age", 7, "size", 1024, "age_size_logical_operator", "and"},
		"other/young other":       {"matches", value.NewList("young", "other", "kept"), "exclude", "spared", "rmdirs", true},
		"other/young old large":   {"exclude", "spared"},
		"other/young":             {"matches", ".*/other/", "full_path_match", true},
		"other/young kept/spared": {"matches", value.NewList("young", "spared")},
	} {
		b := statetest.New(t, file.States())
		b.Write("large", strings.Repeat("x", 1024))
		b.Write("kept/spared", "")
		b.Write("other/young", "")
		then := time.Now().AddDate(0, 0, -8)
		require.NoError(t, os.Chtimes(b.Write("old", ""), then, then))
		changes, err := b.Try("file.tidied", append(arguments, "name", b.Path(""))...)
		require.NoError(t, err)
		assert.Equal(t, want, strings.ReplaceAll(strings.Join(value.Texts(changes.At("removed")), " "), b.Path("")+"/", ""), arguments)
		for name := range strings.FieldsSeq(want) {
			assert.NoFileExists(t, b.Path(name))
		}
	}
}
