package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/master/internal/store"
	"orch/proto"
)

// What an operator can do now. Each answer comes from the checks of the call itself, and none is audited, since nothing is tried.

func (a *API) serveActions() []operation {
	return []operation{serve(calls.ActionsList, a.actionsList)}
}

// refusals holds nil for an action that would not be refused.
type refusals map[string]error

func (a *API) actionsList(ctx context.Context, c *caller, request *proto.ActionsRequest) (*proto.ActionList, error) {
	var found refusals
	switch subject := request.Subject.(type) {
	case *proto.ActionsRequest_Job:
		found = refusals{"kill": a.mayKill(ctx, c, subject.Job), "undo": a.mayUndo(ctx, c, subject.Job, request.UndoTarget)}
	case *proto.ActionsRequest_Run:
		found = a.runActions(ctx, c, subject.Run)
	case *proto.ActionsRequest_Review:
		found = refusals{"approve": a.mayApprove(ctx, c, subject.Review), "apply": a.mayApply(c, subject.Review)}
	case *proto.ActionsRequest_Node:
		found = a.nodeActions(ctx, c, subject.Node)
	case *proto.ActionsRequest_Target:
		found = refusals{"list": a.mayList(ctx, c, subject.Target)}
	default:
		found = a.fleetActions(ctx, c)
	}
	list := &proto.ActionList{}
	for name, refusal := range found {
		action := &proto.ActionList_Action{Name: name}
		if refusal != nil {
			action.Refusal = refusal.Error()
		}
		list.Actions = append(list.Actions, action)
	}
	slices.SortFunc(list.Actions, func(a, b *proto.ActionList_Action) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// judge is guard without the handler: it returns why the operator may not make a request, or nil.
func judge[Request, Response protobuf.Message](ctx context.Context, c *caller, call calls.Ruled[Request, Response], allow rule[Request, Response], request Request) error {
	if err := c.api.checkNeedOfReview(ctx, c, call.Method, request); err != nil || c.Admin {
		return err
	}
	_, err := allow(ctx, c, request, func() (none Response, _ error) { return none, nil })
	return err
}

func (a *API) fleetActions(ctx context.Context, c *caller) refusals {
	found := refusals{"test_states": nil, "test_plan": nil, "list_migrations": nil}
	found["decide_keys"] = a.checkNeedOfReview(ctx, c, calls.KeysAccept.Method, &proto.Assignment{})
	if c.Admin {
		return found
	}
	found["decide_keys"] = c.Denied("accept or reject keys")
	if !slices.ContainsFunc(c.Rules, func(rule *proto.Rule) bool { return len(rule.States) > 0 }) {
		found["test_states"] = c.Job(&proto.Call{Function: "state.apply"}, nil)
	}
	if !c.HasPlans() {
		found["test_plan"] = c.Denied("run a plan")
	}
	found["list_migrations"] = a.mayListMigrations(ctx, c)
	return found
}

// mayListMigrations is content with one cluster.
func (a *API) mayListMigrations(ctx context.Context, c *caller) error {
	refusal, asked := c.Denied("list migrations"), map[string]bool{}
	if !c.HasPlans() {
		return refusal
	}
	for _, node := range c.Covered(a.Fleet.Census().Nodes) {
		cluster := node.Key.Cluster
		if refusal != nil && !asked[cluster] {
			refusal = judge(ctx, c, calls.MigrationsList, a.allowedMigrations, &proto.MigrationsRequest{Cluster: cluster})
		}
		asked[cluster] = true
	}
	return refusal
}

func (a *API) mayList(ctx context.Context, c *caller, target string) error {
	if !c.Admin {
		return judge(ctx, c, calls.NodesList, a.coveredNodes, &proto.NodesRequest{Target: target})
	}
	_, err := a.resolve(ctx, c, target, a.lazyPin(ctx))
	return err
}

func (a *API) mayKill(ctx context.Context, c *caller, id string) error {
	if err := judge(ctx, c, calls.JobsKill, a.ownJob, &proto.Name{Name: id}); err != nil {
		return err
	}
	return a.Jobs.CheckKill(id)
}

func (a *API) mayUndo(ctx context.Context, c *caller, id, target string) error {
	if err := judge(ctx, c, calls.JobsUndo, a.allowedUndo, &proto.UndoRequest{Job: id, Target: target}); err != nil {
		return err
	}
	undone, err := a.Jobs.Undoable(id)
	if err == nil && !undone.AppliedStates() {
		return fmt.Errorf("job %s applied no states", undone.Job.Id)
	}
	return err
}

func (a *API) runActions(ctx context.Context, c *caller, id string) refusals {
	order := &proto.RunOrder{Run: id}
	takes := a.Runs.CheckOrders(id)
	mayResume := judge(ctx, c, calls.RunsResume, a.allowedOrder, order)
	return refusals{
		"pause":   cmp.Or(judge(ctx, c, calls.RunsPause, a.allowedOrder, order), takes.Pause),
		"approve": cmp.Or(judge(ctx, c, calls.RunsApprove, a.allowedOrder, order), takes.Approve),
		"abort":   cmp.Or(judge(ctx, c, calls.RunsAbort, a.allowedOrder, order), takes.Abort),
		"resume":  cmp.Or(mayResume, takes.Resume),
		"skip":    cmp.Or(mayResume, takes.Skip),
	}
}

func (a *API) mayApprove(ctx context.Context, c *caller, id string) error {
	if err := judge(ctx, c, calls.ReviewsApprove, a.allowedApproval, &proto.Name{Name: id}); err != nil {
		return err
	}
	var review *proto.Review
	var err error
	a.Store.View(func(tx *store.Tx) { review, err = a.Reviews.ToApprove(tx, id, c.Name) })
	if err == nil && slices.Contains(review.Approvers(), c.Name) {
		return fmt.Errorf("%s has approved review %s already", c.Name, review.Id)
	}
	return err
}

func (a *API) mayApply(c *caller, id string) error {
	review, err := a.findReview(id)
	if err == nil {
		_, err = a.toApply(c, id, review.Plan != "")
	}
	return err
}

func (a *API) nodeActions(ctx context.Context, c *caller, id string) refusals {
	request := &proto.HoldRequest{Id: id}
	var hold *proto.Hold
	var unknown error
	a.Store.View(func(tx *store.Tx) {
		if hold = a.Fleet.HoldOn(tx, id); a.Fleet.Node(tx, id) == nil {
			unknown = fmt.Errorf("there is no node %.80q", id)
		}
	})
	mayHold := cmp.Or(judge(ctx, c, calls.NodesHold, a.allowedHold, request), unknown)
	mayRelease := cmp.Or(judge(ctx, c, calls.NodesRelease, a.allowedHold, request), unknown)
	if hold == nil {
		return refusals{"hold": mayHold, "release": cmp.Or(mayRelease, errors.New("it is not held"))}
	}
	return refusals{"hold": cmp.Or(mayHold, errors.New("it is held already")), "release": cmp.Or(mayRelease, c.checkRelease(id, hold))}
}
