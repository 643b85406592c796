package api

import (
	"context"

	"orch/internal/rpc/calls"
	"orch/master/internal/store"
	"orch/proto"
)

func (a *API) serveHolds() []operation {
	return []operation{
		serveRuled(calls.NodesHold, a.allowedHold, a.nodesHold),
		serveRuled(calls.NodesRelease, a.allowedHold, a.nodesRelease),
	}
}

func (a *API) allowedHold(_ context.Context, c *caller, request *proto.HoldRequest, answer func() (*proto.HoldResponse, error)) (*proto.HoldResponse, error) {
	if err := c.Hold(request.Id, a.Fleet.Census().Nodes); err != nil {
		return nil, err
	}
	return answer()
}

func (a *API) nodesHold(_ context.Context, c *caller, request *proto.HoldRequest) (*proto.HoldResponse, error) {
	key, err := a.Fleet.Hold(c.Name, request)
	if err != nil {
		return nil, err
	}
	c.entry.Nodes = []string{key.Id}
	response := &proto.HoldResponse{Hold: key.Hold}
	a.Store.View(func(tx *store.Tx) { response.Running = a.Jobs.Changing(tx, key.Id) })
	return response, nil
}

func (a *API) nodesRelease(_ context.Context, c *caller, request *proto.HoldRequest) (*proto.HoldResponse, error) {
	ended, err := a.Fleet.Release(request.Id, func(hold *proto.Hold) error {
		c.entry.Nodes = []string{request.Id}
		return c.checkRelease(request.Id, hold)
	})
	return &proto.HoldResponse{Ended: ended}, err
}

func (c *caller) checkRelease(id string, hold *proto.Hold) error {
	if c.Admin || hold.Operator == c.Name {
		return nil
	}
	return c.Denied("end the hold of %s on %s, which is for that operator or an administrator", hold.Operator, id)
}
