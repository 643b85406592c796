package args_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
)

type even int

func (e *even) UnmarshalArg(v any) error {
	n, isInt := v.(int)
	if *e = even(n); !isInt || n%2 != 0 {
		return errors.New("want an even number")
	}
	return nil
}

type embedded struct {
	Name string `arg:"name|path,required" doc:"Where."`
}

type typed struct {
	embedded
	Force   bool          `arg:"force" default:"true"`
	Count   int           `arg:"count" default:"3"`
	Ratio   float64       `arg:"ratio"`
	Wait    time.Duration `arg:"wait"`
	Tags    []string      `arg:"tags"`
	Limit   *int          `arg:"limit"`
	Data    any           `arg:"data" default:"text"`
	Options *value.Dict   `arg:"options"`
	Pairs   even          `arg:"pairs"`
	Private string
}

func bind(positional []any, keywords ...any) (typed, error) {
	return args.Bind[typed](args.Params[typed](), positional, value.NewDict(keywords...))
}

func TestDefaults(t *testing.T) {
	got, err := bind([]any{644}, "count", nil, "unknown", 1)
	require.NoError(t, err)
	assert.Equal(t, typed{embedded: embedded{"644"}, Force: true, Count: 3, Data: "text"}, got)
}

func TestConversions(t *testing.T) {
	got, err := bind(nil, "path", "/a", "force", "no", "count", "7", "ratio", 2, "wait", 1.5, "tags", "one", "limit", 0, "data", nil, "pairs", 4)
	require.NoError(t, err)
	assert.Equal(t, typed{embedded: embedded{"/a"}, Count: 7, Ratio: 2, Wait: 1500 * time.Millisecond, Tags: []string{"one"}, Limit: new(0), Pairs: 4}, got)
}

func TestRefusals(t *testing.T) {
	for want, keywords := range map[string][]any{
		`"name" is given twice`:             {"path", "b"},
		`"force": want true or false`:       {"force", "perhaps"},
		`"count": want a whole number`:      {"count", 1.5},
		`"wait": want seconds`:              {"wait", -1},
		`"tags": want text, not {}`:         {"tags", value.NewList(value.NewDict())},
		`"options": want a dict, not 'one'`: {"options", "one"},
		`"pairs": want an even number`:      {"pairs", 3},
	} {
		_, err := bind([]any{"a"}, keywords...)
		assert.ErrorContains(t, err, want)
	}
	_, err := bind(nil, "name", nil)
	assert.ErrorContains(t, err, `"name" is required`)
	_, err = bind(make([]any, 11))
	assert.ErrorContains(t, err, "at most 10 arguments")
}

func TestStarredArguments(t *testing.T) {
	type open struct {
		First  string      `arg:"first"`
		Rest   []string    `arg:"*args"`
		Others *value.Dict `arg:"**kwargs"`
	}
	params, keywords := args.Params[open](), value.NewDict("x", 1)
	got, err := args.Bind[open](params, []any{"a", "b", 3}, keywords)
	require.NoError(t, err)
	assert.Equal(t, "a", got.First)
	assert.Equal(t, []string{"b", "3"}, got.Rest)
	assert.Equal(t, "{'x': 1}", value.Repr(got.Others))
	assert.Equal(t, []string{"first"}, args.Names(params))
	assert.Empty(t, args.Unknown(params, keywords))
	assert.Equal(t, []string{"x"}, args.Unknown(args.Params[typed](), keywords))
}

func TestSplit(t *testing.T) {
	positional, keywords := args.Split(value.NewList("a", value.NewDict("k", 1), 2))
	assert.Equal(t, []any{"a", 2}, positional)
	assert.Equal(t, "{'k': 1}", value.Repr(keywords))
	positional, keywords = args.Split(nil)
	assert.Empty(t, positional)
	assert.Zero(t, keywords.Len())
}
