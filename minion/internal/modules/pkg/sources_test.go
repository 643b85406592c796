package pkg

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state/statetest"
)

func TestAPackageFileOfAnotherVersionIsInstalled(t *testing.T) {
	b := statetest.New(t, nil)
	b.Write("app/DEBIAN/control", "Package: app\nVersion: 1.10-1\nArchitecture: all\nMaintainer: a\nDescription: a\n")
	_, err := process.Output(t.Context(), "dpkg-deb", "--build", b.Path("app"), b.Path("app.deb"))
	require.NoError(t, err)
	for present, want := range map[string]string{"1.1-1": "{'app': {'old': '1.1-1', 'new': '1.10-1'}}", "1.10-1": "{}"} {
		installed := newInventory()
		installed.versions["app"] = []string{present}
		in := installation{
			packages: packages{env: b.Env, manager: apt{}},
			matcher:  matcher{compare: compareDeb},
			requests: []request{{name: "app", source: b.Path("app.deb")}},
		}
		_, predicted, err := in.unmet(t.Context(), installed)
		require.NoError(t, err)
		assert.Equal(t, want, value.Repr(predicted))
	}
}
