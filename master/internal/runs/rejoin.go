package runs

import (
	"orch/master/internal/fleet"
	"orch/master/internal/store"
)

// KeepsHooks reports whether a node's minion has its own record of hooks.
func (d *Driver) KeepsHooks(_ *store.Tx, node *fleet.Node) bool { return d.keepers[node.ID()] }

// Rejoin is Hello for a minion that has kept its connection. Its record was squared with the ledger when it made that.
func (d *Driver) Rejoin(_ *store.Tx, node *fleet.Node, keepsHooks bool) {
	if delete(d.keepers, node.ID()); keepsHooks {
		d.keepers[node.ID()] = true
	}
}
