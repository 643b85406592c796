package planning_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/internal/kubernetes/planning"
	"orch/internal/salt/value"
)

func TestAReplacementRefusesASoakAndARollback(t *testing.T) {
	check := func(keys ...any) error {
		update := value.NewDict(append(keys, "strategy", "replace")...)
		pillar := value.NewDict("kubernetes", value.NewDict("pod_network", "none"), "update", update)
		_, err := planning.Extension().CheckUpdate(pillar, nil, "orch.update")
		return err
	}
	assert.NoError(t, check("soak", "0s", "on_failure", "stop"))
	assert.ErrorContains(t, check("soak", "1m"), "neither soak nor roll back")
	assert.ErrorContains(t, check("on_failure", "rollback"), "neither soak nor roll back")
}
