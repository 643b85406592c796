package calls

import (
	"time"

	"orch/proto"
)

// JobsUndo starts a job that takes back another.
var JobsUndo = byRules[*proto.UndoRequest, *proto.JobRef]("jobs.undo", AuditsItself|ReadsTree, undoLine)

func undoLine(request *proto.UndoRequest) Line {
	return Line{Text: words(request.Job, "target", request.Target, "test", request.Test)}
}

func withTimer(text string, call *proto.Call) string {
	if call.GetConfirmMs() == 0 {
		return text
	}
	return words(text, "confirm", (time.Duration(call.ConfirmMs) * time.Millisecond).String())
}
