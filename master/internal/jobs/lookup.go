package jobs

import (
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/proto"
)

// isHighstate reports whether a call is the whole highstate with the node's own grains and pillar, and whether it is under test.
func isHighstate(call *proto.Call) (is, test bool) {
	if call.Function != "state.apply" && call.Function != "state.highstate" && call.Function != "state.test" || len(call.Args) > 0 {
		return false, false
	}
	keywords := wire.DecodeDict(call.Kwargs)
	for key, v := range keywords.All() {
		if key != "test" && key != "queue" && key != "saltenv" && key != "pillarenv" && value.Truthy(v) {
			return false, false
		}
	}
	if value.Truthy(wire.Decode(call.Grains)) {
		return false, false
	}
	return true, call.Function == "state.test" || value.Truthy(keywords.At("test"))
}

// Spec returns a job that is kept, or nil. Nobody changes it.
func (b *Board) Spec(_ *store.Tx, id string) *proto.Job {
	if j := b.jobs[id]; j != nil {
		return j.spec
	}
	return nil
}

// IsOpen reports whether a job has nodes that are not done with it.
func (b *Board) IsOpen(id string) (open bool) {
	b.store.View(func(*store.Tx) { open = b.open[id] != nil })
	return open
}

// Arguments returns those of a job in Salt's shape, masked and without pillar. A job that is forgotten or sealed has none.
func (b *Board) Arguments(id string) *value.List {
	var spec *proto.Job
	var call proto.Call
	if b.store.View(func(tx *store.Tx) { spec = b.Spec(tx, id) }); spec == nil || spec.Sealed {
		return value.NewList()
	} else if plain, err := b.sealer.Unseal(spec.SealedCall); err != nil || protobuf.Unmarshal(plain, &call) != nil {
		return value.NewList()
	}
	var secrets secret.Set
	secrets.Add(call.Secrets...)
	positional, keywords := wire.Arguments(&call)
	if keywords.Delete("pillar"); keywords.Len() > 0 {
		positional = append(positional, keywords)
	}
	return secrets.MaskValue(value.NewList(positional...)).(*value.List)
}
