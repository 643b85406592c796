package sls_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

func knowing(password string) *function.Env {
	env := newEnv("")
	env.Functions = builtins()
	env.Pillar = value.NewDict("pw", password, "other", "second-secret", "host", "db.example.org")
	env.Secrets.Add(password, "second-secret")
	return env
}

func TestTheMarkFollowsASecret(t *testing.T) {
	for _, expression := range []string{
		"pw | tojson", "pw | json", "pw | yaml", "pw | yaml_squote", "pw | yaml_dquote", "pw | quote", "pw | urlencode", "pw | escape", "pw | e | e",
		"pw | upper", "pw.swapcase()", "pw | title", "pw | reverse", "pw | wordwrap(12)", "pw | regex_escape", "pw | replace('Q', '_')",
		"pw | sha256", "('app:' ~ pw) | base64_encode", "pw.encode().hex()", "pw[4:]", "pw[:2] ~ pw[2:5] | lower", "pw.split('/') | last",
		"pw | list | join('-')", "pw | batch(3) | map('join') | join(' ')", "[pw] | map('upper') | first", "'%r' % pw", "['\"' ~ pw]", "pw | pprint",
		"{'a': pw, 'b': pillar.other} | tojson", "pw | upper | reverse | base64_encode", "pw | method_call('lower')",
		"'%s %.12s' % (pw, pw)", "[pw, pw | upper] | join(' ') | replace('K', 'k', 1)",
		"salt['hashutil.base64_b64encode']('u:' ~ pw)", "salt['hashutil.digest'](pw)", "salt['slsutil.serialize']('json', [pw | upper])",
	} {
		env := knowing(`Kx7&Qm2'zr9"wt4/Lp8<vb3c\é`)
		text, err := sls.Template(t.Context(), env, "a.j2", "{% set pw = pillar.pw %}key = {{ "+expression+" }} # end", nil)
		require.NoError(t, err, expression)
		assert.True(t, env.Secrets.Holds(text), expression)
		shown := strings.ReplaceAll(env.Secrets.Mask(text), secret.Masked, "")
		assert.Regexp(t, `^key = [\s"'\[\]{}:,ab\\]* # end$`, shown, expression)
	}
}

func TestTheMarkFollowsASecretThroughLoopsAndYAML(t *testing.T) {
	for _, c := range [][2]string{
		{"hunter-two", "k: {% for c in pillar.pw %}{{ c }}.{% endfor %}"},
		{`hunter\x41two`, `k: "{{ pillar.pw }}"`},
		{"hunter #two", "k: {{ pillar.pw }}"},
		{"0123456", "k: {{ pillar.pw }}"},
		{"123456", "k: {{ pillar.pw }}"},
	} {
		env := knowing(c[0])
		rendered, err := sls.Render(t.Context(), env, "a.sls", c[1], "", nil)
		require.NoError(t, err)
		assert.True(t, env.Secrets.HeldIn(rendered), c)
		assert.Equal(t, "{'k': '**********'}", value.Repr(env.Secrets.MaskValue(rendered)), c)
	}
}

func TestWhatOwesNothingToASecretIsNotMarked(t *testing.T) {
	env := knowing("it's-a-<secret>")
	_, err := sls.Template(t.Context(), env, "a.j2", `{% set url = 'postgres://app:' ~ pillar.pw ~ '@' ~ pillar.host %}
		{{ url.split('@') }} {{ url | upper }} {{ url | length }} {{ pillar | tojson(indent=2) }} {{ pillar | yaml(False) }}
		{{ salt['pillar.get']('host', pillar.pw) }} {{ pillar.get('host', pillar.pw) }} {{ pillar.host | default(pillar.pw) }}`, nil)
	require.NoError(t, err)
	const public = `postgres://app: POSTGRES://APP: db.example.org DB.EXAMPLE.ORG "host": "db.example.org" host: db.example.org 45`
	assert.Equal(t, public, env.Secrets.Mask(public))
}

func TestAnErrorQuotesNoPartOfASecret(t *testing.T) {
	for _, password := range []string{"*horse staple", "!horse staple", "{horse: 1, horse: 2}", "!!int horse"} {
		env := knowing(password)
		_, err := sls.Render(t.Context(), env, "a.sls", "a: 1\nk: {{ pillar.pw }}", "", nil)
		require.ErrorContains(t, err, "a.sls:2: a secret would be read as YAML here")
		assert.NotContains(t, err.Error(), "horse")
	}
	_, err := sls.Render(t.Context(), knowing("admin"), "a.sls", "admin: 1\nadmin: 2", "", nil)
	assert.ErrorContains(t, err, "is given twice")
}

func TestWhatTheTreeSaysIsNoSecretThoughItSpellsAShortOne(t *testing.T) {
	for file, holds := range map[string]bool{
		"ServerAdmin admin@{{ pillar.host }}\n":                   false,
		"user=admin\npassword={{ pillar.pw }}\n":                  true,
		"mysql -p{{ pillar.pw }}":                                 true,
		"{% set l = pillar.pw | list %}-p{{ l[0] }}{{ l[1] }}min": true,
		"{% macro m() %}-p{{ pillar.pw }}{% endmacro %}{{ m() }}": true,
		"admin\n":             true,
		"key = second-secret": true,
	} {
		env := knowing("admin")
		env.Files = fstest.MapFS{
			"a.j2":  {Data: []byte(file)},
			"a.sls": {Data: []byte("s:\n  test.nop:\n    - w: is {{ pillar.pw }}\n    - v: |\n        " + strings.ReplaceAll(file, "\n", "\n        "))},
		}
		text, err := sls.Template(t.Context(), env, "a.j2", file, nil)
		require.NoError(t, err)
		assert.Equal(t, holds, env.Secrets.Holds(text), file)

		files := env.Files
		env = knowing("admin")
		env.Files = files
		program, err := sls.Compile(t.Context(), env, []string{"a"}, nil)
		require.NoError(t, err)
		assert.Equal(t, holds, env.Secrets.HeldIn(program.Chunks[0].Args.At("v")), file)
		assert.True(t, env.Secrets.HeldIn(program.Chunks[0].Args.At("w")), file)
	}
	env := knowing("admin")
	text, err := sls.Template(t.Context(), env, "contents", "password=admin", nil)
	require.NoError(t, err)
	assert.True(t, env.Secrets.Holds(text), "a template that is not from the tree may be a secret itself")
}
