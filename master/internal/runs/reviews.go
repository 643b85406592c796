package runs

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// A refusal names this many differences from a review.
const namedDifferences = 5

const notReviewed = "the review did not name it, so nothing was changed on it"

// Tested returns how the test of a review began. It is nil for no review.
func (d *Driver) Tested(review string) (started *proto.RunStarted, err error) {
	if review == "" {
		return nil, nil
	}
	d.warm(review)
	d.Store.View(func(tx *store.Tx) {
		var r *run
		if !d.Jobs.ReviewKeeps(tx, review) {
			err = fmt.Errorf("review %s has expired, since its test is over a day old; test again, and apply that", review)
		} else if r, err = d.find(tx, review); err == nil {
			started = r.machine.Started()
		}
	})
	return started, err
}

// HasKey reports whether an idempotency key has been used.
func (d *Driver) HasKey(key string) (used bool) {
	d.Store.View(func(*store.Tx) { used = d.byKey[key] != nil })
	return used
}

// asTested returns the fleet without the nodes that have joined since a test. Those that the test skipped are still away.
func asTested(census fleet.Census, tested *proto.RunStarted) fleet.Census {
	known, skipped := map[string]bool{}, skippedBy(tested)
	for _, node := range tested.Nodes {
		known[node.Id] = true
	}
	census.Nodes = slices.DeleteFunc(slices.Clone(census.Nodes), func(node *fleet.Node) bool { return !known[node.ID()] })
	for i, node := range census.Nodes {
		if skipped[node.ID()] {
			away := *node
			away.Link, away.Moving = nil, false
			census.Nodes[i] = &away
		}
	}
	return census
}

func skippedBy(started *proto.RunStarted) map[string]bool {
	skipped := map[string]bool{}
	for _, node := range started.Unreachable {
		skipped[node] = started.Request.SkipUnreachable
	}
	return skipped
}

// noteRenders has a survey list each plan that it renders, as words for the operator and then a digest of its steps.
func (s *survey) noteRenders() {
	render := s.Render
	s.Render = func(ask *orchestrate.Render) *proto.RenderedPlan {
		rendered := render(ask)
		// One that cannot be encoded cannot be recorded either, and stops the run.
		steps, _ := protobuf.MarshalOptions{Deterministic: true}.Marshal(&proto.RenderedPlan{Steps: rendered.Steps})
		words := strings.TrimSuffix("take other steps in "+ask.SLS+" on "+ask.Node, " on ")
		s.renders = append(s.renders, fmt.Sprintf("%s\x00%.16x", words, sha256.Sum256(steps)))
		return rendered
	}
}

// noteForReview adds to the first fact of a test what the run that applies it is held to.
func (s *survey) noteForReview(started *proto.RunStarted, reached map[string]bool) {
	skipped := skippedBy(started)
	started.Renders = s.renders
	started.Reached = slices.DeleteFunc(slices.Sorted(maps.Keys(reached)), func(node string) bool { return skipped[node] })
}

// prepareReviewed is prepare, but it refuses a run that would do more than the review which it applies.
func (d *Driver) prepareReviewed(ctx context.Context, request *proto.RunRequest, permits []Permit) (*survey, *proto.RunStarted, []string, error) {
	tested, err := d.Tested(request.Reviewed)
	if err != nil {
		return nil, nil, nil, err
	} else if tested == nil {
		return d.prepare(ctx, request, permits)
	}
	// A plan may render otherwise under test, so like is compared with like.
	again := protobuf.CloneOf(request)
	again.Test, again.Review = true, true
	s, now, _, err := d.prepare(ctx, again, permits)
	if err != nil {
		return nil, nil, nil, err
	} else if err := checkWithin(tested, now); err != nil {
		return nil, nil, nil, s.setting.mask(err)
	}
	s, started, locks, err := d.prepare(ctx, request, permits)
	if err != nil {
		return nil, nil, nil, err
	}
	started.Reached = slices.Clone(tested.Reached)
	for _, slot := range tested.Preview.Replacement.GetSlots() {
		started.Reached = append(started.Reached, slot.Name)
	}
	slices.Sort(started.Reached)
	return s, started, locks, nil
}

func checkWithin(tested, now *proto.RunStarted) error {
	shown := map[string]bool{}
	for _, deed := range slices.Concat(tested.Preview.Deeds(), tested.Renders) {
		shown[deed] = true
	}
	var more []string
	for _, deed := range slices.Concat(now.Preview.Deeds(), now.Renders) {
		if words, _, _ := strings.Cut(deed, "\x00"); !shown[deed] {
			more = append(more, words)
		}
	}
	if len(more) == 0 {
		return nil
	} else if rest := len(more) - namedDifferences; rest > 0 {
		more = append(more[:namedDifferences], fmt.Sprintf("and %d more", rest))
	}
	return fmt.Errorf("the run would now do what review %s did not show: %s. Nothing was started; test again", tested.Run, strings.Join(more, "; "))
}

// recordReview stores that a run which is about to start is the test of a review, or applies one.
func (d *Driver) recordReview(tx *store.Tx, operator string, started *proto.RunStarted) {
	request := started.Request
	if request.Reviewed != "" {
		change := &proto.ReviewChange{Id: request.Reviewed, Applied: started.Run, AppliedBy: operator}
		tx.Record(&proto.Record{Kind: &proto.Record_ReviewChange{ReviewChange: change}})
	} else if request.Review {
		nodes := slices.DeleteFunc(slices.Clone(started.Reached), func(id string) bool { return d.Fleet.Node(tx, id) == nil })
		review := &proto.Review{Id: started.Run, Plan: started.Preview.Plan, Target: request.Limit, Operator: operator,
			CreatedMs: time.Now().UnixMilli(), Snapshot: started.Snapshot, Nodes: nodes, NodeCount: uint32(len(nodes))}
		tx.Record(&proto.Record{Kind: &proto.Record_Review{Review: review}})
	}
}

// markReview ties a job to the review that its run is the test of, or applies.
func (r *run) markReview(spec *jobs.Spec, job *orchestrate.Job) {
	request := r.machine.Started().Request
	spec.Review = request.Review && strings.HasPrefix(job.Call.Function, "state.")
	if job.Changes {
		spec.Reviewed = request.Reviewed
	}
}

// outsideReview reports whether the run applies a review that did not name a node. A target on grains may come to match one.
func (r *run) outsideReview(node string) bool {
	started := r.machine.Started()
	_, named := slices.BinarySearch(started.Reached, node)
	return started.Request.Reviewed != "" && node != "" && !named
}
