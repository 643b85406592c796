package api

import (
	"cmp"
	"context"
	"slices"

	"orch/internal/rpc/calls"
	"orch/internal/salt/target"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/master/internal/runs"
	"orch/proto"
)

func (a *API) serveRuns() []operation {
	return []operation{
		serveRuled(calls.RunsPreview, a.allowedPreview, a.runsPreview),
		serveRuled(calls.RunsStart, a.allowedRun, a.runsStartOrApply),
		serveRuled(calls.RunsList, bareRuns, anonymous(a.Runs.List)),
		serveRuled(calls.RunsWait, a.allowedDetails, anonymous(a.Runs.Wait)),
		serveRuled(calls.RunsPause, a.allowedOrder, signed(a.Runs.Pause)),
		serveRuled(calls.RunsResume, a.allowedOrder, signed(a.Runs.Resume)),
		serveRuled(calls.RunsApprove, a.allowedOrder, signed(a.Runs.Approve)),
		serveRuled(calls.RunsAbort, a.allowedOrder, signed(a.Runs.Abort)),
		serveRuled(calls.MigrationsList, a.allowedMigrations, anonymous(a.Runs.Migrations)),
		serveRuled(calls.AddonsPlan, a.allowedAddons, anonymous(a.addonsPlan)),
	}
}

func (a *API) runsPreview(ctx context.Context, c *caller, request *proto.RunRequest) (*proto.RunPreview, error) {
	request.Reviewed = "" // or it would render the tree of a review that the rules were not asked about
	return a.Runs.Preview(ctx, request, c.permit(request))
}

func (a *API) runsStart(ctx context.Context, c *caller, request *proto.RunRequest) (*proto.RunStartResponse, error) {
	return a.Runs.Start(ctx, c.Name, request, c.permit(request))
}

// permit asks the rules again once a run's nodes are frozen, since its limit may match more by then.
func (c *caller) permit(request *proto.RunRequest) runs.Permit {
	return func(limitedTo, reached []*fleet.Node) error {
		if c.Admin {
			return nil
		}
		return cmp.Or(c.Run(request, limitedTo), c.Reach(request, reached))
	}
}

// checkRun asks the rules about every node that a run is limited to.
func (a *API) checkRun(c *caller, request *proto.RunRequest) error {
	nodes, err := selectWithoutPillar(c, a.Fleet.Census(), cmp.Or(request.Limit, "*"))
	if err != nil {
		return err
	}
	return c.Run(request, inCluster(nodes, request.Cluster))
}

func inCluster(nodes []*fleet.Node, cluster string) []*fleet.Node {
	return slices.DeleteFunc(nodes, func(node *fleet.Node) bool { return cluster != "" && node.Key.Cluster != cluster })
}

// checkRunLike is checkRun for a run that has started. Its limit may match other nodes by now.
func (a *API) checkRunLike(c *caller, summary *proto.RunSummary) error {
	nodes, err := a.Runs.Answerable(summary.Run)
	if err != nil {
		return err
	}
	limit, err := target.Parse(cmp.Or(summary.Limit, "*"), a.Fleet.Groups())
	like := &proto.RunRequest{Plan: summary.Plan}
	if given := summary.Trees.GetEnvironment(); given.GetChosen() || given.GetPillar() != given.GetStates() {
		like.Env, like.PillarEnv = given.States, given.Pillar
	}
	if err != nil || limit.UsesPillar() || c.Run(like, nodes) != nil {
		// The cause may quote its limit.
		return c.Denied("direct run %s", summary.Run)
	}
	return nil
}

func (a *API) allowedPreview(_ context.Context, c *caller, request *proto.RunRequest, answer func() (*proto.RunPreview, error)) (*proto.RunPreview, error) {
	if err := a.checkRun(c, request); err != nil {
		return nil, err
	}
	return answer()
}

func (a *API) allowedRun(_ context.Context, c *caller, request *proto.RunRequest, answer func() (*proto.RunStartResponse, error)) (*proto.RunStartResponse, error) {
	if request.Reviewed != "" {
		return answer() // which asks the rules once it has the review
	}
	if err := a.checkRun(c, request); err != nil {
		return nil, err
	}
	return answer()
}

func bareRuns(_ context.Context, c *caller, _ *proto.RunListRequest, answer func() (*proto.RunList, error)) (*proto.RunList, error) {
	list, err := answer()
	for i, summary := range list.GetRuns() {
		if !c.OwnsRun(summary) {
			list.Runs[i] = access.BareSummary(summary)
		}
	}
	return list, err
}

// allowedDetails shows a run whole to its own operator, and to those who could have started it.
func (a *API) allowedDetails(_ context.Context, c *caller, _ *proto.RunWaitRequest, answer func() (*proto.RunProgress, error)) (*proto.RunProgress, error) {
	progress, err := answer()
	if err != nil || c.OwnsRun(progress.View.Summary) || a.checkRunLike(c, progress.View.Summary) == nil {
		return progress, err
	}
	return access.BareRun(progress), nil
}

func (a *API) allowedOrder(ctx context.Context, c *caller, order *proto.RunOrder, answer func() (*proto.RunOrderResponse, error)) (*proto.RunOrderResponse, error) {
	progress, err := a.Runs.Wait(ctx, &proto.RunWaitRequest{Run: order.Run, Detail: proto.RunWaitRequest_SUMMARY, NoEvents: true})
	if err != nil {
		return nil, err
	} else if err := a.checkRunLike(c, progress.View.Summary); err != nil {
		return nil, err
	}
	return answer()
}

// allowedMigrations counts the list as a preview of `migrate`, since it is drawn from pillar.
func (a *API) allowedMigrations(_ context.Context, c *caller, request *proto.MigrationsRequest, answer func() (*proto.MigrationList, error)) (*proto.MigrationList, error) {
	if a.checkRun(c, &proto.RunRequest{Plan: "migrate", Cluster: request.Cluster}) != nil && a.checkRun(c, &proto.RunRequest{Plan: "update", Cluster: request.Cluster}) != nil {
		return nil, c.Denied("list migrations, which takes the plan update or migrate on the whole cluster")
	}
	return answer()
}

func (a *API) allowedAddons(_ context.Context, c *caller, request *proto.AddonsRequest, answer func() (*proto.AddonPlan, error)) (*proto.AddonPlan, error) {
	if err := a.checkRun(c, &proto.RunRequest{Plan: "addons", Cluster: request.Cluster}); err != nil {
		return nil, err
	}
	return answer()
}
