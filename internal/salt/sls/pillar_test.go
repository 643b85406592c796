package sls_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/sls"
	"orch/internal/salt/value"
)

func TestTop(t *testing.T) {
	names, err := sls.Top(t.Context(), newEnv(`-- top.sls --
include: [more]
base:
  '*': [all, {{ grains.site }}]
  'os:Debian': [match: grain, debian, all]
  pool and not mastr: pool
  db*: [missing]
-- more.sls --
base:
  web1: [web]
-- all.sls --
-- oslo.sls --
-- debian.sls --
-- pool.sls --
-- web/init.sls --
`))
	require.NoError(t, err)
	assert.Equal(t, []string{"all", "oslo", "debian", "pool", "web"}, names)
}

func TestTopRefuses(t *testing.T) {
	for top, want := range map[string]string{
		"base:\n  '*':\n    - wbe":         `top.sls:3: there is no SLS "wbe"; did you mean "web"?`,
		"base:\n  'a and': [web]":          "top.sls:2: ",
		"base:\n  '*': [macth: grain]":     `did you mean "match"?`,
		"'*': [web]":                       `a top file holds "base:"`,
		"dev:\n  '*': [web]":               `the environment "dev"`,
		"base:\n  '*': [match: what, web]": "what",
	} {
		_, err := sls.Top(t.Context(), newEnv("-- web.sls --\n-- top.sls --\n"+top))
		assert.ErrorContains(t, err, want, top)
	}
}

func TestPillar(t *testing.T) {
	env := newEnv(`-- top.sls --
base:
  web*: [order: 1, late]
  '*': [app, optional, ignore_missing: true]
  db*: [missing]
-- app/init.sls --
include:
  - .defaults
  - user: {defaults: {who: ann}, key: 'app:owner'}
app: {port: 81, hosts: [z]}
-- app/defaults.sls --
app: {port: 80, hosts: [a, b], tls: false}
-- user.sls --
name: {{ who }}
password: !secret hunter2
-- late.sls --
app: {tls: true}
`)
	pillar, err := sls.Pillar(t.Context(), env, sls.PillarOptions{})
	require.NoError(t, err)
	assert.Equal(t, "{'app': {'port': 81, 'hosts': ['z'], 'tls': True, 'owner': {'name': 'ann', 'password': 'hunter2'}}}", value.Repr(pillar))
	assert.Equal(t, []string{"hunter2"}, env.Secrets.Texts())
}

func TestANodeCannotChooseItsPillar(t *testing.T) {
	restricted := sls.PillarOptions{Restrict: true, HarmlessGrains: []string{"os"}}
	render := func(top string, options sls.PillarOptions) (string, error) {
		env := newEnv("-- a.sls --\nsite: {{ grains.site }}\n-- top.sls --\nbase:\n" + top)
		env.Functions = builtins()
		pillar, err := sls.Pillar(t.Context(), env, options)
		return value.Repr(pillar), err
	}
	got, err := render("  'G@os:Debian and pool and G@id:web1': [a]", restricted)
	require.NoError(t, err)
	assert.Equal(t, "{'site': 'oslo'}", got, "other files see every grain")

	for _, top := range []string{"  'G@site:oslo': [a]", "  'site:o.*': [match: grain_pcre, a]", "  'not S@10.0.0.0/8': [a]", "  '*': [{{ grains.site and 'a' }}]"} {
		_, err = render(top, restricted)
		assert.ErrorContains(t, err, "harmless-grains", top)
		_, err = render(top, sls.PillarOptions{})
		assert.NoError(t, err, top)
	}

	for _, test := range []string{"salt['grains.get']('site')", "grains.get('site') != 'oslo'", "'site' in grains", "salt['match.grain']('site:oslo')"} {
		_, err = render("  '*': [{{ 'a' if "+test+" else '' }}]", restricted)
		assert.ErrorContains(t, err, `may not read the grain "site"`, test)
	}
	got, err = render("  '*': [{{ 'a' if grains.get('os') == 'Debian' else '' }}]", restricted)
	require.NoError(t, err)
	assert.Equal(t, "{'site': 'oslo'}", got)

	_, err = render("  'not I@site:oslo': [a]", restricted)
	assert.ErrorContains(t, err, "cannot match on pillar")
}

func TestPillarErrorsKeepSecretLinesBack(t *testing.T) {
	for line, options := range map[string]sls.PillarOptions{"key: hunter2: x": {Restrict: true}, "key: !secret hunter2: x": {}} {
		_, err := sls.Pillar(t.Context(), newEnv("-- top.sls --\nbase: {'*': [a]}\n-- a.sls --\n"+line), options)
		require.ErrorContains(t, err, "pillar: a.sls:1: invalid YAML")
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
