package jobs

import (
	"context"
	"errors"
	"fmt"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus/spool"
	"orch/master/internal/store"
	"orch/proto"
)

// A page of outcomes ends once it is this large.
const pageBytes = 4 << 20

// stored is where a node's outcome lies.
type stored struct {
	node          string
	outcome, late store.Ref
}

// reserve waits until there is room in memory to read outcomes.
func reserve(ctx context.Context, page ...stored) error {
	var size uint64
	for _, at := range page {
		size += at.outcome.Length + at.late.Length
	}
	return spool.Reserve(ctx, int64(size))
}

// Progress returns a page of a job's outcomes, or how it stands on the one node that the request names.
func (b *Board) Progress(ctx context.Context, request *proto.JobWaitRequest) (*proto.JobProgress, error) {
	if request.Wait && request.Node == "" {
		b.awaitNews(ctx, request)
	}
	var progress proto.JobProgress
	var page []stored
	var spec *proto.Job
	err := b.store.Update(func(*store.Tx) error {
		j, err := b.find(request.Job)
		if err != nil {
			return err
		}
		spec = j.spec
		if request.Node != "" {
			progress.Done = true
			page, progress.Open, err = j.standingOn(request.Node)
			return err
		}
		page = j.page(int(request.Cursor))
		progress.More = int(request.Cursor)+len(page) < len(j.ended)
		progress.Done = j.done() && !progress.More
		if !request.Wait && !progress.More {
			progress.Open = j.unfinished()
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if request.Node != "" {
		progress.Job = shown(spec, request.Node)
	} else if request.Cursor == 0 {
		progress.Job = shown(spec, spec.Nodes...)
	}
	if err := reserve(ctx, page...); err != nil {
		return nil, err
	}
	for _, at := range page {
		outcome, err := b.read(ctx, spec, at)
		if err != nil {
			return nil, wire.Unavailable("%v", err)
		}
		progress.Outcomes = append(progress.Outcomes, outcome)
	}
	return &progress, nil
}

// Outcome returns how a job ended on a node, or nil if it has not or is forgotten.
func (b *Board) Outcome(ctx context.Context, id, node string) (*proto.Outcome, error) {
	progress, err := b.Progress(ctx, &proto.JobWaitRequest{Job: id, Node: node})
	if errors.As(err, new(store.NotFound)) {
		return nil, nil
	} else if err != nil || len(progress.Outcomes) == 0 {
		return nil, err
	}
	return progress.Outcomes[0], nil
}

func (b *Board) awaitNews(ctx context.Context, request *proto.JobWaitRequest) {
	var news chan struct{}
	b.store.View(func(*store.Tx) {
		if j, err := b.find(request.Job); err == nil && !j.done() && len(j.ended) <= int(request.Cursor) {
			if j.news == nil {
				j.news = make(chan struct{})
			}
			news = j.news
		}
	})
	if news != nil {
		ctx, cancel := context.WithTimeout(ctx, wire.LongPoll)
		defer cancel()
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

func (j *job) page(cursor int) []stored {
	rest := j.ended[min(cursor, len(j.ended)):]
	count := 0
	for size := uint64(0); count < len(rest) && size < pageBytes; count++ {
		size += rest[count].outcome.Length + rest[count].late.Length
	}
	page := make([]stored, count)
	for at, t := range rest[:count] {
		page[at] = stored{t.node, t.outcome, t.late}
	}
	return page
}

// standingOn is page and unfinished for one node.
func (j *job) standingOn(node string) (page []stored, open []*proto.Outcome, err error) {
	switch t := j.tasks[node]; {
	case t == nil:
		return nil, nil, store.NotFound(fmt.Sprintf("%.80q is not a node of job %s", node, j.spec.Id))
	case t.status.Final():
		return []stored{{t.node, t.outcome, t.late}}, nil, nil
	default:
		return nil, []*proto.Outcome{{Node: node, Status: t.status}}, nil
	}
}

func (j *job) unfinished() []*proto.Outcome {
	var open []*proto.Outcome
	for _, node := range j.spec.Nodes {
		if t := j.tasks[node]; !t.status.Final() {
			open = append(open, &proto.Outcome{Node: node, Status: t.status})
		}
	}
	return open
}

func (b *Board) read(ctx context.Context, spec *proto.Job, at stored) (*proto.Outcome, error) {
	record, err := b.store.Read(ctx, at.outcome)
	if errors.As(err, new(store.NotFound)) {
		// No second try brings it back, and nobody must take it for an empty return.
		return &proto.Outcome{Node: at.node, Status: proto.NodeStatus_NODE_STATUS_INTERRUPTED, Comment: "its result cannot be read: " + err.Error()}, nil
	} else if err != nil {
		return nil, err
	}
	outcome := record.GetJobOutcome().GetOutcome()
	if spec.Sealed {
		outcome.Return = nil
		if outcome.Comment == "" {
			outcome.Comment = "its return is secret"
		}
	}
	if at.late != (store.Ref{}) {
		outcome.Late, err = b.read(ctx, spec, stored{node: at.node, outcome: at.late})
	}
	return outcome, err
}

// shown returns a job with only these nodes, and without what only the master needs.
func shown(spec *proto.Job, nodes ...string) *proto.Job {
	// A whole fleet's names must not be copied to show one node's result.
	job := &proto.Job{}
	for field, v := range spec.ProtoReflect().Range {
		job.ProtoReflect().Set(field, v)
	}
	job.Nodes, job.SealedCall, job.IdempotencyKey = nil, nil, ""
	job = protobuf.CloneOf(job)
	job.Nodes = nodes
	return job
}

// Find returns a job as it may be shown, without its nodes.
func (b *Board) Find(id string) (found *proto.Job, err error) {
	var j *job
	if b.store.View(func(*store.Tx) { j, err = b.find(id) }); err != nil {
		return nil, err
	}
	return shown(j.spec), nil
}
