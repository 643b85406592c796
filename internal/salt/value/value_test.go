package value_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"orch/internal/salt/value"
)

func parse(t *testing.T, text string) any {
	v, err := value.ParseJSON([]byte(text))
	require.NoError(t, err)
	return v
}

func containingItself() *value.List {
	list := value.NewList(1)
	list.Append(list)
	return list
}

func TestReprIsPythons(t *testing.T) {
	for want, v := range map[string]any{
		"(None, True, False, -3)":             value.Tuple{nil, true, false, -3},
		"[1.0, 0.0001, 1e-05, 1e+16, 2.5]":    value.ListOf([]float64{1, 1e-4, 1e-5, 1e16, 2.5}),
		"[inf, -inf, nan]":                    value.NewList(math.Inf(1), math.Inf(-1), math.NaN()),
		`["it's", '"', '\'"', '\\\n\r\t']`:    value.ListOf([]string{"it's", `"`, `'"`, "\\\n\r\t"}),
		`'é😀\x00\xa0\u200b\U000e0001'`:        "é😀\x00\u00a0\u200b\U000e0001",
		`b'a\xc3\xa9'`:                        value.Bytes("aé"),
		"{1: (), ('a',): {}, None: [[], []]}": value.NewDict(1, value.Tuple{}, value.Tuple{"a"}, value.NewDict(), nil, value.NewList(value.NewList(), value.NewList())),
		"[1, [...]]":                          containingItself(),
		"{'a': 1, 'b': 2}":                    value.FromMap(map[string]int{"b": 2, "a": 1}),
	} {
		assert.Equal(t, want, value.Repr(v))
	}
	assert.Equal(t, "it's", value.Str("it's"))
}

func TestTruthAndTypeNames(t *testing.T) {
	for name, pair := range map[string][2]any{
		"bool": {false, true}, "int": {0, -1}, "float": {0.0, 0.1}, "str": {"", "0"}, "bytes": {value.Bytes(""), value.Bytes("a")},
		"tuple": {value.Tuple{}, value.Tuple{nil}}, "list": {value.NewList(), value.NewList(0)}, "dict": {value.NewDict(), value.NewDict(0, 0)},
	} {
		assert.False(t, value.Truthy(pair[0]), name)
		assert.True(t, value.Truthy(pair[1]), name)
		assert.Equal(t, name, value.TypeName(pair[0]))
	}
	assert.False(t, value.Truthy(nil))
}

func TestKeysThatPythonFindsEqualAreOne(t *testing.T) {
	dict := value.NewDict(1, "int", 1.0, "float", true, "bool", "1", "text", value.Tuple{1, "a"}, "tuple")
	assert.Equal(t, "{1: 'bool', '1': 'text', (1, 'a'): 'tuple'}", value.Repr(dict))
	assert.False(t, dict.Has("(1, 'a')"))
}

func TestANilDictReadsAsEmpty(t *testing.T) {
	var dict *value.Dict
	assert.Nil(t, dict.At("a"))
	assert.Empty(t, dict.Keys())
	assert.Zero(t, dict.Clone().Len())
}

// The keys range past the size at which a dict starts to keep an index.
func TestDictKeepsOrderThroughChanges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dict, order, values := value.NewDict(), []any{}, map[any]any{}
		for turn, key := range rapid.SliceOfN(rapid.IntRange(-20, 20), 40, 120).Draw(t, "keys") {
			if _, had := values[-key]; key < 0 {
				gone, found := dict.Delete(-key)
				require.Equal(t, []any{values[-key], had}, []any{gone, found})
				order = slices.DeleteFunc(order, func(other any) bool { return other == -key })
				delete(values, -key)
				continue
			}
			if !slices.Contains(order, any(key)) {
				order = append(order, key)
			}
			dict.Set(key, turn)
			values[key] = turn
		}
		require.Equal(t, order, dict.Keys())
		for key, want := range values {
			require.Equal(t, want, dict.At(key))
		}
	})
}

func TestSharingChangesNothingThatCanBeRead(t *testing.T) {
	large := func(last ...any) *value.Dict {
		var pairs []any
		for i := range 40 {
			pairs = append(pairs, i+2, value.NewList(i))
		}
		return value.NewDict(append(pairs, last...)...)
	}
	dicts := []*value.Dict{
		value.NewDict(), value.NewDict(1, 1), value.NewDict(true, 1.0), large(), large("a", 1, "b", 2), large("b", 2, "a", true), large("a", 3, "c", 2),
	}
	for _, dict := range dicts {
		for _, like := range append(dicts, nil) {
			shared := dict.Sharing(like)
			assert.Equal(t, value.Repr(dict), value.Repr(shared))
			for _, key := range []any{1, 5, "a", "b", "c"} {
				assert.Equal(t, dict.At(key), shared.At(key))
			}
		}
	}
	assert.Same(t, dicts[3].At(5), dicts[4].Sharing(dicts[3]).At(5))
}

func TestEqual(t *testing.T) {
	assert.True(t, value.Equal(parse(t, `{"a": [1, true], "b": null}`), parse(t, `{"b": null, "a": [1.0, 1]}`)))
	assert.False(t, value.Equal(parse(t, `{"a": null}`), parse(t, `{"b": null}`)))
	assert.False(t, value.Equal(value.NewList(1), value.Tuple{1}))
	assert.False(t, value.Equal("1", 1))
	assert.False(t, value.Equal(containingItself(), containingItself()))
}

func TestDeepCopyKeepsSharingInsideOnly(t *testing.T) {
	shared := value.NewList()
	copied := value.DeepCopy(value.NewDict("a", shared, "b", value.Tuple{shared}))
	copied.At("a").(*value.List).Append(1)
	assert.Equal(t, "{'a': [1], 'b': ([1],)}", value.Repr(copied))
	assert.Empty(t, shared.Items)
	assert.Equal(t, "[1, [...]]", value.Repr(value.DeepCopy(containingItself())))
}

func TestMerge(t *testing.T) {
	for mergeLists, list := range map[bool]string{false: "[2, 3]", true: "[1, 2, 3]"} {
		into := parse(t, `{"a": {"l": [1, 2], "kept": 1}, "b": {"x": 1}}`).(*value.Dict)
		value.Merge(into, parse(t, `{"c": 1, "b": null, "a": {"l": [2, 3]}}`).(*value.Dict), mergeLists)
		assert.Equal(t, "{'a': {'l': "+list+", 'kept': 1}, 'b': None, 'c': 1}", value.Repr(into))
	}
}

func TestLookup(t *testing.T) {
	data := value.NewDict("a", parse(t, `["first", {"b": null}, "last"]`), 80, "port")
	for path, want := range map[string]any{"a:0": "first", "a:-1": "last", "a:b": nil, "a:1:b": nil, "80": "port"} {
		got, found := value.Lookup(data, path, ":")
		assert.True(t, found, path)
		assert.Equal(t, want, got, path)
	}
	for _, path := range []string{"", "b", "a:3", "a:-4", "a:0:0", "a:b:c"} {
		_, found := value.Lookup(data, path, ":")
		assert.False(t, found, path)
	}
}

func TestJSON(t *testing.T) {
	const text = `{"b":[1,1.0,null,true],"a":{"<é>":"\n"},"c":{}}`
	written, err := value.JSON(parse(t, text))
	require.NoError(t, err)
	assert.Equal(t, text, string(written))

	written, err = value.JSON(value.NewDict(1, math.Inf(1), nil, value.Tuple{}, false, 0))
	require.NoError(t, err)
	assert.Equal(t, `{"1":"inf","null":[],"false":0}`, string(written))

	_, err = value.JSON(containingItself())
	require.ErrorIs(t, err, value.ErrTooDeep)
	for _, bad := range []string{"", "[1", `{"a"}`, `{"a":}`, "1 2", strings.Repeat("[", 300) + strings.Repeat("]", 300)} {
		_, err := value.ParseJSON([]byte(bad))
		assert.Error(t, err, bad)
	}
}

func TestDumpsIsPythons(t *testing.T) {
	v := value.NewDict(10, value.Tuple{"é😀\n", math.Inf(-1)}, 9, value.NewDict())
	for want, style := range map[string]value.JSONStyle{
		`{"10": ["é😀\n", -Infinity], "9": {}}`:                         {},
		`{"9":{},"10":["\u00e9\ud83d\ude00\n",-Infinity]}`:             {SortKeys: true, ASCII: true, Comma: ",", Colon: ":"},
		"{\n \"10\": [\n  \"é😀\\n\",\n  -Infinity\n ],\n \"9\": {}\n}": {Multiline: true, Indent: " "},
	} {
		got, err := style.Dumps(v)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := value.JSONStyle{}.Dumps(containingItself())
	require.ErrorIs(t, err, value.ErrTooDeep)
	_, err = value.JSONStyle{}.Dumps(value.Bytes("a"))
	require.ErrorContains(t, err, "bytes")
	_, err = value.JSONStyle{Multiline: true, Indent: strings.Repeat(" ", value.MaxDumps)}.Dumps(v)
	assert.ErrorContains(t, err, "limit of 32 MiB")
}
