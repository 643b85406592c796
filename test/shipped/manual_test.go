package shipped

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"orch/test/manual"
)

func TestTheManualsClusterCompiles(t *testing.T) {
	files := map[string]string{}
	for _, page := range []string{"building-a-cluster.md", "updating-a-cluster.md"} {
		for _, block := range manual.Read(t, page) {
			files[strings.TrimPrefix(block.Path, "/srv/orch/pillar/")] = block.Text
		}
		pillar := dict(t, files["cluster.sls"], files["releases.sls"])
		for _, role := range []string{"master", "pool"} {
			states, err := compile(t, "{roles: ["+role+"]}", pillar, runningMaster,
				"linux", "kubernetes.check", "kubernetes."+role)
			require.NoError(t, err, "%s, as %s", page, role)
			assert.Contains(t, fmt.Sprint(states), "https://pkgs.k8s.io/core:/stable:/v1.3", "%s, as %s", page, role)
		}
	}
}
