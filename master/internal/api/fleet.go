package api

import (
	"cmp"
	"context"
	"fmt"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/access"
	"orch/master/internal/fleet"
	"orch/proto"
)

func (a *API) serveFleet() []operation {
	return []operation{
		serve(calls.TokenCreate, a.tokenCreate),
		serve(calls.TokenList, listing(a.Fleet.Tokens)),
		serve(calls.TokenDelete, a.tokenDelete),
		serve(calls.TokenConfirm, a.tokenConfirm),
		serveRuled(calls.KeysList, a.coveredKeys, listing(a.Fleet.Keys)),
		serve(calls.KeysAccept, anonymous(a.Fleet.Accept)),
		serve(calls.KeysReject, a.keysReject),
		serve(calls.KeysDelete, a.keysDelete),
		serveRuled(calls.NodesList, a.coveredNodes, a.nodesList),
		serve(calls.NodesSet, plain(a.Fleet.Assign)),
	}
}

func (a *API) tokenCreate(_ context.Context, c *caller, request *proto.TokenCreateRequest) (*proto.TokenCreateResponse, error) {
	return a.Fleet.CreateToken(c.Name, request)
}

func (a *API) tokenConfirm(_ context.Context, _ *caller, token *proto.Name) (*proto.Empty, error) {
	return empty(a.Fleet.ConfirmToken(token.Name))
}

func (a *API) tokenDelete(_ context.Context, _ *caller, token *proto.Name) (*proto.Empty, error) {
	return empty(a.Fleet.DeleteToken(token.Name))
}

func (a *API) keysReject(_ context.Context, _ *caller, id *proto.Name) (*proto.Key, error) {
	return a.cutOff(a.Fleet.Reject(id.Name))
}

func (a *API) keysDelete(_ context.Context, _ *caller, id *proto.Name) (*proto.Key, error) {
	return a.cutOff(a.Fleet.Delete(id.Name))
}

func (a *API) cutOff(key *proto.Key, err error) (*proto.Key, error) {
	if err == nil {
		a.Bus.CutOff(wire.Peer{Kind: wire.Node, Name: key.Id})
	}
	return key, err
}

func (a *API) nodesList(ctx context.Context, c *caller, request *proto.NodesRequest) (*proto.NodeList, error) {
	nodes, err := a.Fleet.Census().Nodes, error(nil)
	if request.Target != "" || !c.Admin {
		nodes, err = a.resolve(ctx, c, request.Target, a.lazyPin(ctx))
	}
	if err != nil {
		return nil, err
	}
	list := &proto.NodeList{}
	if expr, err := target.Parse(request.Target, a.Fleet.Groups()); err == nil {
		list.Unknown = a.unknownIDs(expr)
	}
	for _, node := range nodes {
		grains := node.Grains
		if !request.AllGrains {
			grains = value.NewDict()
			for _, name := range []string{"release", "os", "osrelease", "reboot_required"} {
				grains.Set(name, node.Grains.At(name))
			}
		}
		encoded, err := wire.Encode(grains)
		if err != nil {
			return nil, err
		}
		list.Nodes = append(list.Nodes, &proto.NodeInfo{Key: node.Key, Connected: node.Connected(), Grains: encoded, Version: node.Version()})
	}
	return list, nil
}

func (a *API) unknownIDs(expr *target.Expr) []string {
	if len(expr.Listed()) == 0 {
		return nil
	}
	return a.Fleet.Census().Unknown(expr)
}

// resolve returns the nodes of a target, and refuses one that has none.
func (a *API) resolve(ctx context.Context, c *caller, expression string, pin pinner) ([]*fleet.Node, error) {
	if !c.Admin || c.review != nil {
		return c.nodes, nil
	}
	census := a.Fleet.Census()
	nodes, err := census.Select(expression, func(node *fleet.Node) (*value.Dict, error) {
		snapshot, err := pin(node)
		if err != nil {
			return nil, err
		}
		return a.Content.PillarOf(ctx, snapshot)(node)
	})
	switch {
	case err != nil || len(nodes) > 0:
		return nodes, err
	case len(census.Nodes) == 0:
		return nil, fmt.Errorf("no node matches %q, as none has joined; make a token with `orchctl token create`, or see `orchctl keys list`", expression)
	}
	return nil, errNoMatch(expression)
}

func errNoMatch(expression string) error {
	return fmt.Errorf("no node matches %q; `orchctl nodes` lists them with their roles", expression)
}

func idsOf(nodes []*fleet.Node) []string {
	ids := make([]string, len(nodes))
	for i, node := range nodes {
		ids[i] = node.ID()
	}
	return ids
}

// selectWithoutPillar refuses a target on pillar, since who matches it would spell the pillar out.
func selectWithoutPillar(c *caller, census fleet.Census, expression string) ([]*fleet.Node, error) {
	expr, err := census.Parse(expression)
	if err != nil {
		return nil, err
	} else if expr.UsesPillar() {
		return nil, access.Denial(c.Name + " is not allowed to match on pillar, which is for administrators; use roles, IDs or grains")
	}
	return census.MatchUntrusted(expr)
}

func (a *API) coveredKeys(_ context.Context, c *caller, _ *proto.Empty, _ func() (*proto.KeyList, error)) (*proto.KeyList, error) {
	list := &proto.KeyList{}
	for _, node := range c.Covered(a.Fleet.Census().Nodes) {
		list.Keys = append(list.Keys, node.Key)
	}
	return list, nil
}

func (a *API) coveredNodes(_ context.Context, c *caller, request *proto.NodesRequest, answer func() (*proto.NodeList, error)) (_ *proto.NodeList, err error) {
	census := a.Fleet.Census()
	census.Nodes = c.Covered(census.Nodes)
	if c.nodes, err = selectWithoutPillar(c, census, cmp.Or(request.Target, "*")); err != nil {
		return nil, err
	} else if len(c.nodes) > 0 {
		return answer()
	} else if request.Target != "" {
		return nil, errNoMatch(request.Target)
	}
	return &proto.NodeList{}, nil
}
