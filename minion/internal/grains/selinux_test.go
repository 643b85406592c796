package grains

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/salt/value"
)

func TestSELinux(t *testing.T) {
	const program, config, enforce = "usr/sbin/selinuxenabled", "etc/selinux/config", "sys/fs/selinux/enforce"
	for want, node := range map[string]map[string]string{
		"None": {config: ""},
		"{'enabled': False, 'enforced': 'Disabled'}":  {program: "", config: ""},
		"{'enabled': True, 'enforced': 'Permissive'}": {program: "", config: "", enforce: "0"},
		"{'enabled': True, 'enforced': 'Enforcing'}":  {program: "", config: "", enforce: "1"},
	} {
		grains := value.NewDict()
		newDetector(files(node)).selinux(grains)
		assert.Equal(t, want, value.Repr(grains.At("selinux")))
	}
}
