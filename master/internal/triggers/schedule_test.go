package triggers

import (
	"context"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/plan/trigger"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/master/internal/content"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

// A window cannot be waited for, so this passes the time itself.
func TestAPlanStartsOnlyInItsWindowAndIsPausedWhenThatCloses(t *testing.T) {
	set := trigger.Parse(trigger.Files{"s.yaml": "schedule: {patch: {function: state.orchestrate, args: [patch], days: 7, timezone: UTC, window: 'sat 02:00-06:00'}}"}, nil)
	require.Empty(t, set.Faults)
	st := &store.Store{}
	feed := events.NewFeed(st)
	triggers := New(Config{Store: st, Feed: feed, Jobs: jobs.New(st, nil, nil, fleet.New(fleet.Config{}, st, nil, feed), feed), Trees: &content.Trees{}, Log: zerolog.Nop()})
	var made []wire.Method
	triggers.act = func(_ context.Context, _ Actor, method wire.Method, _ protobuf.Message) (protobuf.Message, error) {
		if method == calls.RunsList.Method {
			return &proto.RunList{Runs: []*proto.RunSummary{{Run: "R"}}}, nil
		}
		made = append(made, method)
		if method == calls.RunsPause.Method {
			return &proto.RunOrderResponse{}, nil
		}
		return &proto.RunStartResponse{Run: "R"}, nil
	}
	state, saturday := &proto.Schedule{Name: "patch"}, time.Date(2026, 3, 7, 2, 0, 0, 0, time.UTC)

	// The master comes back on a Monday.
	triggers.start(t.Context(), set.Schedules[0], state, saturday.AddDate(0, 0, -5))
	assert.Empty(t, made)
	assert.Equal(t, saturday.UnixMilli(), state.DueMs)

	event, _ := triggers.start(t.Context(), set.Schedules[0], state, saturday)
	assert.Equal(t, "started", event)
	assert.Equal(t, saturday.Add(4*time.Hour).UnixMilli(), state.PauseMs)
	event, _ = triggers.pause(t.Context(), state)
	assert.Equal(t, "paused", event)
	assert.Equal(t, []wire.Method{calls.RunsStart.Method, calls.RunsPause.Method}, made)
	assert.Zero(t, state.PauseMs, "an operator who resumes it is not overruled")
}
