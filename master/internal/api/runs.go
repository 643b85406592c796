package api

import (
	"cmp"
	"context"

	"orch/internal/rpc/calls"
	"orch/master/internal/fleet"
	"orch/master/internal/runs"
	"orch/proto"
)

func (a *API) serveRuns() []operation {
	return []operation{
		serveRuled(calls.RunsPreview, a.allowedPreview, a.runsPreview),
		serveRuled(calls.RunsStart, a.allowedRun, a.runsStart),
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
