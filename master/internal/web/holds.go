package web

import (
	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

type holdParams struct {
	Reason string `arg:"reason,required"`
}

func holdNode(r *request, given holdParams) (any, error) {
	answer, err := calls.NodesHold.Ask(r.Context(), r.call, &proto.HoldRequest{Id: r.PathValue("id"), Reason: given.Reason})
	return document.Hold(r.PathValue("id"), answer), err
}

func releaseNode(r *request, _ none) (any, error) {
	answer, err := calls.NodesRelease.Ask(r.Context(), r.call, &proto.HoldRequest{Id: r.PathValue("id")})
	return document.Hold(r.PathValue("id"), answer), err
}
