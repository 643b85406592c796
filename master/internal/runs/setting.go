package runs

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/sourcegraph/conc"

	"orch/internal/plan"
	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/mark/reported"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// setting is what a run's templates are rendered in. Nobody changes it.
type setting struct {
	vocabulary *plan.Vocabulary
	library    *content.Library
	snapshot   *content.Snapshot
	grains     *value.Dict
	pillar     *value.Dict
	secrets    []string
	reported   []string
}

// standInGrains returns the grains of the first node that has reported any, and that the limit takes if one does.
// Pillar templates read facts such as os_family without asking whether they are there.
func standInGrains(nodes orchestrate.Fleet, limit string) *value.Dict {
	var ids []string
	if expr, err := nodes.Parse(limit); limit != "" && err == nil {
		ids, _ = nodes.Match(expr) // a bad limit is refused when the run is prepared
	}
	for _, node := range nodes.Nodes {
		ids = append(ids, node.ID)
	}
	for _, id := range ids {
		if node, _ := nodes.Node(id); hasReported(node.Grains) {
			return node.Grains
		}
	}
	return nil
}

// hasReported reports whether there are more grains than the master assigns.
func hasReported(grains *value.Dict) bool {
	return slices.ContainsFunc(grains.Keys(), func(key any) bool { return key != "id" && key != "roles" && key != "cluster" })
}

// newSetting renders the pillar of a node of the cluster that has no role. started is nil
// for a new run; any other keeps the release and the grains that it began with.
func (d *Driver) newSetting(ctx context.Context, snapshot *content.Snapshot, cluster string, request *proto.RunRequest, started *proto.RunStarted) (*setting, error) {
	var grains *value.Dict
	if started.GetStandIn() != nil {
		grains = wire.DecodeDict(started.StandIn)
	} else {
		grains = standInGrains(fleetOf(d.Fleet.Census(), cluster, "", d.Content.PillarOf(ctx, snapshot)), request.GetLimit()).Clone()
	}
	grains.Update(value.NewDict("id", content.RunID, "roles", value.NewList(), "cluster", cluster))
	rendered := d.Content.Render(ctx, snapshot, content.RunID, grains)
	if rendered.Err != nil {
		return nil, fmt.Errorf("the run's pillar, which is that of a node with no role, does not render: %w", rendered.Err)
	}
	pillar := value.DeepCopy(rendered.Data)
	value.Merge(pillar, wire.DecodeDict(request.GetPillar()), false)
	if release := started.GetRelease(); release != nil {
		pillar.Set("release", wire.Decode(release))
	}
	return &setting{vocabulary: d.vocabulary, library: d.Content, snapshot: snapshot, grains: grains, pillar: pillar,
		secrets: slices.Concat(rendered.Secrets, request.GetSecrets()), reported: slices.Concat(rendered.Reported, request.GetReported())}, nil
}

// settingOf returns what gives a run's setting, once and without the lock.
func (d *Driver) settingOf(_ *store.Tx, r *run) func() (*setting, error) {
	if r.setting == nil {
		started, id := r.machine.Started(), r.machine.Snapshot()
		r.setting = sync.OnceValues(func() (*setting, error) {
			snapshot, err := d.Content.Snapshot(id)
			if err != nil {
				return nil, err
			}
			return d.newSetting(d.lifetime, snapshot, started.Preview.Cluster, started.Request, started)
		})
	}
	return r.setting
}

// env returns what a template sees, with a node's grains or with nil.
func (s *setting) env(grains *value.Dict) *function.Env {
	grains = cmp.Or(grains, s.grains)
	env := s.library.Env(s.snapshot.States, value.Str(grains.At("id")), grains, s.pillar)
	env.Environment = s.snapshot.Environment
	env.Secrets.Add(s.secrets...)
	env.Pillar = reported.Adopt(env.Reported, env.Pillar, s.reported)
	return env
}

func (s *setting) render(ctx context.Context, ask *orchestrate.Render, grains *value.Dict) *proto.RenderedPlan {
	rendered := s.vocabulary.Render(ctx, s.env(grains), ask.SLS, ask.Node, ask.Variables)
	// Sub-plans share the pillar of the run's own plan, so one list of its secrets is enough.
	if ask.Node == "" {
		rendered.Secrets = append(rendered.Secrets, s.secrets...)
	}
	return rendered
}

// checkTop passes a pillar that does not render here, since an earlier step may yet set the grains that it needs.
func (s *setting) checkTop(ctx context.Context, node orchestrate.Node, overrides *value.Dict) error {
	pillar := s.library.Render(ctx, s.snapshot, node.ID, node.Grains)
	env := s.library.Env(s.snapshot.States, node.ID, node.Grains, pillar.Data)
	env.Environment = s.snapshot.Environment
	env.Secrets.Add(pillar.Secrets...)
	value.Merge(env.Pillar, overrides, false)
	if err := plan.CheckTop(ctx, env); pillar.Err == nil {
		return err
	}
	return nil
}

// survey is the fleet and the tree at the moment that a run asks to start or to go on.
type survey struct {
	orchestrate.World
	setting *setting
	// locks are those of that moment: whoever held one may have changed the node since.
	locks map[string]*run
	// renders is as in proto.RunStarted.
	renders []string
}

func (d *Driver) survey(ctx context.Context, cluster string, request *proto.RunRequest, started *proto.RunStarted) (*survey, error) {
	tested, err := d.Tested(request.GetReviewed())
	if err != nil {
		return nil, err
	}
	var snapshot *content.Snapshot
	if tested != nil {
		snapshot, err = d.Content.Snapshot(tested.Snapshot)
	} else {
		snapshot, err = d.pin(ctx, cluster, request, started)
	}
	if err != nil {
		return nil, err
	}
	s, host := &survey{World: orchestrate.World{Snapshot: snapshot.ID, Tree: snapshot.States}}, ""
	d.Store.View(func(tx *store.Tx) { s.locks, s.Ledger, host = maps.Clone(d.locks), d.ledger.Clone(), d.Fleet.Host(tx) })
	if s.setting, err = d.newSetting(ctx, snapshot, cluster, request, started); err != nil {
		return nil, err
	}
	census, pillarOf := d.Fleet.Census(), d.Content.PillarOf(ctx, snapshot)
	if tested != nil && started == nil {
		census = asTested(census, tested)
	}
	s.Fleet, s.Pillar = fleetOf(census, cluster, host, pillarOf), s.setting.pillar
	s.EachPillar = eachPillar(census, pillarOf)
	// Rebooting two masters at once could take the cluster's majority away.
	d.Store.View(func(tx *store.Tx) {
		hosts := d.OtherHosts(tx)
		for i, node := range s.Nodes {
			s.Fleet.Nodes[i].HostsMaster = node.HostsMaster || slices.Contains(hosts, node.ID)
			// A minion that keeps no record of its hooks keeps none of its changes either.
			s.Fleet.Nodes[i].CannotUndo = node.Connected && !d.keepers[node.ID]
		}
	})
	s.Vocabulary, s.Select = d.vocabulary, d.selector(ctx, s.setting)
	s.Render = func(ask *orchestrate.Render) *proto.RenderedPlan {
		ctx, cancel := context.WithTimeout(ctx, workTimeout)
		defer cancel()
		node, _ := s.Node(ask.Node)
		return s.setting.render(ctx, ask, node.Grains)
	}
	s.CheckTop = func(node orchestrate.Node, overrides *value.Dict) error {
		ctx, cancel := context.WithTimeout(ctx, workTimeout)
		defer cancel()
		return s.setting.checkTop(ctx, node, overrides)
	}
	return s, nil
}

// eachPillar returns a world's EachPillar. It renders on every core, and into the cache that the nodes' jobs use.
func eachPillar(census fleet.Census, pillarOf fleet.PillarOf) func([]orchestrate.Node, func(orchestrate.Node, *value.Dict, error) error) error {
	return func(nodes []orchestrate.Node, visit func(orchestrate.Node, *value.Dict, error) error) error {
		known := make(map[string]*fleet.Node, len(census.Nodes))
		for _, node := range census.Nodes {
			known[node.ID()] = node
		}
		faults := make([]error, len(nodes))
		var working conc.WaitGroup
		for first, workers := 0, runtime.GOMAXPROCS(0); first < workers; first++ {
			working.Go(func() {
				for i := first; i < len(nodes); i += workers {
					// One that has yet to connect has no grains to render a pillar from, and takes no job.
					if node := known[nodes[i].ID]; node != nil && hasReported(node.Grains) {
						pillar, err := pillarOf(node)
						if faults[i] = visit(nodes[i], pillar, err); faults[i] != nil {
							return
						}
					}
				}
			})
		}
		working.Wait()
		return cmp.Or(faults...)
	}
}

func inCluster(census fleet.Census, cluster string) fleet.Census {
	census.Nodes = slices.DeleteFunc(slices.Clone(census.Nodes), func(node *fleet.Node) bool { return node.Key.Cluster != cluster })
	return census
}

func fleetOf(census fleet.Census, cluster, host string, pillarOf fleet.PillarOf) orchestrate.Fleet {
	members := inCluster(census, cluster)
	nodes := orchestrate.Fleet{Cluster: cluster, Parse: census.Parse, Match: func(expr *target.Expr) ([]string, error) {
		matched, err := members.Match(expr, pillarOf)
		ids := make([]string, len(matched))
		for i, node := range matched {
			ids[i] = node.ID()
		}
		return ids, err
	}}
	for _, node := range members.Nodes {
		nodes.Nodes = append(nodes.Nodes, orchestrate.Node{ID: node.ID(), Grains: node.Grains, Enrolment: node.Key.Enrolment,
			EnrolledMs: node.Key.EnrolledMs, Connected: census.IsUp(node), HostsMaster: node.ID() == host})
	}
	return nodes
}

// clusters returns the one that is named, or else all that have a node.
func (d *Driver) clusters(named string) ([]string, error) {
	var all []string
	for _, node := range d.Fleet.Census().Nodes {
		all = append(all, node.Key.Cluster)
	}
	if slices.Sort(all); len(all) == 0 {
		all = []string{fleet.DefaultCluster}
	}
	switch all = slices.Compact(all); {
	case named == "":
		return all, nil
	case slices.Contains(all, named):
		return []string{named}, nil
	}
	return nil, fmt.Errorf("no node is in a cluster %q, only in %s%s", named, strings.Join(all, ", "), suggest.Hint(named, all))
}
