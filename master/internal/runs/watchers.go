package runs

import (
	"orch/master/internal/store"
	"orch/proto"
)

// Brief returns how a run stands, for an observer of one of its events.
func (d *Driver) Brief(_ *store.Tx, id string) *proto.RunView {
	r := d.runs[id]
	if r.machine == nil {
		return &proto.RunView{Summary: r.summary}
	}
	return r.view(proto.RunWaitRequest_BRIEF)
}

// AwaitsReboot reports whether a run has rebooted a node, and still waits for it.
func (d *Driver) AwaitsReboot(_ *store.Tx, node string) bool { return len(d.awaiting[node]) > 0 }
