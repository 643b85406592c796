package ini_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
	"orch/minion/internal/modules/ini"
	"orch/minion/internal/state/statetest"
)

func TestOtherLinesStayByteForByte(t *testing.T) {
	b := statetest.New(t, ini.States())
	name := b.Write("a.ini", "\ufeff; é\r\n[a]\r\n\tx=1\r\n\tlong = one\r\n\t  two\r\n\tbare\r\n\r\n[b]\r\nx  =  1")
	b.Converge("ini.options_present", "name", name, "sections", value.NewDict("a", value.NewDict("x", 2, "long", "one", "y", 3)))
	assert.Equal(t, "\ufeff; é\r\n[a]\r\n\tx=2\r\n\tlong = one\r\n\tbare\r\n\ty = 3\r\n\r\n[b]\r\nx  =  1", b.Read("a.ini"))
}

func TestAValueAddsNoOption(t *testing.T) {
	b := statetest.New(t, ini.States())
	for _, options := range []*value.Dict{value.NewDict("x", "1\nadmin = yes"), value.NewDict("x", "1\n[b]"), value.NewDict("x=y", 1), value.NewDict("#x", 1)} {
		_, err := b.Try("ini.options_present", "name", b.Path("a.ini"), "sections", value.NewDict("a", options))
		assert.ErrorContains(t, err, "would not be read back")
	}
	b.Converge("ini.options_present", "name", b.Path("a.ini"), "sections", value.NewDict("a", value.NewDict("x", "1\n  2")))
}

func TestAnOldSecretIsNotShown(t *testing.T) {
	b := statetest.New(t, ini.States())
	b.Env.Secrets.Add("the new password")
	changes := b.Converge("ini.options_present", "name", b.Write("a.ini", "x = the old one\n"), "sections", value.NewDict("x", "the new password"))
	assert.NotContains(t, value.Repr(changes), "old one")
}

func TestNoSpaces(t *testing.T) {
	b := statetest.New(t, ini.States())
	b.Converge("ini.options_present", "name", b.Write("a.ini", "x = 1\n"), "sections", value.NewDict("y", 2), "no_spaces", true)
	assert.Equal(t, "x = 1\ny=2\n", b.Read("a.ini"))
}
