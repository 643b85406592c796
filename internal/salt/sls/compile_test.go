package sls_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

// newEnv returns the node web1, with the tree of a txtar archive.
func newEnv(archive string) *function.Env {
	files := fstest.MapFS{}
	for _, file := range txtar.Parse([]byte(archive)).Files {
		files[file.Name] = &fstest.MapFile{Data: file.Data}
	}
	type text struct {
		Text string `arg:"text"`
	}
	return &function.Env{
		ID: "web1", Files: files, Secrets: &secret.Set{},
		Grains: value.NewDict("id", "web1", "os", "Debian", "site", "oslo", "roles", value.NewList("pool")),
		Functions: function.NewTable([]function.Func{
			function.Reads("test.echo", "", func(_ context.Context, _ *function.Env, a text) (any, error) { return a.Text, nil }),
			function.Reads("grains.get", "", func(_ context.Context, env *function.Env, a text) (any, error) {
				return env.Grains.At(a.Text), nil
			}),
		}),
	}
}

func outline(program *sls.Program, err error) string {
	if err != nil {
		return err.Error()
	}
	var lines []string
	for _, chunk := range program.Chunks {
		line := fmt.Sprintf("%s: %s.%s", chunk.ID, chunk.Module, chunk.Function)
		if chunk.Args.Len() > 1 || chunk.Name != chunk.ID {
			line += " " + value.Repr(chunk.Args)
		}
		for _, requisite := range chunk.Requisites {
			var ids []string
			for _, target := range requisite.Targets {
				ids = append(ids, program.Chunks[target].ID)
			}
			line += " " + requisite.Kind + "=" + strings.Join(ids, ",")
		}
		lines = append(lines, line)
	}
	return strings.Join(append(lines, program.Warnings...), "\n")
}

func cases(t testing.TB) []string {
	data, err := os.ReadFile("testdata/states.txt")
	require.NoError(t, err)
	return strings.Split(string(data), "\n=== ")[1:]
}

func TestCompile(t *testing.T) {
	for _, text := range cases(t) {
		name, _, _ := strings.Cut(text, "\n")
		archive, want, _ := strings.Cut(text, "-- want --\n")
		t.Run(name, func(t *testing.T) {
			env := newEnv(archive)
			assert.Equal(t, strings.TrimSpace(want), outline(sls.Compile(t.Context(), env, []string{"a"}, nil)))

			for _, file := range env.Files.(fstest.MapFS) {
				file.Data = []byte("\ufeff" + strings.ReplaceAll(string(file.Data), "\n", "\r\n"))
			}
			assert.Equal(t, strings.TrimSpace(want), outline(sls.Compile(t.Context(), env, []string{"a"}, nil)), "with a BOM and CRLF")
		})
	}
}

func TestSaltsShapes(t *testing.T) {
	env := newEnv("-- a.sls --\ninclude: [b]\none: {cmd.run: [cwd: /, watch_in: [file: two]]}\n-- b.sls --\ntwo: file.absent\n")
	program, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
	require.NoError(t, err)
	low, err := value.JSON(program.Lowstate())
	require.NoError(t, err)
	assert.JSONEq(t, `[
		{"state": "cmd", "fun": "run", "name": "one", "__id__": "one", "__sls__": "a", "__env__": "base",
		 "cwd": "/", "watch_in": [{"file": "two"}], "order": 10001},
		{"state": "file", "fun": "absent", "name": "two", "__id__": "two", "__sls__": "b", "__env__": "base",
		 "__sls_included_from__": ["a"], "require": [{"cmd": "one"}], "order": 10000}]`, string(low))

	high, err := sls.High(t.Context(), env, []string{"b"})
	require.NoError(t, err)
	assert.Equal(t, "{'two': {'file': ['absent', {'order': 10000}], '__sls__': 'b', '__env__': 'base'}}", value.Repr(high))

	assert.Equal(t, "ls: cmd.run {'name': 'ls', 'cwd': '/'}", outline(sls.Single("cmd.run", "ls", value.NewDict("cwd", "/"))))
}

func TestCompileExcluding(t *testing.T) {
	env := newEnv("-- a.sls --\ninclude: [b]\none: test.nop\n-- b.sls --\ntwo: test.nop\n")
	assert.Equal(t, "one: test.nop", outline(sls.CompileExcluding(t.Context(), env, []string{"a"}, "c,b")))
}

func FuzzCompile(f *testing.F) {
	for _, text := range cases(f) {
		files := txtar.Parse([]byte(text)).Files
		f.Add(files[0].Data, files[1].Data)
	}
	f.Fuzz(func(t *testing.T, a, b []byte) {
		env := newEnv("")
		env.Files = fstest.MapFS{"a.sls": {Data: a}, "b.sls": {Data: b}}
		program, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, len(program.Lowstate().Items), len(program.Chunks))
		for i, chunk := range program.Chunks {
			for _, requisite := range chunk.Requisites {
				for _, target := range requisite.Targets {
					if requisite.Kind == "prereq" {
						require.Greater(t, target, i)
					} else if requisite.Kind != "listen" {
						require.Less(t, target, i)
					}
				}
			}
		}
	})
}

func BenchmarkCompile(b *testing.B) {
	for _, states := range []int{500, 5000} {
		env := newEnv(fmt.Sprintf(`-- a.sls --
{%% for n in range(%d) %%}
/srv/{{ n }}/conf:
  file.managed:
    - source: salt://conf.j2
    - context: {n: {{ n }}}
reload {{ n }}:
  cmd.wait:
    - watch: [file: /srv/{{ n }}/*]
    - require: [file: /srv/*]
{%% endfor %%}`, states/2))
		b.Run(fmt.Sprint(states), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				_, err := sls.Compile(b.Context(), env, []string{"a"}, nil)
				require.NoError(b, err)
			}
		})
	}
}

func TestATextArgumentKeepsTheSpellingOfItsNumbers(t *testing.T) {
	env := newEnv("-- a.sls --\ns:\n  test.nop: [version: &v 1.10, pkgs: [a: *v, b: 2], contents: 22:22, context: {v: 1.10}, wait: 1.50]")
	assert.Equal(t, "s: test.nop {'name': 's', 'version': '1.10', 'pkgs': [{'a': '1.10'}, {'b': 2}], 'contents': '22:22', 'context': {'v': 1.1}, 'wait': 1.5}",
		outline(sls.Compile(t.Context(), env, []string{"a"}, nil)))
}
