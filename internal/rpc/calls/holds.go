package calls

import "orch/proto"

// Holds on nodes.
var (
	NodesHold    = byRules[*proto.HoldRequest, *proto.HoldResponse]("nodes.hold", Changes, holdLine)
	NodesRelease = byRules[*proto.HoldRequest, *proto.HoldResponse]("nodes.release", Changes, holdLine)
)

func holdLine(request *proto.HoldRequest) Line {
	return Line{Text: words(request.Id, "reason", request.Reason)}
}
