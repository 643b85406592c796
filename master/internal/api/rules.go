package api

import (
	"cmp"
	"context"
	"slices"

	"orch/internal/salt/target"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/proto"
)

func onlyItself(_ context.Context, c *caller, _ *proto.Empty, _ func() (*proto.OperatorList, error)) (*proto.OperatorList, error) {
	return &proto.OperatorList{Operators: []*proto.Operator{c.Operator}}, nil
}

// selectWithoutPillar refuses a target on pillar, since who matches it would spell the pillar out.
func selectWithoutPillar(c *caller, census fleet.Census, expression string) ([]*fleet.Node, error) {
	expr, err := census.Parse(expression)
	if err != nil {
		return nil, err
	} else if expr.UsesPillar() {
		return nil, access.Denial(c.Name + " is not allowed to match on pillar, which is for administrators; use roles, IDs or grains")
	}
	return census.MatchUntrusted(expr)
}

func (a *API) coveredKeys(_ context.Context, c *caller, _ *proto.Empty, _ func() (*proto.KeyList, error)) (*proto.KeyList, error) {
	list := &proto.KeyList{}
	for _, node := range c.Covered(a.Fleet.Census().Nodes) {
		list.Keys = append(list.Keys, node.Key)
	}
	return list, nil
}

func (a *API) coveredNodes(_ context.Context, c *caller, request *proto.NodesRequest, answer func() (*proto.NodeList, error)) (_ *proto.NodeList, err error) {
	census := a.Fleet.Census()
	census.Nodes = c.Covered(census.Nodes)
	if c.nodes, err = selectWithoutPillar(c, census, cmp.Or(request.Target, "*")); err != nil {
		return nil, err
	} else if len(c.nodes) > 0 {
		return answer()
	} else if request.Target != "" {
		return nil, errNoMatch(request.Target)
	}
	return &proto.NodeList{}, nil
}

func (a *API) allowedJob(_ context.Context, c *caller, request *proto.JobRequest, answer func() (*proto.JobRef, error)) (_ *proto.JobRef, err error) {
	if repeated, err := a.repeatOf(c, request); repeated != nil || err != nil {
		return repeated, err
	}
	if c.nodes, err = selectWithoutPillar(c, a.Fleet.Census(), request.Target); err != nil {
		return nil, err
	}
	c.entry.Nodes = idsOf(c.nodes)
	if err := c.Job(request.Call, c.nodes); err != nil {
		return nil, err
	} else if len(c.nodes) == 0 {
		return nil, errNoMatch(request.Target)
	}
	return answer()
}

func (a *API) ownReturns(_ context.Context, c *caller, request *proto.JobWaitRequest, answer func() (*proto.JobProgress, error)) (*proto.JobProgress, error) {
	job, err := a.Jobs.Find(request.Job)
	if err != nil {
		return nil, err
	}
	progress, err := answer()
	switch {
	case err != nil:
		return nil, err
	case !c.ReadsJob(job):
		return access.BareProgress(progress), nil
	case job.Run != "":
		// A plan's author may take it past its operator's nodes.
		access.BareOutside(progress, c.Covered(a.Fleet.Census().Nodes))
	}
	return progress, nil
}

func ownArguments(_ context.Context, c *caller, _ *proto.JobListRequest, answer func() (*proto.JobList, error)) (*proto.JobList, error) {
	list, err := answer()
	for _, summary := range list.GetJobs() {
		if !c.ReadsJob(summary.Job) {
			summary.Job = access.BareJob(summary.Job)
		}
	}
	return list, err
}

func (a *API) ownJob(_ context.Context, c *caller, id *proto.Name, answer func() (*proto.Empty, error)) (*proto.Empty, error) {
	job, err := a.Jobs.Find(id.Name)
	if err != nil {
		return nil, err
	} else if !c.ReadsJob(job) {
		return nil, c.Denied("kill job %s, which is not its own", job.Id)
	}
	return answer()
}

func bareEvents(_ context.Context, _ *caller, _ *proto.EventsRequest, answer func() (*proto.EventsResponse, error)) (*proto.EventsResponse, error) {
	response, err := answer()
	for i := 0; err == nil && i < len(response.Events); i++ {
		response.Events[i], err = access.BareEvent(response.Events[i])
	}
	return response, err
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
	nodes, err := a.Runs.LimitedTo(summary.Run)
	if err != nil {
		return err
	}
	limit, err := target.Parse(cmp.Or(summary.Limit, "*"), a.Fleet.Groups())
	if err != nil || limit.UsesPillar() || c.Run(&proto.RunRequest{Plan: summary.Plan}, nodes) != nil {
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
