package api

import (
	"bytes"
	"context"
	"crypto/sha256"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// What the active master of a cluster does for the masters that carry its peers.

// Settings implements relay.Service.
func (a *API) Settings(held []byte) ([]byte, error) {
	settings := &proto.CarrierSettings{Rendering: a.Rendering}
	add := func(record *proto.Record) { settings.Records = append(settings.Records, record) }
	a.Store.View(func(tx *store.Tx) {
		a.Rotation.Checkpoint(tx, add)
		a.Keyring.Checkpoint(tx, add)
	})
	encoded, err := protobuf.Marshal(settings)
	if err != nil || bytes.Equal(encoded, held) {
		return encoded, err
	}
	return encoded, a.Store.Update(func(*store.Tx) error { return nil })
}

// Answer implements relay.Service.
func (a *API) Answer(ctx context.Context, call bus.Call) ([]byte, error) {
	var question route
	switch call.Method {
	case wire.Context:
		question = to(a.renderGranted)
	case wire.Exclusions:
		question = to(a.exclusions)
	case wire.Alive:
		question = to(a.renewGrant)
	default:
		return nil, errNoCall(call.Method, "master")
	}
	response, err := question.handle(ctx, call)
	if err != nil {
		return nil, err
	}
	return encodeAnswer(ctx, response)
}

// renewGrant fails unless this master is still the active one, and the node still has its key.
func (a *API) renewGrant(_ context.Context, call bus.Call, _ *proto.Empty) (*proto.Empty, error) {
	return empty(a.asNode(call, func(*store.Tx, *fleet.Node) error { return nil }))
}

// HasJob implements relay.Service.
func (a *API) HasJob(node string) (has bool) {
	a.Store.View(func(tx *store.Tx) { has = a.Jobs.HasJob(tx, node) })
	return has
}

func (a *API) bundleSum() []byte {
	sum := sha256.Sum256(a.Rotation.Bundle())
	return sum[:]
}

// Standing implements relay.Service.
func (a *API) Standing(call bus.Call) []byte {
	if call.Link.Peer.Kind != wire.Node || call.Method != wire.Hello && call.Method != wire.NewKey {
		return nil
	}
	standing := &proto.Standing{Bundle: a.bundleSum()}
	a.Store.View(func(tx *store.Tx) {
		if node := a.Fleet.Node(tx, call.Link.Peer.Name); node != nil && node.Link == call.Link {
			standing.PublicKey, standing.Session, standing.KeepsHooks = node.Key.PublicKey, node.Session, a.Runs.KeepsHooks(tx, node)
		}
	})
	encoded, _ := protobuf.Marshal(standing) // its texts came in messages
	return encoded
}

// Resume implements relay.Service. A node that has anything to learn from a welcome, or to tell in a hello, must dial again.
func (a *API) Resume(link *bus.Link, encoded []byte) (resumed bool) {
	var standing proto.Standing
	if protobuf.Unmarshal(encoded, &standing) != nil || !bytes.Equal(standing.Bundle, a.bundleSum()) {
		return false
	}
	a.Store.Submit(func(tx *store.Tx) {
		if !link.Alive() || a.Jobs.NeedsHello(tx, link.Peer.Name) {
			return
		}
		if node := a.Fleet.Rejoin(tx, link, &standing); node != nil {
			a.Runs.Rejoin(tx, node, standing.KeepsHooks)
			a.Jobs.Rejoin(tx, node)
			resumed = true
		}
	})
	return resumed
}
