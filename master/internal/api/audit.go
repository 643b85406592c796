package api

import (
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/master/internal/store"
	"orch/proto"
)

// How many refusals of peers that are not operators are audited. Anyone who can reach the master can cause one.
const (
	outsidersBurst     = 100
	outsidersPerSecond = 1
)

// noteResponse puts in an entry what is known only afterwards.
func noteResponse(entry *proto.AuditEntry, response protobuf.Message) {
	switch response := response.(type) {
	case *proto.Key:
		entry.Nodes = []string{response.Id}
	case *proto.JobRef:
		entry.Started = response.Job
	case *proto.RunStartResponse:
		for _, step := range response.Preview.GetSteps() {
			entry.Nodes = append(entry.Nodes, step.Nodes...)
		}
		slices.Sort(entry.Nodes)
		entry.Started, entry.Nodes = response.Run, slices.Compact(entry.Nodes)
	}
}

// auditOutsider notes the refusal of a peer that is no operator, or is one no longer.
func (a *API) auditOutsider(peer wire.Peer, call wire.Method, refusal string) {
	if !a.outsiders.Allow() {
		return
	}
	entry := &proto.AuditEntry{Who: peer.String(), Call: string(call), Refusal: refusal}
	if peer.Kind == wire.Node && target.ValidateID(peer.Name) == nil {
		entry.Nodes = []string{peer.Name}
	}
	a.Store.Submit(func(tx *store.Tx) { a.Audit.Record(tx, entry) })
	a.Audit.Tell(entry, "")
}
