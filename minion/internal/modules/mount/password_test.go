package mount

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/minion/internal/state/statetest"
)

func TestASharesPasswordIsOnNoCommandLineAndInNoResult(t *testing.T) {
	b := statetest.New(t, States())
	share := entry{device: "//files/a", point: "/a", fstype: "cifs", options: "username=me,password=hunter=22,ro"}
	assert.Contains(t, share.mountCommand(b.Path(".")).Argv, share.options, "the kernel alone has no other way to get it")

	b.Write("mount.cifs", "")
	command := share.mountCommand(b.Path("."))
	assert.Equal(t, []string{"mount", "--types", "cifs", "--options", "username=me,ro", "--source", "//files/a", "--target", "/a"}, command.Argv)
	assert.Contains(t, command.Env, "PASSWD=hunter=22")

	_, err := b.Look("mount.mounted", "name", b.Path("a"), "device", share.device, "fstype", "cifs", "opts", share.options, "config", b.Write("fstab", ""))
	require.NoError(t, err)
	assert.NotContains(t, b.Env.Secrets.Mask(share.options), "hunter")
}
