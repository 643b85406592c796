package serializer_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/saltyaml"
	"orch/internal/salt/serializer"
	"orch/internal/salt/value"
)

func merge(t *testing.T, format, text, data string) (string, error) {
	loaded, err := saltyaml.Load(data)
	require.NoError(t, err)
	options := value.NewDict("sort_keys", true)
	if format == "yaml" {
		options.Set("default_flow_style", false)
	}
	return serializer.Merge(format, text, loaded, options)
}

func TestMergeLeavesWhatItDoesNotName(t *testing.T) {
	const spellings = "a: 17237436991929493444\nb: 2031-05-06 10:00:00Z\nc: 0644\nd: 1.10\ne: '1e3'\nf:\n- 22:22\n- 0x1F\n- yes\ng: .nan\n"
	for _, c := range []struct{ format, text, data, want string }{
		{"json", `{"a": [1.10, 1e2, {"b": -0.1234567890123456789}], "80": 1}`, "80: 2", `{"80": 2, "a": [1.10, 1e2, {"b": -0.1234567890123456789}]}`},
		{"json", `{"a": 1}`, "a: true", `{"a": true}`},
		{"yaml", spellings, "z: 1", spellings + "z: 1\n"},
		{"yaml", "name: Åse\n", "a: 1", "name: Åse\na: 1\n"},
		{"yaml", "s: |\n  x\n\nb: 1\n", "b: 2", "s: |\n  x\n\nb: 2\n"},
		{"yaml", "on: push\n", "z: 1", "on: push\nz: 1\n"},
		{"yaml", "# only a comment", "z: 1", "# only a comment\nz: 1\n"},
		{"yaml", "---\n# top\nz: 1 # why\n\nm:\n    # in\n    k: [1,  2]\n    l:\n    - x\n\n# foot\n...\n", "{z: 2, m: {l: [y1], n1: 3}, a: 4}",
			"---\n# top\nz: 2 # why\n\nm:\n    # in\n    k: [1,  2]\n    l:\n    - y1\n    n1: 3\na: 4\n\n# foot\n...\n"},
		{"yaml", "# top\ns: |\n  run\n  # done\n", "a: 1", "# top\ns: |\n  run\n  # done\na: 1\n"},
		{"yaml", "a: &x {k: 1}\nb: *x\n", "b: {k: 2}", "a: &x {k: 1}\nb:\n  k: 2\n"},
		{"yaml", "a: &x {k: 1, l: 1}\nb:\n  <<: *x\n", "b: {k: 2}", "a: &x {k: 1, l: 1}\nb:\n  <<: *x\n  k: 2\n"},
		{"yaml", "# top\n{a: 1}\n", "b: 2", "# top\na: 1\nb: 2\n"},
	} {
		for _, text := range []string{c.text, c.want} {
			got, err := merge(t, c.format, text, c.data)
			require.NoError(t, err, text)
			assert.Equal(t, c.want, got)
		}
	}
}

func TestMergeRefusesWhatItWouldDamage(t *testing.T) {
	_, err := merge(t, "yaml", "a: &x\n  k: 1\nb: *x\n", "a: {k: 2}")
	require.ErrorContains(t, err, "alias")
	_, err = merge(t, "json", "{\"a\": \"caf\xe9\"}", "b: 1")
	require.ErrorContains(t, err, "not UTF-8")
	_, err = merge(t, "json", "{\n  \"a\": 1,\n}", "b: 1")
	require.ErrorContains(t, err, "line 3: invalid JSON")
}
