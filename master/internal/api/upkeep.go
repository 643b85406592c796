package api

import (
	"context"

	protobuf "google.golang.org/protobuf/proto"

	"orch/master/internal/bus"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// upkeep is ownCall for what a node does by itself, which is to run _grains and publish mine_functions.
// The answer is empty if the trees have neither.
func (a *API) upkeep(ctx context.Context, call bus.Call, request *proto.CallRequest) (protobuf.Message, error) {
	if err := a.meterOf(call).WaitN(ctx, callCharge); err != nil {
		return nil, err
	}
	var node *fleet.Node
	err := a.asNode(call, func(_ *store.Tx, caller *fleet.Node) error {
		node = caller
		return nil
	})
	if err != nil {
		return nil, err
	}
	snapshot, err := a.Content.ForUpkeep(ctx, node.Key.Env, request.Function != "")
	if snapshot == nil {
		return empty(err)
	}
	return a.give(ctx, call, grant{snapshot, node, nil, request.Context})
}
