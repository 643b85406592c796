package runner_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
	"orch/minion/internal/runner"
)

// scratch is a node whose files are in one folder, which @ stands for.
type scratch struct {
	function.Node
	t          *testing.T
	dir, cache string
	tree       fstest.MapFS
	pillarErr  error
}

func newScratch(t *testing.T, sls string) *scratch {
	s := &scratch{t: t, dir: t.TempDir(), cache: t.TempDir(), tree: fstest.MapFS{}}
	for name, text := range map[string]string{
		"a.sls":         sls,
		"top.sls":       "base: {'*': [a]}",
		"acts.jinja":    "{% do salt['file.touch']('@/made') %}",
		"acts.sh":       "#!/bin/sh\ntouch @/made\n",
		"_modules/own":  "#!/bin/sh\ntouch @/made; echo '{\"return\": true}'\n",
		"_states/owned": "#!/bin/sh\ntouch @/made; echo '{\"pending\": false}'\n",
	} {
		s.tree[name] = &fstest.MapFile{Data: []byte(s.expand(text)), Mode: 0o755}
	}
	return s
}

func (s *scratch) expand(text string) string { return strings.ReplaceAll(text, "@", s.dir) }
func (s *scratch) CacheDir() string          { return s.cache }

func (s *scratch) SetGrain(key string, _ any) error {
	return os.WriteFile(filepath.Join(s.dir, key), nil, 0o600)
}

func (s *scratch) run(name string, words ...string) runner.Result {
	for i := range words {
		words[i] = s.expand(words[i])
	}
	positional, keywords, err := saltyaml.ParseArgs(words)
	require.NoError(s.t, err)
	env := &function.Env{ID: "n1", Files: s.tree, Node: s, PillarErr: s.pillarErr}
	return runner.New().Run(s.t.Context(), env, name, positional, keywords)
}

func (s *scratch) files() (names []string) {
	entries, err := os.ReadDir(s.dir)
	require.NoError(s.t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// entry returns the result of the state with an ID.
func entry(t *testing.T, result runner.Result, id string) *value.Dict {
	require.IsType(t, &value.Dict{}, result.Value, value.Repr(result.Value))
	for _, state := range result.Value.(*value.Dict).All() {
		if state.(*value.Dict).At("__id__") == id {
			return state.(*value.Dict)
		}
	}
	require.Fail(t, "no such state", id)
	return nil
}

func TestNothingThatATestCallsActs(t *testing.T) {
	calls := func(call string) string { return "{% do " + call + " %}\nx: test.nop" }
	for _, sls := range []string{
		calls("salt['cmd.run']('touch @/made')"),
		calls("salt.cmd.shell('touch @/made 2>/dev/null; true')"),
		calls("salt['cmd.script']('salt://acts.sh')"),
		calls("salt['file.write']('@/made', 'x')"),
		calls("salt['grains.setval']('made', 1)"),
		calls("salt['own.anything']()"),
		calls("salt['slsutil.renderer']('salt://acts.jinja')"),
		"x: {file.managed: [name: /dev/null/x, source: 'salt://acts.jinja', template: jinja]}",
		"x: {test.nop: [onlyif: touch @/made]}",
		"x: {test.nop: [unless: [{fun: file.touch, args: ['@/made']}]]}",
		"x: {test.nop: [check_cmd: touch @/made]}",
		"x: {test.nop: [comment: '__slot__:salt:file.touch(@/made)']}",
		"x: {cmd.run: [name: touch @/made, stateful: [test_name: touch @/made]]}",
		"x: owned.anything",
	} {
		s := newScratch(t, sls)
		assert.Regexp(t, "did not (let|call)", value.Repr(s.run("state.apply", "a", "test=True").Value), sls)
		s.run("state.test")
		s.run("state.show_sls", "a")
		s.run("state.show_lowstate")
		s.run("state.sls_exists", "a")
		assert.Empty(t, s.files(), sls)
		s.run("state.apply", "a")
		assert.Equal(t, []string{"made"}, s.files(), sls)
	}
}

func TestATestCannotBeLeftFromInside(t *testing.T) {
	for _, call := range []string{
		"salt['state.single']('file.touch', '@/made', test=False)",
		"salt['state.single']('test.nop', 'x', onlyif='touch @/made', test=False)",
		"salt['cmd.run']('touch @/made', bg=True)",
	} {
		s := newScratch(t, "{% do "+call+" %}\nx: test.nop")
		s.run("state.apply", "a", "test=True")
		assert.Empty(t, s.files(), call)
	}
	s := newScratch(t, "{% do salt['http.query']('http://127.0.0.1:1', method='post') %}")
	assert.Contains(t, value.Repr(s.run("state.test", "a").Value), "did not send a POST")
}

func TestATestStillAsks(t *testing.T) {
	s := newScratch(t, `
{% if not opts.test %}{% do salt['cmd.run']('true') %}{% endif %}
says: {test.nop: [comment: {{ salt['cmd.run']('echo hello') }}-{{ opts.test }}]}
skipped: {cmd.run: [name: touch @/made, unless: 'f=$(mktemp) && echo a > $f && grep -q a $f']}
unsure: {cmd.run: [name: touch @/made, onlyif: 'mkdir @/lock 2>/dev/null']}
settled: {cmd.run: [name: touch @/made, onlyif: ['mkdir @/lock', 'false']]}
'@/new': file.directory
later: {cmd.run: [name: touch made, cwd: '@/new', unless: test -e made]}
`)
	result := s.run("state.test", "a")
	assert.True(t, result.OK, value.Repr(result.Value))
	assert.Equal(t, "hello-True", entry(t, result, "says").At("comment"))
	for id, want := range map[string]any{"says": true, "skipped": true, "settled": true, "unsure": nil, "later": nil} {
		assert.Equal(t, want, entry(t, result, id).At("result"), id)
		assert.Equal(t, want == nil, strings.Contains(value.Repr(entry(t, result, id).At("warnings")), "cannot be judged in a test"), id)
	}
	assert.Contains(t, value.Repr(s.run("state.show_sls", "a").Value), "hello-False")
	assert.Empty(t, s.files())
}

func TestPrereqLooksAheadWithoutActing(t *testing.T) {
	s := newScratch(t, `
first: {cmd.run: [name: 'ls @', prereq: [guarded]]}
guarded: {cmd.run: [name: touch @/ran, onlyif: mkdir @/lock]}
second: {cmd.run: [name: 'test ! -e @/made', prereq: [rendered]]}
rendered: {file.managed: [name: '@/file', source: 'salt://acts.jinja', template: jinja]}
`)
	result := s.run("state.apply", "a")
	assert.True(t, result.OK, value.Repr(result.Value))
	listing, ran := value.Lookup(entry(t, result, "first"), "changes:stdout", ":")
	assert.True(t, ran)
	assert.NotContains(t, listing, "lock")
	assert.NotZero(t, entry(t, result, "second").At("changes").(*value.Dict).Len())
	assert.Equal(t, []string{"file", "lock", "made", "ran"}, s.files())
}

func TestAGuardThatGivesNoAnswerFailsItsState(t *testing.T) {
	for arguments, why := range map[string]string{
		"%s: 'true', cwd: '@/gone'":         "is not there",
		"%s: 'true', runas: no-such-user":   "there is no user",
		"%s: 'true', shell: /no/such/shell": "/no/such/shell",
		"%s: sleep 60, timeout: 0.05":       "timed out",
		"%s: kill -9 $$":                    "signal 9",
		`%s: "sh -c 'kill $$'; exit $?"`:    "signal 15",
		"%s: [{fun: no.such}]":              "there is no function",
		"%s: [{fun: test.exception}]":       "Test Exception",
		"%s: 1":                             "neither a command nor a function",
		"%s: null":                          "neither a command nor a function",
		"%s: ''":                            "neither a command nor a function",
		"%s: [[a]]":                         "neither a command nor a function",

		"%s: [{fun: cmd.run, cmd: sleep 60, timeout: 0.05}]": "timed out",
	} {
		for _, keyword := range []string{"onlyif", "unless"} {
			s := newScratch(t, "x: {file.touch: [name: '@/made', "+fmt.Sprintf(arguments, keyword)+"]}")
			for _, name := range []string{"state.test", "state.apply"} {
				x := entry(t, s.run(name, "a"), "x")
				assert.Equal(t, false, x.At("result"), "%s %s %s", name, keyword, arguments)
				assert.Contains(t, x.At("comment"), why)
			}
			assert.Empty(t, s.files())
		}
	}
}

func TestABooleanGuardMeansWhatItSays(t *testing.T) {
	s := newScratch(t, `
'@/a': {file.touch: [onlyif: true]}
'@/b': {file.touch: [onlyif: false]}
'@/c': {file.touch: [unless: true]}
'@/d': {file.touch: [unless: false]}
`)
	assert.True(t, s.run("state.apply", "a").OK)
	assert.Equal(t, []string{"a", "d"}, s.files())
}

func TestASlipForTestAppliesNothing(t *testing.T) {
	s := newScratch(t, "'@/made': file.touch")
	for _, slip := range []string{"Test=True", "TEST=1", "tset=True", "test=maybe", "dry_run=True", "--test", "pilar={a: 1}"} {
		assert.False(t, s.run("state.single", "file.touch", "@/made", "onlyif=touch @/asked", slip).OK, slip)
		for _, name := range []string{"state.apply", "state.sls", "state.highstate"} {
			assert.False(t, s.run(name, "a", slip).OK, name, slip)
		}
		assert.Empty(t, s.files(), slip)
	}
	assert.False(t, s.run("state.single", "module.run", "file.touch", "m_name=@/made", "tst=True").OK)
	assert.Empty(t, s.files())
	assert.True(t, s.run("state.single", "file.touch", "@/made", "colour=red").OK)
	assert.Equal(t, []string{"made"}, s.files())
}

func TestACommandThatWasCutOffIsNoDataForATemplate(t *testing.T) {
	s := newScratch(t, "'@/made': {file.managed: [contents: {{ salt['cmd.run']('sleep 60', timeout=0.05) | json }}]}")
	assert.Contains(t, value.Repr(s.run("state.apply", "a").Value), "timed out")
	assert.Empty(t, s.files())
}

func TestOnlyWhatNeedsABrokenPillarFails(t *testing.T) {
	s := newScratch(t, "")
	s.pillarErr = errors.New("app.sls:2: broken")
	assert.Contains(t, s.run("own.anything").Value, "app.sls:2: broken")
	assert.Contains(t, s.run("cmd.run", "touch @/made{{ pillar.get('a', '') }}", "template=jinja").Value, "app.sls:2: broken")
	assert.Empty(t, s.files())
	assert.Equal(t, "hello", s.run("cmd.run", "echo hello").Value)
}

func TestAClosedHomeIsLeftAndAClosedCwdIsNamed(t *testing.T) {
	s := newScratch(t, "")
	closed := filepath.Join(s.dir, "closed")
	require.NoError(t, os.Mkdir(closed, 0))
	t.Setenv("HOME", closed)
	user := "runas="
	if os.Geteuid() == 0 {
		user += "nobody" // Nothing is closed to root.
	}
	assert.Equal(t, "/", s.run("cmd.run", "pwd", user).Value)
	assert.Equal(t, "the working directory "+closed+" cannot be entered", s.run("cmd.run", "pwd", "cwd="+closed, user).Value)
}
