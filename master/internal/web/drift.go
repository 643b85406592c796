package web

import (
	"net/http"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/internal/view/document"
	"orch/proto"
)

func showDrift(r *request, given nodesParams) (any, error) {
	question := &proto.DriftRequest{Target: string(given.Target), Results: !given.Brief}
	nodes, clean, size := value.NewDict(), true, 0
	for more := true; more; {
		page, err := calls.DriftList.Ask(r.Context(), r.call, question)
		if err != nil {
			return nil, err
		}
		for _, drift := range page.Nodes {
			if size += len(drift.Results); size > largestReturns {
				return nil, refuse(http.StatusUnprocessableEntity, "the results take over %d MiB; ask with brief, or for fewer nodes", largestReturns>>20)
			}
			nodes.Set(drift.Node, document.Drift(drift))
			clean = clean && drift.Status == proto.Drift_CLEAN
			question.After = drift.Node
		}
		more = page.More
	}
	return value.NewDict("ok", clean, "nodes", nodes), nil
}
