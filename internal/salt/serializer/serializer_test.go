package serializer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/serializer"
	"orch/internal/salt/value"
)

func TestDump(t *testing.T) {
	data := value.NewDict("b", value.NewList(1, "é😀<"), "a", value.NewDict())
	for _, c := range []struct {
		format  string
		options *value.Dict
		want    string
	}{
		{"json", nil, `{"b": [1, "é😀<"], "a": {}}`},
		{"json", value.NewDict("ensure_ascii", true, "separators", value.Tuple{",", ":"}), `{"b":[1,"\u00e9\ud83d\ude00<"],"a":{}}`},
		{"json", value.NewDict("indent", 1, "sort_keys", true), "{\n \"a\": {},\n \"b\": [\n  1,\n  \"é😀<\"\n ]\n}"},
		{"yaml", nil, "a: {}\nb: [1, \"\\xE9\\U0001F600<\"]\n"},
	} {
		text, err := serializer.Dump(c.format, data, c.options)
		require.NoError(t, err)
		assert.Equal(t, c.want, text)
		loaded, err := serializer.Load(c.format, text)
		require.NoError(t, err)
		assert.True(t, value.Equal(data, loaded), text)
	}
	_, err := serializer.Dump("json", data, value.NewDict("width", 3))
	assert.ErrorContains(t, err, `no option "width"`)
	_, err = serializer.Dump("plist", data, nil)
	assert.ErrorContains(t, err, "not supported")
}
