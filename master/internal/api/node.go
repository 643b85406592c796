package api

import (
	"context"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/store"
	"orch/proto"
)

func (a *API) enrol(ctx context.Context, call bus.Call, request *proto.EnrolRequest) (*proto.EnrolResponse, error) {
	if err := a.checkEnrolRate(call.Link.Origin); err != nil {
		return nil, err
	}
	return a.Fleet.Enrol(ctx, call.Link, request)
}

// asNode runs a transaction for the calling node. It waits for the commit only if the node does.
func (a *API) asNode(call bus.Call, transaction func(*store.Tx, *fleet.Node) error) (err error) {
	checked := func(tx *store.Tx) error {
		node := a.Fleet.Node(tx, call.Link.Peer.Name)
		if node == nil {
			return fleet.ErrNotAccepted
		} else if node.Link != call.Link {
			return wire.Unavailable("this connection has not said hello")
		}
		return transaction(tx, node)
	}
	if !call.OneWay {
		return a.Store.Update(checked)
	}
	a.Store.Submit(func(tx *store.Tx) { err = checked(tx) })
	return err
}

func (a *API) hello(_ context.Context, call bus.Call, hello *proto.Hello) (*proto.Welcome, error) {
	welcome := &proto.Welcome{CaBundle: a.Rotation.Bundle()}
	return welcome, a.Store.Update(func(tx *store.Tx) error {
		// A hello from a connection that has been replaced must not displace its successor.
		if !call.Link.Alive() {
			return wire.Unavailable("the connection has ended")
		}
		node, err := a.Fleet.Hello(tx, call.Link, hello)
		if err == nil {
			a.Runs.Hello(tx, node, hello.Hooks)
			a.Jobs.Hello(tx, node, hello.Jobs)
			welcome.RotateKey, welcome.Enrolment = node.Key.Rotate, node.Key.Enrolment
		}
		return err
	})
}

func (a *API) grains(_ context.Context, call bus.Call, report *proto.GrainsReport) (*proto.Empty, error) {
	return empty(a.asNode(call, func(tx *store.Tx, node *fleet.Node) error { return a.Fleet.SetGrains(tx, node.ID(), report.Grains) }))
}

func (a *API) hooks(_ context.Context, call bus.Call, record *proto.HookRecord) (*proto.Empty, error) {
	return empty(a.asNode(call, func(tx *store.Tx, node *fleet.Node) error {
		a.Runs.TakeHooks(tx, node, record)
		return nil
	}))
}

func (a *API) heartbeat(_ context.Context, call bus.Call, beat *proto.Heartbeat) (*proto.Empty, error) {
	return empty(a.asNode(call, func(tx *store.Tx, node *fleet.Node) error {
		a.Jobs.Heartbeat(tx, node, beat)
		return nil
	}))
}

func (a *API) jobOffer(_ context.Context, call bus.Call, request *proto.JobRef) (offer *proto.Offer, err error) {
	err = a.asNode(call, func(tx *store.Tx, node *fleet.Node) (err error) {
		offer, err = a.Jobs.Offer(tx, node, request.Job)
		return err
	})
	return offer, err
}

func (a *API) jobStart(_ context.Context, call bus.Call, request *proto.StartRequest) (*proto.StartResponse, error) {
	response := &proto.StartResponse{}
	return response, a.asNode(call, func(tx *store.Tx, node *fleet.Node) error {
		response.GoAhead = a.Jobs.GoAhead(tx, node, request)
		return nil
	})
}

func (a *API) jobResult(_ context.Context, call bus.Call, result *proto.Result) (*proto.Empty, error) {
	if a.Fleet.AnswersProbe(call.Link, result.Job) {
		return empty(nil)
	}
	return empty(a.asNode(call, func(tx *store.Tx, node *fleet.Node) error {
		err := a.Jobs.Finish(tx, node, result)
		if err == nil {
			a.Runs.TakeResult(tx, node, result)
		}
		return err
	}))
}

// context gives a node the pillar of a job that it has open, and of no other snapshot.
func (a *API) context(ctx context.Context, call bus.Call, request *proto.ContextRequest) (protobuf.Message, error) {
	var offer *proto.Offer
	var node *fleet.Node
	// Nothing here has to be on disk before the node hears of it.
	call.OneWay = true
	err := a.asNode(call, func(tx *store.Tx, caller *fleet.Node) (err error) {
		node = caller
		offer, err = a.Jobs.Offer(tx, node, request.Job)
		return err
	})
	if err != nil {
		return nil, err
	}
	snapshot, err := a.Content.Snapshot(offer.Snapshot)
	if err != nil {
		return nil, err
	}
	return a.give(ctx, call, grant{snapshot, node, wire.DecodeDict(offer.Call.Grains), request})
}

// ownCall gives a node the tree and its own pillar as they are now, for `orch-minion call`. It starts no job.
func (a *API) ownCall(ctx context.Context, call bus.Call, request *proto.CallRequest) (protobuf.Message, error) {
	if err := a.meterOf(call).WaitN(ctx, callCharge); err != nil {
		return nil, err
	}
	var node *fleet.Node
	id := call.Link.Peer.Name
	entry := &proto.AuditEntry{Who: "caller " + id, Call: string(call.Method), Request: request.Function, Nodes: []string{id}}
	err := a.asNode(call, func(tx *store.Tx, caller *fleet.Node) error {
		node = caller
		// A full disk is what someone may have logged in to mend.
		if a.Store.RoomForJob() == nil {
			a.Audit.Record(tx, entry)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	a.Triggers.Reload()
	// The master is not told the arguments, which may read a tree.
	wish := content.Wish{Casual: !jobs.NeedsSnapshot(request.Function)}
	snapshot, err := a.Content.Pins(wish).For(ctx, node.Key.Env, request.Function)
	if err != nil {
		return nil, err
	}
	return a.give(ctx, call, grant{snapshot, node, nil, request.Context})
}

func (a *API) file(_ context.Context, _ bus.Call, request *proto.FileRequest) (*proto.FileResponse, error) {
	return a.Content.File(request)
}

func (a *API) mineGet(_ context.Context, _ bus.Call, request *proto.MineRequest) (*proto.MineResponse, error) {
	found, err := a.Fleet.MineGetAsNode(request.Target, request.Name)
	if err != nil {
		return nil, err
	}
	data, err := wire.Encode(found)
	return &proto.MineResponse{Data: data}, err
}

// exclusions is for the top file and match.*, since only the master knows the other nodes and their roles.
func (a *API) exclusions(_ context.Context, _ bus.Call, expression *proto.Name) (*proto.Empty, error) {
	expr, err := target.Parse(expression.Name, a.Fleet.Groups())
	if err != nil {
		return nil, err
	}
	return empty(a.Fleet.CheckExclusions(expr))
}

func (a *API) mineSend(_ context.Context, call bus.Call, request *proto.MineRequest) (*proto.Empty, error) {
	return empty(a.Fleet.MineSend(call.Link.Peer.Name, request.Name, request.Data))
}

func (a *API) sign(_ context.Context, call bus.Call, request *proto.SignRequest) (*proto.SignResponse, error) {
	return a.Signer.Sign(a.Fleet.Census().Nodes, call.Link.Peer.Name, request)
}
