package cache

import (
	"context"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/proto"
)

// FillForUpkeep is FillForCall for what a node does by itself. It returns nil, and leaves env alone, if the trees ask for nothing.
// With the name of a function, they are given anyway.
func (c *Cache) FillForUpkeep(ctx context.Context, name string, env *function.Env) (*proto.Offer, error) {
	now, request := c.request("")
	var response proto.CallResponse
	if err := c.master.Call(ctx, wire.Upkeep, &proto.CallRequest{Function: name, Context: request}, &response); err != nil || response.Offer == nil {
		return nil, err
	}
	return response.Offer, c.take(ctx, now, response.Offer.Snapshot, response.Context, env)
}
