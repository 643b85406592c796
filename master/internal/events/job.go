package events

import (
	"time"

	"orch/internal/salt/value"
	"orch/proto"
)

// ending is how a job ended on a node. A fleet's come by the thousand and are seldom read, so their data is made only then.
type ending struct {
	job, node, function string
	status              proto.NodeStatus
}

func (e ending) data() *value.Dict {
	retcode := 1
	if e.status == proto.NodeStatus_NODE_STATUS_OK {
		retcode = 0
	}
	return value.NewDict("jid", e.job, "id", e.node, "fun", e.function, "success", retcode == 0, "retcode", retcode, "status", e.status.Word())
}

// ofJob returns the event of a new job, or of a node's outcome.
func ofJob(record *proto.Record) Event {
	event := Event{Time: time.UnixMilli(record.Mark.TimeMs)}
	if job := record.GetJob(); job != nil {
		event.Tag = "salt/job/" + job.Id + "/new"
		event.data = value.NewDict("jid", job.Id, "fun", job.Function, "tgt", job.Target, "minions", value.ListOf(job.Nodes), "user", job.Operator)
		return event
	}
	id, outcome := record.GetJobOutcome().GetJob(), record.GetJobOutcome().GetOutcome()
	event.Tag = "salt/job/" + id + "/ret/" + outcome.GetNode()
	event.ending = ending{job: id, node: outcome.GetNode(), function: record.Mark.Function, status: outcome.GetStatus()}
	return event
}
