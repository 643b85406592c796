package builtin_test

// What works without a master is checked against Salt, in test/conformance. These tests cover the rest.

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/function"
	"orch/internal/salt/function/builtin"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

// master is a mine and a node that writes down what it is asked.
type master struct {
	function.Node
	asked []string
}

func (m *master) note(parts ...any) error {
	m.asked = append(m.asked, value.Repr(value.Tuple(parts)))
	return nil
}

func (m *master) Get(_ context.Context, expression, name string) (*value.Dict, error) {
	return value.NewDict("n1", name, "n2", name), m.note("get", expression, name)
}
func (m *master) Send(_ context.Context, name string, data any) error { return m.note(name, data) }
func (m *master) Delete(_ context.Context, name string) error         { return m.note("delete", name) }
func (m *master) CacheDir() string                                    { return "" }
func (m *master) SetGrain(string, any) error                          { return errors.New("assigned by the master") }

func (m *master) SendEvent(_ context.Context, tag string, data *value.Dict) error {
	return m.note(tag, data)
}

func connected(t *testing.T, pillar string) (*function.Env, *master) {
	loaded, err := saltyaml.Load(pillar)
	require.NoError(t, err)
	m := &master{}
	env := &function.Env{
		ID: "n1", Grains: value.NewDict("roles", value.NewList("pool")), Pillar: loaded.(*value.Dict), Secrets: &secret.Set{},
		Functions: function.NewTable(builtin.Functions()), Mine: m, Node: m,
	}
	env.Secrets.Add("hunter2")
	return env, m
}

// run returns the repr of what a command line gives, or its error.
func run(t *testing.T, env *function.Env, words ...string) string {
	positional, keywords, err := saltyaml.ParseArgs(words[1:])
	require.NoError(t, err)
	v, err := env.Call(t.Context(), words[0], positional, keywords)
	if err != nil {
		return err.Error()
	}
	return value.Repr(v)
}

func TestMineGet(t *testing.T) {
	env, m := connected(t, "{}")
	assert.Equal(t, "{'n2': 'ip'}", run(t, env, "mine.get", "pool and not master", "ip", "exclude_minion=True"))
	assert.Equal(t, "{'a': {'n1': 'a', 'n2': 'a'}}", run(t, env, "mine.get", "os:Some Linux", "[a]", "grain"))
	assert.Equal(t, []string{"('get', 'pool and not master', 'ip')", `('get', 'G@"os:Some Linux"', 'a')`}, m.asked)
}

func TestMineUpdatePublishesWhatItCan(t *testing.T) {
	env, m := connected(t, `
mine_functions:
  private: {mine_function: test.ping, allow_tgt: 'web*'}
  test.ping: []
  roles: [{mine_function: grains.get}, roles]
  greeting: {mine_function: test.echo, text: hunter2}
`)
	said := run(t, env, "mine.update")
	assert.Contains(t, said, "private: allow_tgt is not supported")
	assert.Contains(t, said, "greeting was not published: it holds the text of a secret")
	assert.Equal(t, []string{"('test.ping', True)", "('roles', ['pool'])"}, m.asked)
	assert.Contains(t, value.Repr(env.Pillar), "'mine_function': 'test.echo'")
}

func TestLogsAreMasked(t *testing.T) {
	env, _ := connected(t, "{}")
	var log strings.Builder
	env.Log = zerolog.New(&log)
	run(t, env, "log.warning", "hunter2")
	assert.JSONEq(t, `{"level": "warn", "message": "`+secret.Masked+`"}`, log.String())
}

// storing is a node that takes every grain.
type storing struct{ *master }

func (s storing) SetGrain(key string, v any) error { return s.note(key, v) }
func (s storing) DeleteGrain(key string) error     { return s.note("delete", key) }

func TestWhatOthersReadIsNeitherASecretNorItsMask(t *testing.T) {
	for _, line := range []string{
		"event.send done {a:%20WORD}", "event.send done/WORD", "event.send done a=WORD",
		"mine.send test.echo WORD", "mine.send WORD mine_function=test.ping", "mine.send test.echo {WORD:%201}",
		"grains.setval a WORD", "grains.setval WORD a", "grains.setvals {a:%20[{b:%20WORD}]}", "grains.set a:b WORD", "grains.set a:WORD b",
		"grains.append a WORD", "grains.append WORD a", "grains.append a [b,WORD]",
	} {
		for word, isSecret := range map[string]bool{"oslo": false, "hunter2": true, "db.hunter2.org": true, "482913": true} {
			env, m := connected(t, "{}")
			env.Node = storing{m}
			env.Secrets.Add("482913")
			words := strings.Fields(line)
			for i := range words {
				words[i] = strings.NewReplacer("WORD", word, "%20", " ").Replace(words[i])
			}
			said := run(t, env, words...)
			assert.Equal(t, isSecret, strings.Contains(said, "holds the text of a secret"), "%s: %s", words, said)
			assert.Equal(t, isSecret, len(m.asked) == 0, "%s: %s", words, m.asked)
		}
	}
}

func TestAGrainThatHoldsASecretCanBeRemoved(t *testing.T) {
	env, m := connected(t, "{}")
	env.Node = storing{m}
	env.Grains = value.NewDict("hunter2", "a", "keys", value.NewList("a", "hunter2", "b"))
	run(t, env, "grains.delkey", "hunter2")
	run(t, env, "grains.set", "keys", "[a, hunter2]", "force=True")
	run(t, env, "grains.remove", "keys", "hunter2")
	assert.Equal(t, "{'keys': ['a']}", value.Repr(env.Grains))
}

func TestAGrainThatIsRefusedStaysAsItWas(t *testing.T) {
	env, _ := connected(t, "{}")
	assert.Equal(t, "assigned by the master", run(t, env, "grains.append", "roles", "master"))
	assert.Equal(t, "assigned by the master", run(t, env, "grains.set", "roles:master", "x"))
	assert.Equal(t, "{'roles': ['pool']}", value.Repr(env.Grains))
}

func TestRefusals(t *testing.T) {
	env, _ := connected(t, `{loop: "{{ salt.slsutil.renderer(string=pillar.loop) }}"}`)
	env.Node, env.Mine = nil, nil
	for want, words := range map[string][]string{
		"only on a node":   {"grains.setval", "a", "b"},
		"has a master":     {"event.send", "tag"},
		"there is none":    {"mine.send", "test.ping"},
		"column 3":         {"match.compound", "a b"},
		"not supported":    {"slsutil.merge", "{}", "{}", "aggregate"},
		"not a salt://":    {"cp.get_file_str", "/etc/shadow"},
		"must both be":     {"grains.filter_by", "{default: 1}", "merge={a: 1}"},
		"16 levels deep":   {"slsutil.renderer", "string=x{{ salt.slsutil.renderer(string=pillar.loop) }}"},
		"there is no hash": {"hashutil.digest", "a", "crc"},
	} {
		assert.Contains(t, run(t, env, words...), want)
	}
}

func TestABrokenPillarIsNotAnEmptyOne(t *testing.T) {
	env, _ := connected(t, "{}")
	env.PillarErr = errors.New("app.sls:2: broken")
	for _, words := range [][]string{
		{"pillar.get", "a"}, {"pillar.fetch", "a"}, {"pillar.item", "a"}, {"pillar.items"}, {"pillar.data"}, {"pillar.raw"}, {"pillar.ls"},
		{"pillar.keys", "a"}, {"pillar.obfuscate"}, {"pillar.filter_by", "{default: 1}", "a"}, {"pillar.read", "a", "{}"},
		{"config.get", "a"}, {"config.option", "a"}, {"config.merge", "a"}, {"mine.valid"}, {"mine.update"},
		{"match.pillar", "a:b"}, {"match.pillar_pcre", "a:b"}, {"match.compound", "not I@a:b"}, {"match.filter_by", "{'I@a:b': 1}"},
		{"match.search_by", "{k: ['I@a:b']}"}, {"match.ifelse", "I@a:b", "1", "2"},
		{"slsutil.renderer", "string=a {{ pillar.get('a') }}"},
	} {
		assert.Contains(t, run(t, env, words...), "app.sls:2: broken", words)
	}
	assert.Equal(t, "True", run(t, env, "match.compound", "G@roles:pool"))
	assert.Equal(t, "['pool']", run(t, env, "config.get", "roles", "omit_pillar=True"))
}

func TestAnSDBAddressIsNotTakenForItsValue(t *testing.T) {
	env, _ := connected(t, "db: {password: 'sdb://vault/shop/password'}")
	assert.Contains(t, run(t, env, "config.get", "db:password"), "db:password is an sdb:// address")
}
