package web

import (
	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func listOf[T any](items []T, show func(T) *value.Dict) *value.List {
	list := value.NewList()
	for _, item := range items {
		list.Append(show(item))
	}
	return list
}

func showOperator(r *request, _ none) (any, error) { return document.Operator(r.operator), nil }

type nodesParams struct {
	Target expression `arg:"target"`
	Brief  bool       `arg:"brief"`
}

func listNodes(r *request, given nodesParams) (any, error) {
	list, err := calls.NodesList.Ask(r.Context(), r.call, &proto.NodesRequest{Target: string(given.Target), AllGrains: !given.Brief})
	return listOf(list.Nodes, document.Node), err
}
