package runs

import (
	"cmp"
	"context"
	"strings"
	"time"

	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// How long a template or a runner may take on the master.
const workTimeout = time.Minute

// serve does what a run asks for. It may be called again for the same ask after a restart.
func (d *Driver) serve(tx *store.Tx, r *run, ask orchestrate.Ask) {
	if r.held {
		return
	}
	switch what := ask.What.(type) {
	case *orchestrate.Job:
		d.startJob(tx, r, ask.ID, what)
	case *orchestrate.Sleep:
		d.alarms[&alarm{run: r, ask: ask.ID, at: d.Clock.Now() + what.For}] = true
	case *orchestrate.Await:
		d.await(tx, &alarm{run: r, ask: ask.ID, at: d.Clock.Now() + what.Timeout, await: what})
	case *orchestrate.Opening:
		d.awaitOpening(tx, r, ask.ID, what)
	case *orchestrate.Query:
		d.query(tx, r, ask.ID, what)
	case *orchestrate.Resolve:
		d.resolve(tx, r, ask.ID, what)
	case *orchestrate.Render:
		if d.refuseTurn(tx, r, ask.ID, what) {
			return
		} else if r.outsideReview(what.Node) {
			d.answer(tx, r, ask.ID, &proto.RunEntry{Fact: &proto.RunEntry_Rendered{Rendered: &proto.RenderedPlan{Error: notReviewed}}})
			return
		}
		d.background(tx, r, func(ctx context.Context, s *setting, err error) func(*store.Tx) {
			rendered := &proto.RenderedPlan{}
			if err != nil {
				rendered.Error = err.Error()
			} else {
				rendered = s.render(ctx, what, d.grainsOf(what.Node))
			}
			return func(tx *store.Tx) {
				d.answer(tx, r, ask.ID, &proto.RunEntry{Fact: &proto.RunEntry_Rendered{Rendered: rendered}})
			}
		})
	case *orchestrate.Action:
		d.act(tx, r, ask.ID, what)
	case *orchestrate.Operation:
		d.operate(tx, r, ask.ID, what)
	}
}

// background does work without the lock, and then the transaction that it returns.
// Work that the master's own end cut short is left to its next start.
func (d *Driver) background(tx *store.Tx, r *run, work func(context.Context, *setting, error) func(*store.Tx)) {
	settingOf := d.settingOf(tx, r)
	go func() {
		ctx, cancel := context.WithTimeout(d.lifetime, workTimeout)
		defer cancel()
		finish := func(s *setting, err error) {
			if then := work(ctx, s, err); d.lifetime.Err() == nil {
				d.Store.Submit(then)
			}
		}
		defer d.survive(r.id, "the step", func(crash error) { finish(nil, crash) })
		finish(settingOf())
	}()
}

func (d *Driver) grainsOf(id string) (grains *value.Dict) {
	d.Store.View(func(tx *store.Tx) {
		if node := d.Fleet.Node(tx, id); node != nil {
			grains = node.Grains
		}
	})
	return grains
}

func (d *Driver) startJob(tx *store.Tx, r *run, id string, job *orchestrate.Job) {
	var nodes, taken []string
	verdicts, isNew := map[string]*verdict{}, d.Jobs.Spec(tx, id) == nil
	for _, node := range job.Nodes {
		holder := d.locks[node]
		if job.Changes && holder != nil && holder != r {
			verdicts[node] = &verdict{proto.NodeStatus_NODE_STATUS_FAILED, "it is being changed by run " + holder.id}
			continue
		}
		if job.Changes && r.outsideReview(node) {
			verdicts[node] = &verdict{proto.NodeStatus_NODE_STATUS_FAILED, notReviewed}
			continue
		}
		if isNew {
			if settled := d.consultLedger(tx, r, job, node); settled != nil {
				verdicts[node] = settled
				continue
			}
		}
		if nodes = append(nodes, node); job.Changes && holder == nil {
			taken = append(taken, node)
		}
	}
	if len(taken) > 0 {
		tx.Record(wrap(&proto.RunRecord{Run: r.id, Locks: taken}))
	}
	spec := jobs.Spec{ID: id, Call: job.Call, Nodes: nodes, Timeout: job.Timeout, Patience: cmp.Or(d.Patience, jobs.DefaultPatience) + job.Patience, Sealed: job.Sealed,
		Run: r.id, Operator: r.summary.Operator, Target: "run " + r.id}
	if jobs.NeedsSnapshot(job.Call.Function) {
		spec.Snapshot = r.machine.Snapshot()
		if trees := r.machine.Summary().Trees; trees != nil {
			spec.Trees = []*proto.Pinned{trees}
		}
	}
	r.markReview(&spec, job)
	if len(nodes) > 0 {
		if _, err := d.Jobs.Start(tx, spec); err != nil {
			for _, node := range nodes {
				verdicts[node] = &verdict{proto.NodeStatus_NODE_STATUS_FAILED, err.Error()}
			}
		}
	}
	for node, ending := range verdicts {
		d.answerResult(tx, r, id, node, ending.status, nil, ending.comment)
	}
}

// resolve answers at once where that is cheap, so that one step's result and the next one's job share a commit.
func (d *Driver) resolve(tx *store.Tx, r *run, id string, ask *orchestrate.Resolve) {
	answer := func(tx *store.Tx, resolved *proto.ResolvedTarget) {
		d.answer(tx, r, id, &proto.RunEntry{Fact: &proto.RunEntry_Resolved{Resolved: resolved}})
	}
	cluster, census := r.summary.Cluster, fleet.Census{Nodes: d.Fleet.Nodes(tx)}
	var known []string
	for _, node := range census.Nodes {
		known = append(append(known, node.ID()), node.Key.Roles...)
	}
	if expr, err := target.Parse(ask.Target, d.Fleet.Groups()); err == nil && !expr.UsesPillar() && expr.CheckWords(known) == nil && excludesOnly(expr, known) {
		nodes := fleetOf(census, cluster, "", nil)
		nodes.Parse = func(string) (*target.Expr, error) { return expr, nil }
		answer(tx, nodes.Resolve(ask))
		return
	}
	d.background(tx, r, func(ctx context.Context, s *setting, err error) func(*store.Tx) {
		resolved := &proto.ResolvedTarget{}
		if err != nil {
			resolved.Error = err.Error()
		} else {
			resolved = fleetOf(d.Fleet.Census(), cluster, "", d.Content.PillarOf(ctx, s.snapshot)).Resolve(ask)
		}
		return func(tx *store.Tx) { answer(tx, resolved) }
	})
}

// excludesOnly reports whether the IDs that a target lists under `not` are all known.
func excludesOnly(expr *target.Expr, known []string) bool {
	_, ids := expr.Excluded()
	return target.CheckWords(ids, known) == nil
}

// act calls a runner, which only reads.
func (d *Driver) act(tx *store.Tx, r *run, id string, action *orchestrate.Action) {
	d.background(tx, r, func(ctx context.Context, s *setting, err error) func(*store.Tx) {
		// Every job already sees the tree and the pillar as they are, so saltutil has nothing to sync.
		var returned any = true
		if err == nil && !strings.HasPrefix(action.Name, "saltutil.") {
			returned, err = s.env(nil).Call(ctx, "saltutil.runner", append([]any{action.Name}, action.Positional...), action.Keywords)
		}
		return func(tx *store.Tx) {
			if err != nil {
				d.answerResult(tx, r, id, "", proto.NodeStatus_NODE_STATUS_FAILED, nil, err.Error())
			} else {
				d.answerResult(tx, r, id, "", proto.NodeStatus_NODE_STATUS_OK, returned, "")
			}
		}
	})
}
