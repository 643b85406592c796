package runs

import (
	"slices"

	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// Permit may refuse a run once its nodes are frozen: those that it is limited to, and those that its steps would act on.
type Permit func(limitedTo, reached []*fleet.Node) error

// Answerable returns the nodes on which an operator must be allowed a run that has started, as its own operator had to be.
func (d *Driver) Answerable(id string) ([]*fleet.Node, error) {
	var started *proto.RunStarted
	var err error
	d.Store.View(func(tx *store.Tx) {
		var r *run
		if r, err = d.find(tx, id); err == nil {
			started = r.machine.Started()
		}
	})
	if err != nil {
		return nil, err
	}
	return d.answerable(started), nil
}

// PlanOf returns the plan of a run, or "" if the run is no longer kept.
func (d *Driver) PlanOf(_ *store.Tx, id string) string {
	if r := d.runs[id]; r != nil {
		return r.summary.GetPlan()
	}
	return ""
}

func limitedTo(started *proto.RunStarted) map[string]bool {
	ids := map[string]bool{}
	for _, node := range started.Nodes {
		ids[node.Id] = !node.OutsideLimit
	}
	return ids
}

func (d *Driver) nodesAmong(ids map[string]bool) []*fleet.Node {
	return slices.DeleteFunc(d.Fleet.Census().Nodes, func(node *fleet.Node) bool { return !ids[node.ID()] })
}
