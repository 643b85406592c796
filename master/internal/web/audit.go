package web

import (
	"orch/internal/rpc/calls"
	"orch/internal/view/document"
	"orch/proto"
)

type auditParams struct {
	Last     count  `arg:"last" default:"50"`
	Before   count  `arg:"before"`
	Operator string `arg:"operator"`
	Node     string `arg:"node"`
	Refused  bool   `arg:"refused"`
}

func listAudit(r *request, given auditParams) (any, error) {
	question := &proto.AuditRequest{Limit: uint32(given.Last), Before: uint64(given.Before), Who: given.Operator, Node: given.Node, Refused: given.Refused}
	var entries []*proto.AuditEntry
	for {
		page, err := calls.AuditList.Ask(r.Context(), r.call, question)
		entries = append(entries, page.Entries...)
		if err != nil || !page.More {
			return listOf(entries, document.Audit), err
		}
		question.Before = entries[len(entries)-1].Sequence
		question.Limit -= uint32(len(page.Entries))
	}
}
