package api

import (
	"context"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// grant is a pillar that a node may have.
type grant struct {
	snapshot *content.Snapshot
	node     *fleet.Node
	overlay  *value.Dict // may be nil
	request  *proto.ContextRequest
}

// give answers a call for a pillar. In a cluster the answer is a proto.Grant, and [Local] does the rest.
func (a *API) give(ctx context.Context, call bus.Call, g grant) (protobuf.Message, error) {
	var offer *proto.Offer
	if call.Method != wire.Context {
		offer = &proto.Offer{Snapshot: g.snapshot.ID, Roles: g.node.Key.Roles, Cluster: g.node.Key.Cluster}
	}
	if !call.Link.IsFar() {
		response, err := a.Content.Context(ctx, g.snapshot, g.node, g.overlay, g.request)
		return withOffer(offer, response), err
	}
	given := &proto.Grant{Snapshot: g.snapshot.ID, SelfNamed: a.Fleet.SelfNamed(g.node.ID()), Request: g.request, Offer: offer}
	var err error
	if given.Grains, err = wire.Marshal(g.node.Grains); err == nil && g.overlay.Len() > 0 {
		given.Overlay, err = wire.Marshal(g.overlay)
	}
	return given, err
}

func withOffer(offer *proto.Offer, response *proto.ContextResponse) protobuf.Message {
	if offer == nil {
		return response
	}
	return &proto.CallResponse{Offer: offer, Context: response}
}

// renderGranted is for a pillar that the node's own master could not render.
func (a *API) renderGranted(ctx context.Context, call bus.Call, given *proto.Grant) (protobuf.Message, error) {
	var node *fleet.Node
	if a.Store.View(func(tx *store.Tx) { node = a.Fleet.Node(tx, call.Link.Peer.Name) }); node == nil {
		return nil, fleet.ErrNotAccepted
	}
	snapshot, err := a.Content.Snapshot(given.Snapshot)
	if err != nil {
		return nil, err
	}
	overlay, err := content.DecodeGrains(given.Overlay)
	if err != nil {
		return nil, err
	}
	response, err := a.Content.Context(ctx, snapshot, node, overlay, given.Request)
	return withOffer(given.Offer, response), err
}
