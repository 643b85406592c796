package jobs

import (
	"slices"
	"strings"

	"orch/internal/salt/glob"
	"orch/proto"
)

// isListed reports whether a job passes every filter of a request.
func (j *job) isListed(request *proto.JobListRequest) bool {
	switch {
	case request.Run != "" && !strings.EqualFold(j.spec.Run, request.Run),
		request.Node != "" && j.tasks[request.Node] == nil,
		request.Function != "" && !glob.Match(request.Function, j.spec.Function),
		request.Operator != "" && j.spec.Operator != request.Operator,
		j.spec.CreatedMs < request.SinceMs,
		request.Running && j.done():
		return false
	}
	return !request.Failed || slices.ContainsFunc(j.ended, func(t *task) bool {
		return t.status != proto.NodeStatus_NODE_STATUS_OK && (request.Node == "" || t.node == request.Node)
	})
}
