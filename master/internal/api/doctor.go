package api

import (
	"context"
	"time"

	"orch/internal/rpc/calls"
	"orch/proto"
)

func (a *API) serveDoctor() []operation {
	clock := func() (*proto.Clock, error) { return &proto.Clock{TimeMs: time.Now().UnixMilli()}, nil }
	return []operation{
		serve(calls.MasterClock, listing(clock)),
		serve(calls.MasterCheck, anonymous(a.masterCheck)),
	}
}

// masterCheck makes the checks of `orchctl doctor` that only the master can.
func (a *API) masterCheck(ctx context.Context, _ *proto.Empty) (*proto.FindingList, error) {
	list := &proto.FindingList{Findings: []*proto.Finding{a.checkTrees(ctx, a.Fleet.Census().Nodes)}}
	if a.CheckHTTP == nil {
		return list, nil
	}
	operators, err := a.Fleet.Operators()
	list.Findings = append(list.Findings, a.CheckHTTP(ctx, operators)...)
	return list, err
}
