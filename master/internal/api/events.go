package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/bus"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/master/internal/triggers"
	"orch/proto"
)

const (
	maxEventTag  = 256
	maxEventData = 16 << 10
)

func (a *API) serveEvents() []operation {
	return []operation{
		serveRuled(calls.EventsWait, bareEvents, a.eventsWait),
		serve(calls.SchedulesList, anonymous(a.Triggers.List)),
		serveRuled(calls.DriftList, a.coveredDrift, a.driftList),
	}
}

func (a *API) eventSend(_ context.Context, call bus.Call, request *proto.EventRequest) (*proto.Empty, error) {
	id := call.Link.Peer.Name
	if request.Tag == "" || len(request.Tag) > maxEventTag || len(request.Data) > maxEventData {
		return nil, fmt.Errorf("an event needs a tag of at most %d bytes, and may carry %d KiB", maxEventTag, maxEventData>>10)
	} else if !maySend(id, request.Tag) {
		return nil, errors.New("tags that start with salt/ or orch/ are the master's; choose another")
	} else if err := a.Store.RoomForJob(); err != nil {
		return nil, err
	}
	sent, err := wire.Unmarshal(request.Data)
	if err != nil {
		return nil, err
	}
	data := value.NewDict("id", id, "data", sent)
	// As in Salt, a beacon's keys stand beside the ID.
	if keys, isDict := sent.(*value.Dict); isDict && strings.HasPrefix(request.Tag, "salt/beacon/") {
		keys.Set("id", id)
		data = keys
	}
	return empty(a.asNode(call, func(tx *store.Tx, _ *fleet.Node) error {
		a.Events.PublishFrom(tx, id, request.Key, request.Tag, data)
		return nil
	}))
}

// maySend keeps the master's tags from a node, but for those of fire_event and of beacons that name that node.
func maySend(id, tag string) bool {
	if rest, isResult := strings.CutPrefix(tag, "salt/state_result/"); isResult {
		_, afterJob, _ := strings.Cut(rest, "/")
		return strings.HasPrefix(afterJob, id+"/")
	}
	return strings.HasPrefix(tag, "salt/beacon/"+id+"/") || !strings.HasPrefix(tag, "salt/") && !strings.HasPrefix(tag, "orch/")
}

// Act makes a call for the reactor or a schedule, through the same table as an operator's.
func (a *API) Act(ctx context.Context, actor triggers.Actor, method wire.Method, request protobuf.Message) (protobuf.Message, error) {
	ctx = context.WithValue(ctx, unattended{}, true)
	body, err := protobuf.Marshal(request)
	if err != nil {
		return nil, err
	} else if actor.Operator == "" {
		// Whoever writes the state tree is root on every node already.
		return a.operate(ctx, &proto.Operator{Name: actor.Name, Admin: true}, method, body)
	}
	list, err := a.Fleet.Operators()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(list.Operators, func(operator *proto.Operator) bool { return operator.Name == actor.Operator })
	if at < 0 {
		return nil, fmt.Errorf("there is no operator %.80q; `orchctl operators list` shows them", actor.Operator)
	} else if err := fleet.Barred(list.Operators[at]); err != nil {
		return nil, err
	}
	return a.operate(ctx, list.Operators[at], method, body)
}

func (a *API) driftList(ctx context.Context, c *caller, request *proto.DriftRequest) (*proto.DriftList, error) {
	nodes, err := a.resolve(ctx, c, cmp.Or(request.Target, "*"), a.lazyPin(ctx))
	if err != nil {
		return nil, err
	}
	return a.Drift.List(ctx, idsOf(nodes), request)
}

// coveredDrift shows how a node has strayed only to the operator whose job found it, since that may quote pillar.
func (a *API) coveredDrift(_ context.Context, c *caller, request *proto.DriftRequest, answer func() (*proto.DriftList, error)) (list *proto.DriftList, err error) {
	census := a.Fleet.Census()
	census.Nodes = c.Covered(census.Nodes)
	if c.nodes, err = selectWithoutPillar(c, census, cmp.Or(request.Target, "*")); err != nil {
		return nil, err
	} else if len(c.nodes) == 0 {
		return nil, errNoMatch(cmp.Or(request.Target, "*"))
	} else if list, err = answer(); err != nil {
		return nil, err
	}
	a.Store.View(func(tx *store.Tx) {
		for i, drift := range list.Nodes {
			if job := a.Jobs.Spec(tx, drift.Job); job == nil || !c.ReadsJob(job) {
				list.Nodes[i] = &proto.Drift{Node: drift.Node, Status: drift.Status, Job: drift.Job, TimeMs: drift.TimeMs, Count: drift.Count}
			}
		}
	})
	return list, nil
}

func (a *API) eventsWait(ctx context.Context, c *caller, request *proto.EventsRequest) (*proto.EventsResponse, error) {
	return a.Events.Wait(ctx, request, func(tag string) bool { return c.Admin || access.IsMastersTag(tag) })
}

func bareEvents(_ context.Context, _ *caller, _ *proto.EventsRequest, answer func() (*proto.EventsResponse, error)) (*proto.EventsResponse, error) {
	response, err := answer()
	for i := 0; err == nil && i < len(response.Events); i++ {
		response.Events[i], err = access.BareEvent(response.Events[i])
	}
	return response, err
}
