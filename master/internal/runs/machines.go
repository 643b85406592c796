package runs

import (
	"context"
	"fmt"
	"slices"

	"orch/internal/salt/value"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

// nameEnrolments enters the hooks of a replacement under the machines that they ran on, which the run's start could not know.
func (d *Driver) nameEnrolments(tx *store.Tx, entries []*proto.LedgerEntry, r *run) {
	for _, entry := range entries {
		node := d.Fleet.Node(tx, entry.Node)
		if node != nil && r.machine.Started().Preview.Replacement.SlotOf(entry.Node) != nil {
			entry.Enrolment = node.Key.Enrolment
		}
	}
}

// wholeFleet is a step.Fleet.
type wholeFleet struct {
	own           minions
	pillarSecrets []string
}

func (f wholeFleet) Nodes() (nodes []orchestrate.Node) {
	clusters, _ := f.own.driver.clusters("") // It fails only for one that is named.
	for _, f.own.cluster = range clusters {
		nodes = append(nodes, f.own.Nodes()...)
	}
	return nodes
}

func (f wholeFleet) Call(ctx context.Context, minion, function string, keywords *value.Dict, secrets ...string) (any, error) {
	for _, node := range f.own.driver.Fleet.Census().Nodes {
		if node.ID() == minion {
			f.own.cluster, f.own.secrets = node.Key.Cluster, slices.Concat(f.pillarSecrets, secrets)
			return f.own.Call(ctx, minion, function, keywords)
		}
	}
	return nil, fmt.Errorf("there is no node %q; `orchctl nodes` lists them", minion)
}

func (f wholeFleet) CreateToken(request *proto.TokenCreateRequest) (*proto.TokenCreateResponse, error) {
	request.Env = f.own.driver.usualEnvironment(request.Cluster)
	return f.own.driver.Fleet.CreateToken("", request)
}
