package display_test

import (
	"strings"
	"testing"
	"unicode"

	"github.com/stretchr/testify/require"

	"orch/internal/rpc/wire"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/internal/view/display"
)

// FuzzAReturnStaysText writes any return in each of orchctl's formats.
func FuzzAReturnStaysText(f *testing.F) {
	const loud = "\x1b[2J\u009b\r\u202e\xff"
	state := value.NewDict("result", false, "comment", loud, "__run_num__", 0, "duration", 1.5, "changes", value.NewDict("diff", "-a\n+"+loud))
	for _, returned := range []any{loud, value.NewList(value.Bytes(loud), nil), value.NewDict("file_|-"+loud+"_|-a_|-managed", state)} {
		data, err := wire.Marshal(returned)
		require.NoError(f, err)
		f.Add(data)
	}
	steers := func(r rune) bool { return r != '\n' && r != '\t' && unicode.IsControl(r) }
	f.Fuzz(func(t *testing.T, data []byte) {
		returned, err := wire.Unmarshal(data)
		if err != nil {
			return
		}
		var text strings.Builder
		display.Value(&text, returned, display.Options{Verbose: true})
		// What cannot be written in a format is an error, and nothing is shown.
		json, _ := value.JSON(returned)
		yaml, _ := saltyaml.Dump(returned, saltyaml.DumpOptions{Width: -1})
		for _, shown := range []string{text.String(), display.JSON(string(json)), yaml} {
			require.False(t, strings.ContainsFunc(shown, steers), "%q", shown)
		}
	})
}
