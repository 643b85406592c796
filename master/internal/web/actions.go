package web

import (
	"errors"

	"orch/internal/rpc/calls"
	"orch/internal/salt/value"
	"orch/proto"
)

type actionsParams struct {
	Job    string     `arg:"job"`
	Run    string     `arg:"run"`
	Review string     `arg:"review"`
	Node   string     `arg:"node"`
	Target expression `arg:"target"`
}

func listActions(r *request, given actionsParams) (any, error) {
	question := &proto.ActionsRequest{}
	switch given {
	case actionsParams{}:
	case actionsParams{Run: given.Run}:
		question.Subject = &proto.ActionsRequest_Run{Run: given.Run}
	case actionsParams{Review: given.Review}:
		question.Subject = &proto.ActionsRequest_Review{Review: given.Review}
	case actionsParams{Node: given.Node}:
		question.Subject = &proto.ActionsRequest_Node{Node: given.Node}
	case actionsParams{Target: given.Target}:
		question.Subject = &proto.ActionsRequest_Target{Target: string(given.Target)}
	case actionsParams{Job: given.Job, Target: given.Target}:
		question.Subject, question.UndoTarget = &proto.ActionsRequest_Job{Job: given.Job}, string(given.Target)
	default:
		return nil, errors.New("give one of job, run, review, node and target; only job may have a target beside it")
	}
	list, err := calls.ActionsList.Ask(r.Context(), r.call, question)
	allowed, refused := value.NewList(), value.NewDict()
	for _, action := range list.Actions {
		if action.Refusal == "" {
			allowed.Append(action.Name)
		} else {
			refused.Set(action.Name, action.Refusal)
		}
	}
	return value.NewDict("allowed", allowed, "refused", refused), err
}
