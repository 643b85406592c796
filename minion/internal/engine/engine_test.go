package engine_test

// What Salt does too is checked against Salt, in test/conformance. These tests cover the rest.

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/engine"
	"orch/minion/internal/state"
)

// fixture is an engine with one state function, fake.do, whose argument "how" says how it behaves.
type fixture struct {
	applied []string
	events  []string
	cancel  context.CancelFunc
	env     function.Env
}

type fakeArgs struct {
	Name string `arg:"name"`
	How  any    `arg:"how"`
}

func (f *fixture) look(_ context.Context, _ *function.Env, a fakeArgs) (state.Change, error) {
	change := state.Change{Summary: "do " + a.Name, Changes: value.NewDict("did", a.Name), StillWatch: a.How == "enable"}
	switch a.How {
	case "nothing":
		return state.None("fine"), nil
	case "crash early":
		panic("boom")
	case "vague":
		change.Changes = nil
	}
	change.Apply = func(_ context.Context, done *state.Outcome) error {
		f.applied = append(f.applied, a.Name)
		switch a.How {
		case "crash":
			panic("boom")
		case "cancel":
			f.cancel()
		case "half":
			done.Changes.Set("did", "half")
			return errors.New("broke")
		case "fail":
			return errors.New("broke")
		}
		return nil
	}
	return change, nil
}

func restart(_ context.Context, _ *function.Env, _ fakeArgs) (state.Change, error) {
	return state.Change{Summary: "restart", Changes: value.NewDict("restarted", true), Apply: func(context.Context, *state.Outcome) error { return nil }}, nil
}

// call runs a state.* function on the SLS file "a".
func (f *fixture) call(t *testing.T, name, sls string, keywords ...any) (any, error) {
	fake := state.New("fake.do", "", f.look).Watching(state.Typed(restart)).Without("magic")
	deaf := state.New("deaf.do", "", f.look)
	typed := state.New("typed.do", "", func(context.Context, *function.Env, struct {
		Force bool `arg:"force"`
	}) (state.Change, error) {
		return state.None("fine"), nil
	})
	f.env.ID, f.env.Files = "n1", fstest.MapFS{"a.sls": {Data: []byte(sls)}}
	f.env.Functions = function.NewTable(engine.New([]state.Func{fake, deaf, typed}, nil).Functions())
	f.env.Functions["event.send"] = function.Func{Call: func(_ context.Context, _ *function.Env, given []any, _ *value.Dict) (any, error) {
		result, _ := value.Lookup(given[1], "ret:result", ":")
		f.events = append(f.events, value.Str(given[0])+" "+value.Str(result))
		return true, nil
	}}
	f.env.Functions["x.crash"] = function.Reads("x.crash", "", func(context.Context, *function.Env, struct{}) (any, error) { panic("boom") })
	ctx, cancel := context.WithCancel(t.Context())
	f.cancel = cancel
	return f.env.Call(ctx, name, nil, value.NewDict(append(keywords, "mods", "a")...))
}

// apply returns each state's entry by its ID, and an outline of the run.
func (f *fixture) apply(t *testing.T, sls string, keywords ...any) (map[string]*value.Dict, string) {
	v, err := f.call(t, "state.apply", sls, keywords...)
	v, _ = function.Lenient(v, err)
	require.IsType(t, &value.Dict{}, v, value.Repr(v))
	entries := map[string]*value.Dict{}
	var outline []string
	for _, member := range v.(*value.Dict).All() {
		entry := member.(*value.Dict)
		entries[entry.At("__id__").(string)] = entry
		outline = append(outline, fmt.Sprintf("%s %s %s", entry.At("__id__"), value.Repr(entry.At("result")), value.Repr(entry.At("changes"))))
	}
	assert.Equal(t, strings.Contains(strings.Join(outline, ""), " False "), err != nil, "a run fails when a state does")
	return entries, strings.Join(outline, "; ")
}

func TestTestPredictsThroughTheWholeGraph(t *testing.T) {
	var f fixture
	entries, outline := f.apply(t, `
conf: {fake.do: [how: vague]}
build: {fake.do: [how: vague, onchanges: [conf]]}
service: {fake.do: [how: nothing, watch: [build]]}
proxy: {fake.do: [how: nothing, listen: [service]]}
`, "test", true)
	assert.Equal(t, "conf None {}; build None {}; service None {'restarted': True}; proxy True {}; listener_proxy None {'restarted': True}", outline)
	assert.Equal(t, "Would do conf", entries["conf"].At("comment"))
	assert.Equal(t, []any{"name", "result", "changes", "comment", "__id__", "__sls__", "__run_num__", "start_time", "duration"}, entries["conf"].Keys())
	assert.Empty(t, f.applied)
}

func TestACallCannotLeaveATest(t *testing.T) {
	f := fixture{env: function.Env{Test: true}}
	_, outline := f.apply(t, "x: fake.do", "test", false)
	assert.Equal(t, "x None {'did': 'x'}", outline)
}

func TestAFailedApplyReportsOnlyWhatItSaysItDid(t *testing.T) {
	var f fixture
	entries, outline := f.apply(t, "x: {fake.do: [how: fail]}\nz: {fake.do: [how: half]}\nc: {fake.do: [how: crash]}\nlast: fake.do")
	assert.Equal(t, "x False {}; z False {'did': 'half'}; c False {}; last True {'did': 'last'}", outline)
	assert.Equal(t, "broke", entries["x"].At("comment"))
	assert.Contains(t, entries["c"].At("comment"), "boom")
}

func TestAPanicFailsOnlyItsState(t *testing.T) {
	for _, arguments := range []string{"how: crash", "how: crash early", "onlyif: [fun: x.crash]"} {
		for _, parallel := range []bool{false, true} {
			var f fixture
			entries, outline := f.apply(t, fmt.Sprintf("c: {fake.do: [%s, parallel: %t]}\nlast: {fake.do: [how: nothing]}", arguments, parallel))
			assert.Equal(t, "c False {}; last True {}", outline, arguments)
			assert.Contains(t, entries["c"].At("comment"), "fake.do crashed, which is a fault in orch: boom")
		}
	}
}

func TestWatch(t *testing.T) {
	var f fixture
	_, outline := f.apply(t, `
conf: fake.do
started: {fake.do: [watch: [conf]]}
enabled: {fake.do: [how: enable, watch: [conf]]}
broken: {fake.do: [how: fail, watch: [conf]]}
deaf: {deaf.do: [how: nothing, listen: [conf]]}
lost: {fake.do: [how: nothing, listen: [fake: nowhere]]}
`)
	assert.Equal(t, "conf True {'did': 'conf'}; started True {'did': 'started'}; enabled True {'did': 'enabled', 'restarted': True}; "+
		"broken False {}; deaf True {}; lost True {}; listener_deaf False {}; listener_lost False {}", outline)
}

func TestPrereq(t *testing.T) {
	var f fixture
	_, outline := f.apply(t, `
upgrade: fake.do
drain: {fake.do: [how: fail, prereq: [upgrade]]}
after: {fake.do: [require: [upgrade]]}
`)
	assert.Equal(t, "drain False {}; upgrade False {}; after False {}", outline)

	f = fixture{}
	f.apply(t, `
conf: fake.do
service: {fake.do: [how: nothing, watch: [conf]]}
unlist: {fake.do: [prereq: [service]]}
idle: {fake.do: [how: nothing]}
inner: {fake.do: [prereq: [idle]]}
outer: {fake.do: [prereq: [inner]]}
`)
	assert.Equal(t, []string{"conf", "unlist"}, f.applied)
}

func TestArgumentsAreReviewed(t *testing.T) {
	var f fixture
	entries, _ := f.apply(t, "typo:\n  fake.do:\n    - how: x\n    - hwo: [a]\n    - magic: false\nrefused:\n  fake.do:\n    - magic: true\nlost: fake.du\n")
	assert.Equal(t, []string{"typo"}, f.applied)
	assert.Equal(t, []any{"a.sls:4: fake.do has no argument \"hwo\"; did you mean \"how\"?\n    - hwo: [a]"}, entries["typo"].At("warnings").(*value.List).Items)
	assert.Contains(t, entries["refused"].At("comment"), `a.sls:8: fake.do does not support the argument "magic"`)
	assert.Contains(t, entries["lost"].At("comment"), `a.sls:9: there is no state function "fake.du"; did you mean "fake.do"?`)
}

func TestCancelStopsBetweenStates(t *testing.T) {
	var f fixture
	_, outline := f.apply(t, "x: {fake.do: [how: cancel]}\nz: fake.do")
	assert.Equal(t, "x True {'did': 'x'}; z False {}", outline)
}

func TestRetryWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f fixture
		start := time.Now()
		entries, _ := f.apply(t, "x: {fake.do: [how: fail, retry: {attempts: 3, intervall: 1}]}")
		assert.Equal(t, time.Minute, time.Since(start))
		assert.Equal(t, "Attempt 1 gave False: broke\nAttempt 2 gave False: broke\nbroke", entries["x"].At("comment"))
		assert.Contains(t, value.Repr(entries["x"].At("warnings")), `did you mean "interval"`)
	})
}

func TestPillarOverrideLastsOneCall(t *testing.T) {
	f := fixture{env: function.Env{Pillar: value.NewDict("app", value.NewDict("a", "x"))}}
	f.apply(t, "{{ pillar.app.a }}{{ pillar.app.b }}: fake.do", "pillar", value.NewDict("app", value.NewDict("b", "z")))
	assert.Equal(t, []string{"xz"}, f.applied)
	assert.Equal(t, "{'app': {'a': 'x'}}", value.Repr(f.env.Pillar))
}

func TestErrorsAreListsOfMessages(t *testing.T) {
	for want, c := range map[string]struct {
		function, sls string
		keywords      []any
	}{
		"a.sls:1":              {"state.apply", "{{ nope }}", nil},
		"can only be base":     {"state.sls", "x: fake.do", []any{"saltenv", "dev"}},
		`did you mean "nginx"`: {"state.sls_id", "nginx: fake.do", []any{"id", "ngnix"}},
		"levels deep":          {"state.show_sls", "{{ raise(salt['state.show_sls']('a')[0]) }}", nil},
	} {
		var f fixture
		_, err := f.call(t, c.function, c.sls, c.keywords...)
		var failed *function.Failed
		require.ErrorAs(t, err, &failed)
		assert.Contains(t, failed.Value.(*value.List).Items[0], want)
	}
}

func TestABadArgumentIsShownAtItsLine(t *testing.T) {
	var f fixture
	entries, _ := f.apply(t, "x:\n  typed.do:\n    - force: maybe\n")
	assert.Equal(t, "a.sls:3: the argument \"force\": want true or false, not 'maybe'\n    - force: maybe", entries["x"].At("comment"))
}

func TestRecursionThatForksEndsAtOnce(t *testing.T) {
	var f fixture
	_, err := f.call(t, "state.show_sls", "{{ salt.state.show_sls('a') }}{{ salt.state.show_sls('a') }}")
	require.ErrorContains(t, err, "more than 16 levels deep")
	assert.Equal(t, 1, strings.Count(err.Error(), "a.sls:1"))
}

type changedNode struct{ function.Node }

func (changedNode) CacheDir() string { return "" }

func (changedNode) ReloadGrains() (*value.Dict, error) { return value.NewDict("disk", "new"), nil }

func TestReloadGrainsAndFireEvent(t *testing.T) {
	const sls = "x: {fake.do: [reload_grains: true, fire_event: true]}\nz: {fake.do: [how: fail, fire_event: my/tag]}\nquiet: fake.do"
	f := fixture{env: function.Env{Job: "J1", Grains: value.NewDict("disk", "old"), Node: changedNode{}}}
	f.apply(t, sls)
	assert.Equal(t, "new", f.env.Grains.At("disk"))
	f.apply(t, sls, "test", true)
	assert.Equal(t, []string{"salt/state_result/J1/n1/x True", "salt/state_result/J1/n1/my/tag False"}, f.events)
}
