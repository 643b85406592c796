package saltyaml_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func TestLoad(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "None",
		"# only a comment\n":                "None",
		"[0644, 010, -010, 00, 08]":         "[644, 10, -8, 0, '08']",
		"[0x1F, 0b11, 0o644, 1_000]":        "[31, 3, '0o644', 1000]",
		"[1.10, .5, 1e3, 1.0e+3, 1.2.3]":    "[1.1, 0.5, '1e3', 1000.0, '1.2.3']",
		"[22:22, 80:80, 1:30.5, -.inf]":     "[1342, '80:80', 90.5, -inf]",
		"[y, n, Yes, OFF, ~, None]":         "['y', 'n', True, False, None, 'None']",
		"[2024-01-02, '1', !!str 2]":        "['2024-01-02', '1', '2']",
		"123456789012345678901234567890":    "'123456789012345678901234567890'",
		"{on: 1, 2: b}":                     "{True: 1, 2: 'b'}",
		"[ø, -, {a: -}, -]":                 "['ø', '-', {'a': '-'}, '-']",
		"a:\n    b: {c: 1,\n  d: 2}":        "{'a': {'b': {'c': 1, 'd': 2}}}",
		"[http://a/?b=1, 'c?']":             "['http://a/?b=1', 'c?']",
		"!!binary aGk=":                     "b'hi'",
		"\ufeffa: |\r\n  ø\r\n  b\r\n":      `{'a': 'ø\nb\n'}`,
		"[&a {x: 1, y: 2}, {x: 3, <<: *a}]": "[{'x': 1, 'y': 2}, {'y': 2, 'x': 3}]",
		"<<: [{x: 1}, {x: 2, y: 2}]":        "{'x': 1, 'y': 2}",
	} {
		got, err := saltyaml.Load(text)
		require.NoError(t, err, text)
		assert.Equal(t, want, value.Repr(got), text)
	}
}

func TestLoadRefuses(t *testing.T) {
	bomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 40; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"a:\n  b: 1\n  b: 2\n":              "line 3: the key 'b' is given twice",
		"a: 1\nb: echo c: d\n":              "line 2: invalid YAML: mapping values are not allowed",
		"a: 1\nb: 'open\nc: 1\n":            "line 2: invalid YAML",
		"a: 1\nb\n\nc: 1\n":                 "line 2: invalid YAML",
		"a:\n\tb: 1\n":                      "line 2: invalid YAML",
		"a: 1\nb: caf\xe9\n":                "line 2: invalid YAML",
		"a: 1\n---\nb: 1\n":                 "line 2: a second YAML document",
		"a: {{ b }}":                        "a dict cannot be a key",
		"a: !vault b":                       "the tag !vault",
		"a: &a [*a]":                        "inside its own anchor",
		strings.Repeat("- ", 500):           "limit of 200 levels",
		"a:\n  b: 1\n  c: 2\n d: 3\ne: 4\n": "line 4: invalid YAML: did not find expected key",
		"a: 1\nb: *gone\nc: 1\n":            "line 2: invalid YAML: unknown anchor",
		"a: 1\nb: [x\nc: 1\n":               "line 2: invalid YAML",
		"a:\n  b:\u00a01\n  c: 2\n":         "line 2: invalid YAML: this line has a no-break space",
		"<<: 1":                             "<< takes a mapping",
		bomb:                                "limit of 1000000 values",
		"[[a]":                              "close the bracket",
	} {
		_, err := saltyaml.Load(text)
		assert.ErrorContains(t, err, want, text)
	}
}

func TestParseReportsPlacesSecretsAndSurprises(t *testing.T) {
	document, err := saltyaml.Parse(`base: &base
  version: 1.10
  pin: !secret 0012
app:
  <<: *base
  keys: !secret
    - {name: alpha, bits: 256}
    - 22:22
`)
	require.NoError(t, err)
	assert.Equal(t, []string{"0012", "alpha"}, document.Secrets)
	assert.Equal(t, []saltyaml.Surprise{{Line: 2, Written: "1.10", Value: 1.1}, {Line: 8, Written: "22:22", Value: 1342}}, document.Surprises)
	app := document.Root.Child(1)
	assert.Equal(t, []int{4, 3, 6, 8}, []int{app.Line, app.Child(1).Line, app.Child(2).Line, app.Child(2).Child(1).Line})
}

func TestParseArgs(t *testing.T) {
	positional, keywords, err := saltyaml.ParseArgs([]string{
		"echo a: b", "ls # all", "a==b", "1_0", "None", "[1, x]", "*", "test=True", `pillar={"a": "#"}`, "empty=", "x y=1",
	})
	require.NoError(t, err)
	assert.Equal(t, "['echo a: b', 'ls # all', 'a==b', '1_0', None, [1, 'x'], '*', 'x y=1']", value.Repr(value.NewList(positional...)))
	assert.Equal(t, "{'test': True, 'pillar': {'a': '#'}, 'empty': ''}", value.Repr(keywords))

	_, _, err = saltyaml.ParseArgs([]string{"test=True", "test=False"})
	assert.ErrorContains(t, err, "given twice")
}

func TestDump(t *testing.T) {
	v, err := saltyaml.Load(`{b: [1, 'yes', {c: ~}], a: {d: '0644', e: 1.0e+20, f: [], g: "x\ny"}}`)
	require.NoError(t, err)
	for want, options := range map[string]saltyaml.DumpOptions{
		"b:\n- 1\n- 'yes'\n- c: null\na:\n  d: '0644'\n  e: 1.0e+20\n  f: []\n  g: 'x\n\n    y'\n":               {},
		"{a: {d: '0644', e: 1.0e+20, f: [], g: 'x\n\n      y'}, b: [1, 'yes', {c: null}]}\n":                     {Flow: true, SortKeys: true},
		"b:\n- 1\n- 'yes'\n-   c: null\na:\n    d: '0644'\n    e: 1.0e+20\n    f: []\n    g: 'x\n\n        y'\n": {Indent: 4},
	} {
		got, err := saltyaml.Dump(v, options)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func BenchmarkLoad5000States(b *testing.B) {
	var text strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&text, "/srv/f%d:\n  file.managed:\n    - source: salt://f.j2\n    - template: jinja\n    - mode: 0644\n    - context: {n: %[1]d}\n", i)
	}
	b.ReportAllocs()
	for b.Loop() {
		_, err := saltyaml.Load(text.String())
		require.NoError(b, err)
	}
}

// What loads must survive being written and read again.
func FuzzLoad(f *testing.F) {
	for _, seed := range []string{"a: [1, 0644, 1.5, yes, ~, 22:22]", "- &a {b: 'x y'}\n- <<: *a\n  c: |\n    text\n", "!secret [a, !!binary aGk=]"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := saltyaml.Load(text)
		if err != nil {
			return
		}
		for _, options := range []saltyaml.DumpOptions{{}, {Flow: true}} {
			dumped, err := saltyaml.Dump(v, options)
			if errors.Is(err, value.ErrTooDeep) {
				return
			}
			require.NoError(t, err)
			again, err := saltyaml.Load(dumped)
			require.NoError(t, err, dumped)
			require.Equal(t, value.Repr(v), value.Repr(again), dumped)
		}
	})
}
