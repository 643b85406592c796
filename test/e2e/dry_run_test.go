package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/test/harness"
)

func TestATestChangesNothingThroughItsTemplates(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- states/asks.sls --
@DIR@/asks:
  file.managed: [contents: {{ salt['cmd.run']('echo hello') }}]
`)
	f.Join("pool", "w1")
	assert.Contains(t, f.Ctl("apply", "w1", "asks", "--test").Exits(0).Stdout, "asks")
	assert.NoFileExists(t, f.Path("asks"))

	ownCall := fmt.Sprintf("%s call --data-dir %s file.touch %s", harness.Program("orch-minion"), f.Path("nodes/w1/data"), f.Path("made"))
	for call, said := range map[string]string{
		fmt.Sprintf("salt['cmd.run']('touch %s')", f.Path("made")):   "did not let `touch",
		fmt.Sprintf("salt['file.write']('%s', 'x')", f.Path("made")): "did not call file.write",
		fmt.Sprintf("raise(salt['cmd.run']('%s'))", ownCall):         "cannot have the minion call it",
		"salt['grains.setval']('marked', 'yes')":                     "did not call grains.setval",
		"salt['mine.send']('test.ping')":                             "did not call mine.send",
		"salt['event.send']('told')":                                 "did not call event.send",
	} {
		f.WriteFile("states/acts.sls", "{% do "+call+" %}\nnothing: test.nop\n")
		assert.Contains(t, f.JSON("apply", "w1", "acts", "--test").Stdout, said)
	}
	f.Ctl("exec", "w1", "state.single", "file.touch", f.Path("made"), "Test=True").Exits(1)
	assert.NoFileExists(t, f.Path("made"))
	assert.Empty(t, f.JSON("exec", "w1", "grains.get", "marked").Exits(0).Job().Nodes["w1"].Return)

	f.Ctl("apply", "w1", "asks").Exits(0)
	assert.Equal(t, "hello\n", f.Read("asks"))
}

func TestABrokenPillarFailsWhatReadsIt(t *testing.T) {
	t.Parallel()
	f := harness.New(t, `
-- pillar/top.sls --
base: {'*': [app]}
-- pillar/app.sls --
port: 8443
`)
	f.Join("pool", "w1")
	assert.Contains(t, f.Ctl("exec", "w1", "config.get", "port").Exits(0).Stdout, "8443")
	f.WriteFile("pillar/app.sls", "port: 8443\nbroken: [\n")
	for _, function := range []string{"pillar.get", "pillar.item", "pillar.raw", "config.get"} {
		assert.Contains(t, f.Ctl("exec", "w1", function, "port").Exits(1).Stdout, "app.sls")
	}
	f.Ctl("exec", "w1", "cmd.run", "true").Exits(0)
}
