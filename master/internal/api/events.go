package api

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/bus"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/master/internal/triggers"
	"orch/proto"
)

// More than a minion gathers.
const maxEventsAtOnce = 256

func (a *API) serveEvents() []operation {
	return []operation{
		serveRuled(calls.EventsWait, bareEvents, a.eventsWait),
		serve(calls.SchedulesList, anonymous(a.Triggers.List)),
		serveRuled(calls.DriftList, a.coveredDrift, a.driftList),
	}
}

func (a *API) eventSend(ctx context.Context, call bus.Call, request *proto.EventRequest) (*proto.Empty, error) {
	id, sent := call.Link.Peer.Name, request.Several
	if len(sent) == 0 {
		sent = []*proto.EventRequest{request}
	} else if len(sent) > maxEventsAtOnce {
		return nil, fmt.Errorf("a call may hold %d events at most", maxEventsAtOnce)
	} else if err := a.charge(ctx, call, len(sent)*smallestCharge-max(len(call.Body), smallestCharge)); err != nil {
		return nil, err
	}
	all := make([]events.Event, len(sent))
	for i, event := range sent {
		data, err := eventData(id, event)
		if err != nil {
			return nil, err
		}
		all[i] = events.New(event.Tag, data)
	}
	if err := a.Store.RoomForJob(); err != nil {
		return nil, err
	}
	return empty(a.asNode(call, func(tx *store.Tx, _ *fleet.Node) error {
		a.Events.PublishFrom(tx, id, request.Key, all...)
		return nil
	}))
}

func eventData(id string, event *proto.EventRequest) (*value.Dict, error) {
	if err := wire.CheckEvent(id, event); err != nil {
		return nil, err
	}
	sent, err := wire.Unmarshal(event.Data)
	// As in Salt, a beacon's keys stand beside the ID.
	if keys, isDict := sent.(*value.Dict); isDict && strings.HasPrefix(event.Tag, "salt/beacon/") {
		keys.Set("id", id)
		return keys, err
	}
	return value.NewDict("id", id, "data", sent), err
}

// Act makes a call for the reactor or a schedule, through the same table as an operator's.
func (a *API) Act(ctx context.Context, actor triggers.Actor, method wire.Method, request protobuf.Message) (protobuf.Message, error) {
	ctx = context.WithValue(ctx, unattended{}, true)
	body, err := protobuf.Marshal(request)
	if err != nil {
		return nil, err
	} else if actor.Operator == "" {
		// Whoever writes the state tree is root on every node already.
		return a.operate(ctx, &proto.Operator{Name: actor.Name, Admin: true}, nil, method, body)
	}
	list, err := a.Fleet.Operators()
	if err != nil {
		return nil, err
	}
	at := slices.IndexFunc(list.Operators, func(operator *proto.Operator) bool { return operator.Name == actor.Operator })
	if at < 0 {
		return nil, fmt.Errorf("there is no operator %.80q; `orchctl operators list` shows them", actor.Operator)
	} else if strings.Contains(actor.Operator, "@") {
		return nil, fmt.Errorf("%s acts only while signed in; name an operator from `orchctl operators add NAME`", actor.Operator)
	} else if err := fleet.Barred(list.Operators[at]); err != nil {
		return nil, err
	}
	return a.operate(ctx, list.Operators[at], nil, method, body)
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
			if !a.readsDrift(tx, c, drift) {
				list.Nodes[i] = &proto.Drift{Node: drift.Node, Status: drift.Status, Job: drift.Job, TimeMs: drift.TimeMs, Count: drift.Count}
			}
		}
	})
	return list, nil
}

func (a *API) readsDrift(tx *store.Tx, c *caller, drift *proto.Drift) bool {
	job, node := a.Jobs.Spec(tx, drift.Job), a.Fleet.Node(tx, drift.Node)
	if job == nil || node == nil || !c.ReadsJob(job) {
		return false
	}
	return job.Run == "" || len(c.CoveredInRun(a.Runs.PlanOf(tx, job.Run), []*fleet.Node{node})) > 0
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
