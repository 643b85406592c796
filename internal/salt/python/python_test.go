package python_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/python"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
	"orch/test/harness"
)

func open(t *testing.T, archive string) (*function.Env, *python.Session) {
	harness.Need(t, "python3")
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	session := python.Open(context.WithoutCancel(t.Context()), files, python.Options{})
	t.Cleanup(session.Close)
	return &function.Env{
		ID: "n1", Files: files, Python: session, Functions: function.NewTable(builtin.Functions()), Memo: &sync.Map{},
		Grains: value.NewDict("id", "n1"), Pillar: value.NewDict(), Secrets: &secret.Set{}, Reported: &reported.Set{},
	}, session
}

func call(t *testing.T, env *function.Env, name string, positional ...any) any {
	t.Helper()
	returned, err := env.Call(t.Context(), name, positional, nil)
	require.NoError(t, err)
	return returned
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _modules/m.py --
import datetime
def same(v):
    print("what a module prints is no part of its answer")
    return v
def others():
    return [{3, 1}, range(2), datetime.date(2020, 1, 2), 2**70, {"a": 1}.keys(), __grains__]
`)
	for _, v := range []any{
		nil, true, 1, 1.0, 1e300, math.Inf(-1), "é\n\u2028", "not UTF-8: \xff", value.Bytes("\x00\xfe"), value.Tuple{1, "a"}, value.NewList(),
		value.NewDict("b", 1, 2, "a", nil, value.NewDict("dict", value.NewList())),
	} {
		assert.Equal(t, value.Repr(v), value.Repr(call(t, env, "m.same", v)))
	}
	assert.Equal(t, "[[1, 3], [0, 1], '2020-01-02', '1180591620717411303424', ['a'], {'id': 'n1'}]", value.Repr(call(t, env, "m.others")))
}

func TestFaultsNameTheFileAndTheLine(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _utils/deep.py --
def divide(n):
    return 1 / n
-- _modules/m.py --
import deep, os, salt.utils, sys
def raises():
    __context__["retcode"] = 1; return deep.divide(0)
def needs(argument): pass
def relays():
    return __salt__["hashutil.digest"]("x", "md6")
def lacks():
    return salt.utils.cloud.bootstrap()
def exits():
    sys.exit(3)
def dies():
    print("last words")
    os._exit(7)
def loops():
    return __salt__["slsutil.renderer"](string="{{ salt.m.loops() }}")
def odd():
    return object()
def fine():
    return "fine"
-- _modules/syntax.py --
def f():
    print "old"
-- _modules/stock.py --
import os
import salt.utils.cloud
-- _modules/library.py --
import no_such_library
-- _modules/elsewhere.py --
def __virtual__():
    return False, "it is for Windows"
-- _modules/hopeful.py --
try:
    import salt.utils.cloud
except ImportError:
    salt = None
def __virtual__():
    return salt is not None
`)
	faults := map[string]string{
		"m.raises":    "_utils/deep.py:2: ZeroDivisionError: division by zero; called from _modules/m.py:3\n    return 1 / n",
		"m.needs":     "_modules/m.py:4: TypeError: needs() missing 1 required",
		"m.relays":    `_modules/m.py:6: there is no hash type "md6"`,
		"m.lacks":     "_modules/m.py:8: orch does not have Salt's salt.utils.cloud",
		"m.exits":     "_modules/m.py:10: SystemExit: 3",
		"m.dies":      "m.dies: python3 ended with exit status 7; it last printed: last words",
		"m.loops":     "endless recursion",
		"m.odd":       "_modules/m.py:16: TypeError: the type object cannot leave Python",
		"m.absent":    `there is no function "m.absent"`,
		"syntax.f":    "_modules/syntax.py:2: SyntaxError",
		"stock.f":     "_modules/stock.py:2: orch does not have Salt's salt.utils.cloud",
		"library.f":   "_modules/library.py:1: ModuleNotFoundError: No module named 'no_such_library'; install it",
		"elsewhere.f": "the __virtual__ of _modules/elsewhere.py declines: it is for Windows",
		"hopeful.f":   "_modules/hopeful.py:2: orch does not have Salt's salt.utils.cloud",
	}
	for _, name := range slices.Sorted(maps.Keys(faults)) {
		_, err := env.Call(t.Context(), name, nil, nil)
		assert.ErrorContains(t, err, faults[name])
		assert.Equal(t, "fine", call(t, env, "m.fine"), "after %s", name)
	}
	// Only what Salt would lack too may send a template down its other branch.
	asked := "{% for f in ['elsewhere.f', 'm.absent', 'stock.f', 'publish.runner'] %}{{ f in salt }} {% endfor %}"
	text, err := sls.Template(t.Context(), env, "t", asked, nil)
	require.NoError(t, err)
	assert.Equal(t, "False False True True ", text)
	_, err = sls.Template(t.Context(), env, "t", "{{ salt.publish.runner('x') }}", nil)
	assert.ErrorContains(t, err, `there is no function "publish.runner"`)
}

func TestEveryModuleOfTheStandInLoads(t *testing.T) {
	t.Parallel()
	env, _ := open(t, "-- _modules/m.py --\nimport importlib\ndef load(name):\n    return importlib.import_module(name).__name__\n")
	require.NoError(t, filepath.WalkDir("runtime/salt", func(file string, _ os.DirEntry, err error) error {
		if stem, isPython := strings.CutSuffix(strings.TrimPrefix(file, "runtime/"), ".py"); isPython {
			name := strings.ReplaceAll(strings.TrimSuffix(stem, "/__init__"), "/", ".")
			assert.Equal(t, name, call(t, env, "m.load", name))
			assert.True(t, python.StandsIn(name), name)
		}
		return err
	}))
}

func TestPythonStartsOnlyWhenItIsNeeded(t *testing.T) {
	env, _ := open(t, "-- _modules/hashutil.py --\ndef md5_digest(text):\n    return text\n")
	t.Setenv("PATH", t.TempDir())
	assert.Len(t, call(t, env, "hashutil.sha256_digest", "x"), 64)
	_, err := env.Call(t.Context(), "other.function", nil, nil)
	assert.ErrorIs(t, err, function.ErrNoFunction)
	_, err = env.Call(t.Context(), "hashutil.md5_digest", []any{"x"}, nil)
	assert.ErrorContains(t, err, "_modules/hashutil.py: the tree's Python needs python3")
}

func TestOneProcessServesCallsWithinCallsAndBesideThem(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _modules/m.py --
import os, threading
meeting = threading.Barrier(2)
def pid():
    return os.getpid()
def through_go():
    return __salt__["slsutil.renderer"](string="pid: {{ salt.m.pid() }}")["pid"]
def meet(name):
    meeting.wait()
    return __salt__["test.echo"](name)
`)
	assert.Equal(t, call(t, env, "m.pid"), call(t, env, "m.through_go"))
	var both sync.WaitGroup
	for _, name := range []string{"one", "two"} {
		both.Go(func() {
			returned, err := env.Call(t.Context(), "m.meet", []any{name}, nil)
			assert.NoError(t, err)
			assert.Equal(t, name, returned)
		})
	}
	both.Wait()
}

func TestTheEndOfACallsContextEndsPythonAndItsChildren(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _modules/m.py --
import subprocess
def hang():
    child = subprocess.Popen(["sleep", "600"])
    __salt__["test.started"](child.pid)
    while True:
        pass
`)
	ctx, cancel := context.WithCancelCause(t.Context())
	var sleeper int
	env.Functions["test.started"] = function.Func{Call: func(_ context.Context, _ *function.Env, positional []any, _ *value.Dict) (any, error) {
		sleeper = positional[0].(int)
		cancel(errors.New("time is up"))
		return nil, nil
	}}
	_, err := env.Call(ctx, "m.hang", nil, nil)
	require.EqualError(t, err, "m.hang: python3 was stopped: time is up")
	assert.Eventually(t, func() bool {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(sleeper) + "/stat")
		return err != nil || bytes.Contains(status, []byte(") Z "))
	}, time.Minute, 10*time.Millisecond)
}

func TestExitHandlersRun(t *testing.T) {
	t.Parallel()
	env, session := open(t, "-- _modules/m.py --\nimport atexit, os\ndef later(path):\n    atexit.register(os.rmdir, path)\n")
	folder := t.TempDir()
	call(t, env, "m.later", folder)
	session.Close()
	assert.NoDirExists(t, folder)
}

func TestWhatPythonMakesOfASecretIsMasked(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _modules/m.py --
import base64, hashlib, urllib.parse
def spell():
    word = __pillar__["db"]["password"]
    return [word.upper(), word[::-1], word.encode().hex(), urllib.parse.quote(word), hashlib.sha256(word.encode()).hexdigest(),
            base64.b64encode(("user:" + word).encode()).decode().rstrip("=")]
def host():
    return __pillar__["db"]["host"] + ".example.test"
`)
	env.Pillar.Set("db", value.NewDict("password", "Tr0ub4dor & 3/x", "host", "primary"))
	env.Secrets.Add("Tr0ub4dor & 3/x")
	for _, spelling := range value.Texts(call(t, env, "m.spell")) {
		assert.Equal(t, secret.Masked, env.Secrets.Mask(spelling), spelling)
	}
	assert.Equal(t, "primary.example.test", env.Secrets.MaskValue(call(t, env, "m.host")))
	assert.False(t, env.Secrets.Holds(base64.StdEncoding.EncodeToString([]byte("user:somebody else"))))
}

func TestWhatANodeReportedStaysAValue(t *testing.T) {
	t.Parallel()
	const tree = `
-- _modules/m.py --
import functools
site_once = functools.lru_cache()(lambda: __grains__["site"])
def site():
    return site_once().strip()
def own():
    return "a: 1\n" + __grains__["id"] + ": 2"
-- top.sls --
base: {'*': [first, second]}
`
	const py = "#!py\ndef run(): "
	for _, c := range []struct{ name, first, second, want, refused string }{
		{name: "a module's answer", first: "site: {{ salt.m.site() }}", refused: "what a node reported"},
		{name: "an answer from a cache", first: "{% do salt.m.site() %}", second: "site: {{ salt.m.site() }}", refused: "what a node reported"},
		{name: "a module that read none", first: "{{ salt.m.own() }}", want: "{'a': 1, 'n1': 2}"},
		{name: "a key", first: py + "return {grains['pick']: 1}", refused: "cannot be a top-level key"},
		{
			name:  "a text that equals the author's",
			first: py + "return {'secrets': 1, 'include': [grains['pick'].lower()]}", refused: "cannot choose the SLS",
		},
		{
			name:  "a text kept in __context__",
			first: py + "__context__['kept'] = grains['pick']", second: py + "return {'include': [__context__['kept']]}", refused: "cannot choose the SLS",
		},
		{
			name:  "a value, and a later file that read none",
			first: py + "return {'secrets': grains['pick']}", second: py + "return {'KEY'.lower(): 1}", want: "{'secrets': 'secrets', 'key': 1}",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			env, _ := open(t, tree+"-- first.sls --\n"+c.first+"\n-- second.sls --\n"+c.second)
			env.Grains = env.Reported.MarkGrains(value.NewDict("id", "n1", "site", " x\nadmin: true", "pick", "secrets"))
			pillar, err := sls.Pillar(t.Context(), env, sls.PillarOptions{})
			if c.refused != "" {
				assert.ErrorContains(t, err, c.refused)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.want, value.Repr(pillar))
		})
	}
}

func TestAnExternalPillarGetsItsSettingsAsInSalt(t *testing.T) {
	t.Parallel()
	env, session := open(t, `
-- pillar/dc.py --
import salt.loader
def ext_pillar(minion_id, pillar, *args, **kwargs):
    matches = salt.loader.matchers(dict(__opts__, id=minion_id))["compound_match.match"]
    return {"got": [minion_id, pillar, args, kwargs, matches("n*")]}
`)
	env.Pillar.Set("a", 1)
	for want, config := range map[string]any{"('x',), {}": "x", "(1, 2), {}": value.NewList(1, 2), "(), {'*.k': 1}": value.NewDict("*.k", 1)} {
		data, err := session.Pillar(t.Context(), env, "pillar/dc.py", config)
		require.NoError(t, err)
		assert.Equal(t, "{'got': ['n1', {'a': 1}, "+want+", True]}", value.Repr(data))
	}
}

func BenchmarkCall(b *testing.B) {
	files := fstest.MapFS{"_modules/m.py": {Data: []byte("def f():\n    return __grains__['id']\n")}}
	run := func(session *python.Session) {
		env := &function.Env{Python: session, Grains: value.NewDict("id", "n1")}
		_, err := env.Call(b.Context(), "m.f", nil, nil)
		require.NoError(b, err)
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			session := python.Open(b.Context(), files, python.Options{})
			run(session)
			session.Close()
		}
	})
	b.Run("later", func(b *testing.B) {
		session := python.Open(b.Context(), files, python.Options{})
		defer session.Close()
		for run(session); b.Loop(); {
			run(session)
		}
	})
}
