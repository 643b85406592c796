package builtin

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/value"
)

func TestPillarRead(t *testing.T) {
	const described = `
keys:
  port: {type: int, default: 80}
  mode: {choices: [fast, safe]}
  version: {pattern: '\d+\.\d+', like: '1.2'}
  subnet: {type: subnet}
  peers: {type: list, each: {keys: {address: {type: address, required: true}}}}
  labels: {type: dict, each_key: {pattern: '[a-z]+'}, each: {type: text}}
`
	load := func(text string) *value.Dict {
		v, err := saltyaml.Load(text)
		require.NoError(t, err)
		return v.(*value.Dict)
	}
	const unset = "'mode': None, 'version': None, 'subnet': None, 'peers': None"
	for pillar, want := range map[string]string{
		"other: 1":                              "None",
		"app: {web: false}":                     "None",
		"app: {web: true}":                      "{'port': 80, " + unset + ", 'labels': None}",
		"app: {web: {port: 1, labels: {a: b}}}": "{'port': 1, " + unset + ", 'labels': {'a': 'b'}}",

		"app: [web]":                          "the pillar app must be a dict, not a list",
		"app: {web: {port: secret}}":          "the pillar app:web:port must be a whole number, not text",
		"app: {web: {prot: 1}}":               `the pillar app:web:prot is not a setting; did you mean "port"?`,
		"app: {web: {mode: fasst}}":           `the pillar app:web:mode must be one of fast, safe; did you mean "fast"?`,
		"app: {web: {version: 1.10}}":         "the pillar app:web:version must be text like 1.2, not a number; put it in quotes",
		`app: {web: {version: "1.2\nrm"}}`:    "the pillar app:web:version must be text like 1.2",
		"app: {web: {subnet: 10.0.0.1/8}}":    "the pillar app:web:subnet must be an IPv4 subnet like 10.0.0.0/24",
		"app: {web: {peers: [{}]}}":           "the pillar app:web:peers:0:address is missing; it must be an IPv4 address like 10.0.0.5",
		"app: {web: {labels: {A: b}}}":        "the pillar app:web:labels:A (the key itself) must be text that matches [a-z]+",
		"app: {web: {port: [], peers: none}}": "the pillar app:web:port must be a whole number, not a list\nthe pillar app:web:peers must be a list, not text",
	} {
		got, err := readPillar(load(pillar), pillarReadArgs{Key: "app:web", Schema: load(described)})
		if err != nil {
			assert.EqualError(t, err, want, pillar)
		} else {
			assert.Equal(t, want, value.Repr(got), pillar)
		}
	}
}
