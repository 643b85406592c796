package host

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/lines"
	"orch/minion/internal/state"
)

const before = "# hosts\n\n10.0.0.1   a  b # old\n0:0::1 six\nnonsense b\n10.0.0.2 b\n"

func edited[A any](t *testing.T, edit func(*table, A, *state.Change) error, args A) (text, changes string) {
	entries, change := parse(lines.Split(before)), state.Change{Changes: value.NewDict()}
	require.NoError(t, edit(&entries, args, &change))
	return lines.Join(entries.lines()), value.Repr(change.Changes)
}

func TestEditsLeaveOtherLinesAlone(t *testing.T) {
	text, changes := edited(t, present, presentArgs{absentArgs: absentArgs{nameArgs{"six"}, []string{"::1"}}})
	assert.Equal(t, before, text)
	assert.Equal(t, "{}", changes)

	text, changes = edited(t, present, presentArgs{absentArgs: absentArgs{nameArgs{"b"}, []string{"10.0.0.3"}}, Clean: true})
	assert.Equal(t, "# hosts\n\n10.0.0.1   a # old\n0:0::1 six\nnonsense b\n10.0.0.3\tb\n", text)
	assert.Equal(t, "{'removed': {'10.0.0.1': ['b'], '10.0.0.2': ['b']}, 'added': {'10.0.0.3': ['b']}}", changes)

	text, changes = edited(t, only, onlyArgs{"10.0.0.1", []string{"c", "a"}})
	assert.Equal(t, "# hosts\n\n10.0.0.1   c a # old\n0:0::1 six\nnonsense b\n10.0.0.2 b\n", text)
	assert.Equal(t, "{'10.0.0.1': {'old': 'a b', 'new': 'c a'}}", changes)
}

func TestAChangedLineKeepsItsSpelling(t *testing.T) {
	text, _ := edited(t, present, presentArgs{absentArgs: absentArgs{nameArgs{"new"}, []string{"::1"}}})
	assert.Contains(t, text, "\n0:0::1 six new\n")
	text, _ = edited(t, absent, absentArgs{nameArgs{"A"}, []string{"10.0.0.1"}})
	assert.Contains(t, text, "\n10.0.0.1   b # old\n")
}

func TestBadInput(t *testing.T) {
	_, err := check([]string{"10.0.0.256"}, "a")
	require.ErrorContains(t, err, "not an IP address")
	_, err = check(nil, "a\nb")
	require.ErrorContains(t, err, "not a host name")
}
