package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/tree"
	"orch/master/internal/bus"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// MaxWaiting is the most keys that may wait at once. Anyone who can reach the master can add one.
	MaxWaiting = 1000
	maxClaims  = 32
)

// Admit reports whether the holder of a public key may be peer.
func (f *Fleet) Admit(peer wire.Peer, public string) (admitted bool) {
	f.store.View(func(*store.Tx) {
		switch peer.Kind {
		case wire.Stranger:
			admitted = peer.Name == public
		case wire.Operator:
			_, _, err := f.holder(public)
			admitted = peer.Name == public && err == nil
		case wire.Node:
			node := f.nodes[peer.Name]
			admitted = node != nil && node.Key.PublicKey == public
		}
	})
	return admitted
}

// Enrol answers a key that asks to be a node.
func (f *Fleet) Enrol(ctx context.Context, link *bus.Link, request *proto.EnrolRequest) (*proto.EnrolResponse, error) {
	public := link.Peer.Name
	if err := target.ValidateID(request.Id); err != nil {
		return nil, err
	} else if len(request.Machine) > longestMachine {
		return nil, errors.New("the request is malformed")
	}
	ctx, cancel := context.WithTimeout(ctx, wire.LongPoll)
	defer cancel()
	for {
		var response proto.EnrolResponse
		var decided chan struct{}
		top := f.pillarTopFor(ctx, public, request)
		err := f.store.Update(func(tx *store.Tx) (err error) {
			switch node := f.nodes[f.byPublic[public].GetId()]; {
			case node == nil:
			case node.ID() == request.Id:
				response.State = node.Key.State
				return f.keepOut(tx, node, &proto.Clone{Machine: request.Machine, Address: link.Origin.Addr().String(), SeenMs: time.Now().UnixMilli()})
			case node.isCopy(request.Machine):
				response.Copied = true
				return nil
			}
			response.State, err = f.enrol(tx, public, request, top)
			response.Revoked = response.State == proto.KeyState_KEY_STATE_REJECTED || f.former[request.Id].GetPublicKey() == public
			decided = f.decided
			return err
		})
		if err != nil || !request.Wait || response.Copied || response.State == proto.KeyState_KEY_STATE_ACCEPTED {
			return &response, err
		}
		select {
		case <-decided:
		case <-ctx.Done():
			return &response, nil
		}
	}
}

// pillarTopFor reads the top file only for a node that a token would let choose its ID.
func (f *Fleet) pillarTopFor(ctx context.Context, public string, request *proto.EnrolRequest) pillarTop {
	var token *proto.Token
	f.store.View(func(*store.Tx) {
		if f.byPublic[public].GetState() == proto.KeyState_KEY_STATE_WAITING { // or is not known
			token, _ = f.usableToken(public, request) // enrol says why there is none
		}
	})
	if token == nil || token.Node != "" {
		return pillarTop{}
	}
	return f.readPillarTop(ctx, &proto.Key{Id: request.Id, Roles: token.Roles, Cluster: token.Cluster, Env: token.Env})
}

// usableToken returns the token that admits a key, or nil if the key is to wait for an operator.
func (f *Fleet) usableToken(public string, request *proto.EnrolRequest) (*proto.Token, error) {
	token, former := f.tokens[tree.Sum([]byte(request.Token))], f.former[request.Id]
	deletedAt, wasDeleted := f.deleted[public]
	if former.GetPublicKey() == public {
		deletedAt, wasDeleted = max(deletedAt, former.DeletedMs), true
	}
	// A minion keeps its token in its configuration, and must not undo `keys delete` with it.
	if request.Token == "" || token.GetSuspended() || wasDeleted && token.GetCreatedMs() <= deletedAt {
		return nil, nil
	}
	if err := checkToken(token, request.Id); err != nil {
		return nil, err
	} else if token.CreatedMs <= former.GetDeletedMs() {
		return nil, fmt.Errorf("the node %s was deleted after this join token was made; %s", request.Id, newToken)
	}
	return token, nil
}

func (f *Fleet) enrol(tx *store.Tx, public string, request *proto.EnrolRequest, top pillarTop) (proto.KeyState, error) {
	id := request.Id
	if own := f.byPublic[public]; own != nil && own.Id != id {
		return 0, fmt.Errorf("this node's key is known as %s; start it with that --id, or run `orchctl keys delete %[1]s` first; "+
			"if this machine is a copy of that one, delete node.key from its data folder instead", own.Id)
	} else if own != nil && own.State != proto.KeyState_KEY_STATE_WAITING {
		return own.State, nil
	}
	token, err := f.usableToken(public, request)
	if err != nil {
		return 0, err
	}
	// A token outranks a key that only waits, or anyone could block an ID by asking first.
	holder := f.keys[id]
	if holder != nil && holder.PublicKey != public && (token == nil || holder.State != proto.KeyState_KEY_STATE_WAITING) {
		return 0, fmt.Errorf("the ID %s already belongs to another key; give this node its own --id, or if it replaces that one run `orchctl keys delete %s`", id, id)
	}
	f.forgetClone(tx, request.Machine)
	if token != nil {
		return proto.KeyState_KEY_STATE_ACCEPTED, f.acceptByToken(tx, &proto.Key{Id: id, PublicKey: public}, token, top)
	}
	if holder == nil {
		return proto.KeyState_KEY_STATE_WAITING, f.addWaiting(tx, public, request)
	}
	return proto.KeyState_KEY_STATE_WAITING, nil
}

func (f *Fleet) acceptByToken(tx *store.Tx, key *proto.Key, token *proto.Token, top pillarTop) error {
	if err := cmp.Or(f.checkNewID(key.Id), f.checkAssignment(key.Id, token.Roles, token.Cluster)); err != nil {
		return err
	}
	if token.Node == "" {
		if err := f.checkChosenID(key.Id, top); err != nil {
			return err
		}
		key.SelfNamed = f.isDoubtful(key.Id, top)
	}
	key.Roles, key.Cluster, key.Env, key.Token = token.Roles, token.Cluster, token.Env, token.Hash
	spend(tx, token)
	f.accept(tx, key)
	return nil
}

func (f *Fleet) addWaiting(tx *store.Tx, public string, request *proto.EnrolRequest) error {
	if f.waiting >= MaxWaiting {
		return wire.Unavailable("%d keys are waiting already; accept or delete some, or use a join token", MaxWaiting)
	}
	if err := f.checkNewID(request.Id); err != nil {
		return err
	}
	// A claim that could never be granted is left out, so that a Salt node with odd grains can still ask.
	invalid := func(name string) bool { return target.ValidateNew("role", name) != nil }
	roles := slices.DeleteFunc(unique(request.Roles[:min(len(request.Roles), maxClaims)]), invalid)
	if invalid(request.Cluster) {
		request.Cluster = ""
	}
	f.recordKey(tx, "pend", &proto.Key{
		Id: request.Id, PublicKey: public, Roles: roles, Cluster: cmp.Or(request.Cluster, DefaultCluster),
		EnrolledMs: time.Now().UnixMilli(),
	})
	return nil
}
