package python_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSaltsExceptionsAreCaughtAsTheirBases(t *testing.T) {
	t.Parallel()
	env, _ := open(t, `
-- _modules/m.py --
from salt import exceptions
def caught(name, base):
    try:
        raise getattr(exceptions, name)("why")
    except getattr(exceptions, base) as error:
        return type(error).__name__ + ": " + error.strerror
`)
	for name, base := range map[string]string{
		"SaltCloudConfigError": "SaltCloudException", "CheckError": "CommandExecutionError", "MinionError": "SaltException",
	} {
		assert.Equal(t, name+": why", call(t, env, "m.caught", name, base))
	}
}
