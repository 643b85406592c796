package runs

import (
	"time"

	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// alarm is a deadline by the store's clock. A restart sets it afresh, so none counts the master's downtime.
type alarm struct {
	run *run
	ask string
	at  time.Duration
	// await is set if the return of a node ends it early.
	await *orchestrate.Await
	// opening is set if it goes by the calendar instead, and rings at opens.
	opening *orchestrate.Opening
	opens   time.Time
}

// Tick tells runs of the deadlines that have passed.
func (d *Driver) Tick() {
	d.Store.Submit(func(tx *store.Tx) {
		now := d.Clock.Now()
		for a := range d.alarms {
			switch {
			case a.opening != nil && !time.Now().Before(a.opens):
				d.disarm(a)
				d.awaitOpening(tx, a.run, a.ask, a.opening)
			case a.opening == nil && now > a.at: // The clock may have been most of a tick behind when the alarm was set.
				d.disarm(a)
				d.answer(tx, a.run, a.ask, &proto.RunEntry{Fact: &proto.RunEntry_Elapsed{Elapsed: true}})
			}
		}
	})
}

func (d *Driver) await(tx *store.Tx, a *alarm) {
	id := a.await.Node
	if d.awaiting[id] == nil {
		d.awaiting[id] = map[*alarm]bool{}
	}
	d.alarms[a], d.awaiting[id][a] = true, true
	if node := d.Fleet.Node(tx, id); node != nil {
		d.nodeChanged(tx, node)
	}
}

func (d *Driver) disarm(a *alarm) {
	delete(d.alarms, a)
	if a.await == nil {
		return
	}
	if delete(d.awaiting[a.await.Node], a); len(d.awaiting[a.await.Node]) == 0 {
		delete(d.awaiting, a.await.Node)
	}
}

func (d *Driver) nodeChanged(tx *store.Tx, node *fleet.Node) {
	for a := range d.awaiting[node.ID()] {
		if bootID := node.Grains.At("boot_id"); node.Connected() && value.Truthy(bootID) && value.Str(bootID) != a.await.BootID {
			d.disarm(a)
			d.answer(tx, a.run, a.ask, &proto.RunEntry{Fact: &proto.RunEntry_Returned{Returned: true}})
		}
	}
}
