package runs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/kubernetes/replace"
	"orch/orchestrate"
	"orch/proto"
)

// An operator waits for this, within the minute that a call may take.
const listTimeout = 50 * time.Second

// machineSurvey returns what gives a world its SurveyMachines.
func (d *Driver) machineSurvey(ctx context.Context, s *setting, request *proto.RunRequest) func(*proto.RunPreview, []string) error {
	return func(preview *proto.RunPreview, spared []string) error {
		// The commands run as root on a node that the operator may have no right to.
		if _, given := value.Lookup(wire.DecodeDict(request.GetPillar()), "update:replace", ":"); given {
			return errors.New("update:replace cannot be given with --pillar; put it in the pillar's files")
		}
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		return replace.Survey(ctx, d.stepEnv(s, minions{cluster: preview.Cluster}), preview, spared)
	}
}

// nameEnrolments enters the hooks of a replacement under the machines that they ran on, which the run's start could not know.
func (d *Driver) nameEnrolments(entries []*proto.LedgerEntry, r *run) {
	for _, entry := range entries {
		node := d.Fleet.Node(entry.Node)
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
	return f.own.driver.Fleet.CreateToken("", request)
}
