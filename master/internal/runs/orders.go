package runs

import (
	"context"
	"fmt"
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/content"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// Pause lets the nodes in flight finish, and starts no other.
func (d *Driver) Pause(_ context.Context, operator string, order *proto.RunOrder) (*proto.RunOrderResponse, error) {
	return d.give(order, &proto.RunEntry{Operator: operator, Fact: &proto.RunEntry_Paused{Paused: true}}, nil)
}

// Approve ends the wait of an orch.approve step.
func (d *Driver) Approve(_ context.Context, operator string, order *proto.RunOrder) (*proto.RunOrderResponse, error) {
	entry := &proto.RunEntry{Operator: operator, Fact: &proto.RunEntry_Approved{Approved: true}}
	return d.give(order, entry, func(r *run, _ *proto.RunRecord) error {
		approval, err := r.machine.Approval(order.Gate)
		entry.Ask = approval.GetAsk()
		return err
	})
}

// Abort lets the jobs in flight finish, and then runs the onfail steps. A second one kills those jobs.
func (d *Driver) Abort(_ context.Context, operator string, order *proto.RunOrder) (*proto.RunOrderResponse, error) {
	return d.give(order, &proto.RunEntry{Operator: operator, Fact: &proto.RunEntry_Aborted{Aborted: true}}, nil)
}

// give hands an order to its run, once for each idempotency key. last, if set, may
// still refuse it, and may add to what is stored with it.
func (d *Driver) give(order *proto.RunOrder, entry *proto.RunEntry, last func(*run, *proto.RunRecord) error) (*proto.RunOrderResponse, error) {
	d.warm(order.Run)
	response := &proto.RunOrderResponse{TreeChanges: entry.GetResumed().GetTreeChanges()}
	return response, d.Store.Update(func(tx *store.Tx) error {
		r, err := d.find(tx, order.Run)
		if err != nil {
			return err
		}
		response.Cursor = uint32(len(r.machine.Events()))
		if d.byKey[order.IdempotencyKey] == nil {
			record := &proto.RunRecord{Keys: keys(order.IdempotencyKey)}
			if err = r.machine.Check(entry); err == nil && last != nil {
				err = last(r, record)
			}
			if err != nil {
				return err
			}
			d.take(tx, fact{run: r, entry: entry, record: record})
			d.release(tx, r, entry)
		}
		response.Message = standing(r.view(proto.RunWaitRequest_SUMMARY))
		return nil
	})
}

func standing(view *proto.RunView) string {
	text := fmt.Sprintf("run %s: %s", view.Summary.Run, view.Summary.Status.Word())
	if view.Reason != "" {
		text += " (" + view.Reason + ")"
	}
	return text
}

// Resume goes on with a paused or failed run, on the tree as it now is.
func (d *Driver) Resume(ctx context.Context, operator string, order *proto.RunOrder) (*proto.RunOrderResponse, error) {
	var cluster string
	d.Store.View(func(tx *store.Tx) {
		if r, err := d.find(tx, order.Run); err == nil {
			cluster = r.summary.Cluster
		}
	})
	defer d.holdAdmission(cluster)()
	d.warm(order.Run)
	resumed := &proto.RunEntry_Resumed{Resumed: &proto.RunResumed{Skip: order.Skip}}
	entry := &proto.RunEntry{Operator: operator, Fact: resumed}
	var (
		revise   func(orchestrate.World) (*proto.RunResumed, []string, error)
		started  *proto.RunStarted
		previous string
		skipped  []string
	)
	err := d.Store.Update(func(tx *store.Tx) error {
		r, err := d.find(tx, order.Run)
		if err != nil || d.byKey[order.IdempotencyKey] != nil {
			return err
		}
		revise, started, previous = r.machine.Revision(order), r.machine.Started(), r.machine.Snapshot()
		skipped = r.machine.View(proto.RunWaitRequest_SUMMARY).Skipped
		return r.machine.Check(entry)
	})
	if err != nil {
		return nil, err
	} else if revise == nil {
		return d.give(order, entry, nil)
	}
	d.awaitMinions(ctx)
	request := protobuf.CloneOf(started.Request)
	request.Stale = order.Stale
	s, err := d.survey(ctx, started.Preview.Cluster, request, started)
	if err != nil {
		return nil, err
	}
	var locks []string
	if resumed.Resumed, locks, err = revise(s.World); err != nil {
		return nil, s.setting.mask(err)
	} else if err := d.checkResume(ctx, s.setting, started, resumed.Resumed, skipped); err != nil {
		return nil, err
	}
	before, err := d.Content.Snapshot(previous)
	if err != nil {
		return nil, err
	}
	resumed.Resumed.Trees = s.setting.snapshot.Pinned()
	resumed.Resumed.TreeChanges = content.Changes(before, s.setting.snapshot)
	return d.give(order, entry, func(r *run, record *proto.RunRecord) error {
		if err := d.admit(s, locks, r); err != nil {
			return err
		} else if err := d.overtaken(r, locks); err != nil {
			return err
		}
		record.Locks, record.Snapshots = locks, []string{s.Snapshot}
		r.setting = func() (*setting, error) { return s.setting, nil }
		return nil
	})
}

// overtaken refuses to go on with an update whose nodes a later one has taken. It would restart them again.
func (d *Driver) overtaken(r *run, nodes []string) error {
	for _, later := range d.history[slices.Index(d.history, r)+1:] {
		if r.summary.Release == "" || later.summary.Release == "" {
			continue
		}
		if at := slices.IndexFunc(nodes, func(node string) bool { return later.locks[node] }); at >= 0 {
			return fmt.Errorf("run %s has since taken %s; resume with --skip %[2]s, or start a new run, which does only what is left", later.id, nodes[at])
		}
	}
	return nil
}
