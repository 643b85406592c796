package work

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"orch/proto"
)

func TestAPanicInAnEndingIsItsError(t *testing.T) {
	crashing := &ending{actions: []func(context.Context) error{func(context.Context) error { panic("boom") }}}
	assert.ErrorContains(t, crashing.run(t.Context()), "a fault in orch: boom")
}

func TestAReturnThatIsCutFailsItsJob(t *testing.T) {
	result := newResult(&job{offer: &proto.Offer{}}, strings.Repeat("x", maxReturn+1), true)
	assert.Equal(t, proto.NodeStatus_NODE_STATUS_FAILED, result.Status)
	assert.Contains(t, string(result.Return[keptOfReturn:]), "[cut: the function ran")
}
