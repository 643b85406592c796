package orchestrate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"orch/orchestrate"
	"orch/proto"
)

func (s *simulator) lookAtTheClock(ask string) {
	if s.closed {
		s.record(&proto.RunEntry{Ask: ask, Fact: &proto.RunEntry_Progress{Progress: "waiting for the window"}})
		return
	}
	s.record(&proto.RunEntry{Ask: ask, Fact: &proto.RunEntry_Elapsed{Elapsed: true}})
}

func (s *simulator) setWindow(closed bool) {
	if s.closed = closed; s.run == nil {
		return
	}
	for _, ask := range s.run.Open() {
		if _, waits := ask.What.(*orchestrate.Opening); waits {
			s.lookAtTheClock(ask.ID)
		}
	}
}

func (s *scenario) window(args []string) error {
	s.setWindow(args[0] == "closed")
	return nil
}

// spellOut names the jobs of an undo by their calls. One that was not sent as undoable keeps its ID.
func (s *simulator) spellOut(t task, call string) string {
	if t.job.Call.Undoable {
		s.sent[t.id] = call
	}
	words := strings.Split(call, " ")
	for i, word := range words {
		if s.sent[word] != "" {
			words[i] = "[" + s.sent[word] + "]"
		}
	}
	for _, hook := range t.job.Call.Forgets {
		words = append(words, "forgets="+hook.Migration+"/"+hook.Hook)
	}
	return strings.Join(words, " ")
}

func TestNoMeddlingWedgesARollout(t *testing.T) {
	const rollout = "2, canaries: %d, soak: 1m, on_failure: rollback, window: {days: sat}, health: [function: test.ping]"
	rollbacks := 0
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, s := rand.New(rand.NewPCG(seed, 1)), behindFleet(1, 4, fmt.Sprintf(rollout, seed%4))
			s.tree["migrations/v1-v2/rollback.sls"] = &fstest.MapFile{}
			s.tree["migrations/v1-v2/orch/init.sls"] = &fstest.MapFile{Data: []byte(everyKind)}
			require.NoError(t, s.start(&proto.RunRequest{Plan: "update"}))
			for range 120 {
				if s.meddle(random); random.IntN(4) == 0 {
					s.setWindow(random.IntN(3) == 0)
				}
				s.settle()
				checkRollout(t, s)
			}
			before := s.run.View(proto.RunWaitRequest_FULL).String()
			s.restart()
			require.Equal(t, before, s.run.View(proto.RunWaitRequest_FULL).String())

			for range 300 {
				s.heal()
				s.setWindow(false)
				s.settle()
				s.resume()
				s.settle()
				if s.order(&proto.RunEntry{Fact: &proto.RunEntry_Approved{Approved: true}}) != nil {
					s.ringAny(random)
				}
			}
			view := s.run.View(proto.RunWaitRequest_FULL)
			require.Contains(t, []string{"succeeded", "aborted"}, view.Summary.Status.Word(), view.String())
			for _, node := range s.nodes {
				if view.Summary.Status.Word() == "succeeded" && !slices.Contains(view.Skipped, node.ID) {
					require.Equal(t, "v2", node.Grains.At("release"))
					sinceUndo := strings.Split(strings.Join(s.effects, "\n"), node.ID+": state.undo")
					require.Contains(t, sinceUndo[len(sinceUndo)-1], node.ID+": state.apply migrations/v1-v2/pre-reboot")
					rollbacks += len(sinceUndo) - 1
				}
			}
		})
	}
	require.Positive(t, rollbacks)
}

func checkRollout(t *testing.T, s *simulator) {
	view := s.run.View(proto.RunWaitRequest_FULL)
	if view.Summary.EndedMs != 0 {
		require.Empty(t, s.run.Open(), "a run that has ended waits for nothing")
	} else if view.Summary.Status == proto.RunStatus_RUN_STATUS_RUNNING {
		require.NotEmpty(t, s.run.Open(), "a running run waits for something: %s", view)
	}
	for _, step := range view.Steps {
		for _, node := range step.Nodes {
			if node.RolledBack {
				require.Equal(t, "v1", s.node(node.Node).Grains.At("release"), view.String())
			}
		}
	}
}
