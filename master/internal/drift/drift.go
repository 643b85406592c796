// Package drift remembers what each node's latest highstate has shown. That follows from the outcomes of jobs, so only a checkpoint stores it.
package drift

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	keptStates    = 8
	longestText   = 200
	pageBytes     = 4 << 20
	largestReturn = 8 << 20
)

// Survey is a store.Part.
type Survey struct {
	store *store.Store
	jobs  *jobs.Board
	nodes map[string]*proto.Drift // nobody changes one

	pending []byte // pendingResult
}

// New returns a survey of no nodes, for the store to load.
func New(st *store.Store, board *jobs.Board) *Survey {
	return &Survey{store: st, jobs: board, nodes: map[string]*proto.Drift{}, pending: pendingResult()}
}

// Apply implements store.Part.
func (s *Survey) Apply(tx *store.Tx, record *proto.Record, _ store.Ref) {
	switch kind := record.Kind.(type) {
	case *proto.Record_Drift:
		s.nodes[kind.Drift.Node] = kind.Drift
	case *proto.Record_KeyDeleted:
		delete(s.nodes, kind.KeyDeleted.Id)
	case *proto.Record_JobOutcome:
		job, outcome := s.jobs.Spec(tx, kind.JobOutcome.Job), kind.JobOutcome.Outcome
		// A highstate that never ran changes nothing, but a check that never ran leaves the node unknown.
		spared := outcome.Status == proto.NodeStatus_NODE_STATUS_SKIPPED || outcome.Status == proto.NodeStatus_NODE_STATUS_HELD
		ran := !spared && (job.GetTest() || outcome.Status != proto.NodeStatus_NODE_STATUS_UNREACHABLE)
		if job.GetHighstate() && ran && job.CreatedMs >= s.nodes[outcome.Node].GetTimeMs() {
			s.nodes[outcome.Node] = s.judge(job, outcome)
		} else if ran && isUndo(job) && s.nodes[outcome.Node].GetStatus() == proto.Drift_CLEAN {
			const comment = "a job was undone after its latest highstate; test it again"
			s.nodes[outcome.Node] = &proto.Drift{Node: outcome.Node, Status: proto.Drift_UNKNOWN, Job: job.Id, TimeMs: job.CreatedMs, Comment: comment}
		}
	}
}

// isUndo leaves out a run's rollback, which takes back only what that run did.
func isUndo(job *proto.Job) bool {
	return job.GetFunction() == jobs.UndoFunction && job.Run == "" && !strings.Contains(job.Arguments, "test=True")
}

// Of returns what is known of a node, or nil. Nobody changes it.
func (s *Survey) Of(_ *store.Tx, id string) *proto.Drift { return s.nodes[id] }

// Checkpoint implements store.Part.
func (s *Survey) Checkpoint(_ *store.Tx, emit func(*proto.Record)) uint64 {
	for _, drift := range s.nodes {
		emit(&proto.Record{Kind: &proto.Record_Drift{Drift: drift}})
	}
	return 0
}

func (s *Survey) judge(job *proto.Job, outcome *proto.Outcome) *proto.Drift {
	drift := &proto.Drift{Node: outcome.Node, Status: proto.Drift_CLEAN, Job: job.Id, TimeMs: job.CreatedMs}
	// This holds the store's lock, so a whole fleet's returns are decoded only where they have something to say.
	if outcome.Status == proto.NodeStatus_NODE_STATUS_OK && !bytes.Contains(outcome.Return, s.pending) {
		return drift
	} else if len(outcome.Return) > largestReturn {
		drift.Status, drift.Comment = proto.Drift_DRIFTED, "its return is too large to list the states here; see `orchctl jobs show`"
		return drift
	}
	returned, _ := wire.Unmarshal(outcome.Return) // one that cannot be read holds no states
	for key, result := range strayed(returned).All() {
		if drift.Status, drift.Count = proto.Drift_DRIFTED, drift.Count+1; len(drift.States) < keptStates {
			drift.States = append(drift.States, short(cmp.Or(value.Str(result.(*value.Dict).At("__id__")), value.Str(key))))
		}
	}
	_, isDict := returned.(*value.Dict)
	switch {
	case drift.Count > 0 || isDict && outcome.Status == proto.NodeStatus_NODE_STATUS_OK:
	case returned == nil:
		drift.Status, drift.Comment = proto.Drift_UNKNOWN, short(outcome.Status.Word()+": "+outcome.Comment)
	default:
		if errors, _ := value.Items(returned); len(errors) > 0 {
			returned = errors[0]
		}
		drift.Status, drift.Comment = proto.Drift_UNKNOWN, short(value.Str(returned))
	}
	return drift
}

// pendingResult is how the key "result" with the value None is encoded, which marks a state that would change.
func pendingResult() []byte {
	pair, _ := wire.Encode(value.NewDict("result", nil))
	encoded, _ := protobuf.Marshal(pair.GetDict())
	return encoded
}

// strayed returns the results of the states that would change or that failed.
func strayed(returned any) *value.Dict {
	found := value.NewDict()
	if display.IsStateRun(returned) {
		for key, result := range returned.(*value.Dict).All() {
			if result.(*value.Dict).At("result") != true {
				found.Set(key, result)
			}
		}
	}
	return found
}

func short(text string) string {
	return strings.ToValidUTF8(fmt.Sprintf("%.*s", longestText, text), "?")
}

// List returns a page of the drift of some nodes, whose IDs are sorted.
func (s *Survey) List(ctx context.Context, ids []string, request *proto.DriftRequest) (*proto.DriftList, error) {
	var all []*proto.Drift
	err := s.store.Update(func(*store.Tx) error {
		for _, id := range ids {
			if id > request.After {
				all = append(all, cmp.Or(s.nodes[id], &proto.Drift{Node: id}))
			}
		}
		return nil
	})
	list, size := &proto.DriftList{}, 0
	for i := 0; err == nil && i < len(all) && !list.More; i++ {
		drift := protobuf.CloneOf(all[i])
		if request.Results && drift.Count > 0 {
			drift.Results, err = s.results(ctx, drift)
		}
		list.Nodes, size = append(list.Nodes, drift), size+protobuf.Size(drift)
		list.More = size >= pageBytes && i+1 < len(all)
	}
	return list, err
}

func (s *Survey) results(ctx context.Context, drift *proto.Drift) ([]byte, error) {
	outcome, err := s.jobs.Outcome(ctx, drift.Job, drift.Node)
	if outcome == nil {
		return nil, err
	}
	returned, err := wire.Unmarshal(cmp.Or(outcome.Late, outcome).Return)
	if err != nil {
		return nil, err
	}
	return wire.Marshal(strayed(returned))
}
