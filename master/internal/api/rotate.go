package api

import (
	"context"
	"slices"
	"time"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/master/internal/bus"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// How long nodes that were connected get to come back with what they were told. It is less than a caller waits for an answer.
const reconnectWait = 45 * time.Second

func (a *API) serveRotation() []operation {
	return []operation{
		serve(calls.SecretRecipient, listing(a.Keyring.Recipient)),
		serve(calls.SecretImportKey, plain(a.Keyring.Import)),
		serve(calls.KeysRotate, a.keysRotate),
		serve(calls.CAShow, a.caShow),
		serve(calls.CAPrepare, a.caPrepare),
		serve(calls.CASwitch, a.caSwitch),
	}
}

func (a *API) newKey(_ context.Context, call bus.Call, next *proto.NewKey) (*proto.Empty, error) {
	return empty(a.asNode(call, func(tx *store.Tx, node *fleet.Node) error { return a.Fleet.Rotate(tx, node, next) }))
}

// keysRotate returns the keys as they are afterwards. One that is still to rotate says so.
func (a *API) keysRotate(ctx context.Context, c *caller, request *proto.NodesRequest) (*proto.KeyList, error) {
	nodes, err := a.resolve(ctx, c, request.Target, a.lazyPin(ctx))
	if err != nil {
		return nil, err
	}
	c.entry.Nodes = idsOf(nodes)
	if err := a.Fleet.AskToRotate(c.entry.Nodes); err != nil {
		return nil, err
	}
	a.reconnect(ctx, nodes, func(node *fleet.Node) bool { return !node.Key.Rotate })
	keys, err := a.Fleet.Keys()
	keys.Keys = slices.DeleteFunc(keys.Keys, func(key *proto.Key) bool {
		_, asked := slices.BinarySearch(c.entry.Nodes, key.Id)
		return !asked
	})
	return keys, err
}

// reconnect ends the connections of nodes, so that they are welcomed again. It waits a while
// for those that had one to be back and settled. Their jobs go on meanwhile.
func (a *API) reconnect(ctx context.Context, nodes []*fleet.Node, settled func(*fleet.Node) bool) {
	var awaited []string
	for _, node := range nodes {
		if node.Connected() {
			awaited = append(awaited, node.ID())
		}
		a.Bus.CutOff(wire.Peer{Kind: wire.Node, Name: node.ID()})
	}
	ctx, cancel := context.WithTimeout(ctx, reconnectWait)
	defer cancel()
	for len(awaited) > 0 && ctx.Err() == nil {
		time.Sleep(store.Tick)
		a.Store.View(func(tx *store.Tx) {
			awaited = slices.DeleteFunc(awaited, func(id string) bool {
				node := a.Fleet.Node(tx, id)
				return node == nil || node.Connected() && settled(node)
			})
		})
	}
}

func (a *API) caShow(context.Context, *caller, *proto.Empty) (*proto.AuthorityInfo, error) {
	return a.Rotation.Info(), a.Store.Update(func(*store.Tx) error { return nil })
}

func (a *API) caPrepare(ctx context.Context, _ *caller, _ *proto.Empty) (*proto.AuthorityInfo, error) {
	if made, err := a.Rotation.Prepare(); err != nil || !made {
		return a.Rotation.Info(), err
	}
	return a.spreadBundle(ctx)
}

func (a *API) caSwitch(ctx context.Context, _ *caller, fingerprint *proto.Name) (*proto.AuthorityInfo, error) {
	if err := a.Rotation.Switch(fingerprint.Name); err != nil {
		return nil, err
	}
	return a.spreadBundle(ctx)
}

func (a *API) spreadBundle(ctx context.Context) (*proto.AuthorityInfo, error) {
	a.reconnect(ctx, a.Fleet.Census().Nodes, func(*fleet.Node) bool { return true })
	return a.Rotation.Info(), a.OnNewBundle()
}
