package runs

import (
	"cmp"
	"fmt"

	"orch/master/internal/store"
	"orch/proto"
)

// Refusals says why a run would not take each order, or holds nil. Skip is a resume that leaves nodes out.
type Refusals struct{ Pause, Resume, Skip, Approve, Abort error }

// CheckOrders does not read the tree, so a resume may still be refused for what is in that.
func (d *Driver) CheckOrders(id string) (refusals Refusals) {
	d.warm(id)
	var reviewed string
	d.Store.View(func(tx *store.Tx) {
		r, err := d.find(tx, id)
		if err != nil {
			refusals = Refusals{err, err, err, err, err}
			return
		}
		refusals, reviewed = d.refusalsOf(r), r.machine.Started().Request.Reviewed
	})
	_, expired := d.Tested(reviewed)
	refusals.Resume, refusals.Skip = cmp.Or(refusals.Resume, expired), cmp.Or(refusals.Skip, expired)
	return refusals
}

func (d *Driver) refusalsOf(r *run) Refusals {
	refusals := Refusals{
		Pause:   r.machine.Check(&proto.RunEntry{Fact: &proto.RunEntry_Paused{Paused: true}}),
		Skip:    r.machine.Check(&proto.RunEntry{Fact: &proto.RunEntry_Resumed{Resumed: &proto.RunResumed{}}}),
		Approve: r.machine.Check(&proto.RunEntry{Fact: &proto.RunEntry_Approved{Approved: true}}),
		Abort:   r.machine.Check(&proto.RunEntry{Fact: &proto.RunEntry_Aborted{Aborted: true}}),
	}
	if refusals.Resume = refusals.Skip; refusals.Skip == nil {
		unfinished := r.unfinishedLocks()
		refusals.Resume = cmp.Or(conflict(d.locks, unfinished, r), d.overtaken(r, unfinished))
	}
	if refusals.Skip == nil || r.shown(r.summary).Status == proto.RunStatus_RUN_STATUS_PAUSED {
		refusals.Pause = cmp.Or(refusals.Pause, fmt.Errorf("run %s is paused already", r.id))
	}
	return refusals
}

// unfinishedLocks returns the nodes that the run changes, and that it would have to take up again.
func (r *run) unfinishedLocks() (nodes []string) {
	for _, step := range r.machine.View(proto.RunWaitRequest_BRIEF).Steps {
		for _, node := range step.Nodes {
			if r.locks[node.Node] {
				nodes = append(nodes, node.Node)
			}
		}
	}
	return nodes
}
