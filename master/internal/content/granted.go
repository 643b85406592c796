package content

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/target"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/master/internal/stores"
	"orch/proto"
)

var (
	errNeedsFleet   = errors.New("only the active master has the mine, and knows which nodes are up")
	errNeedsMachine = errors.New("a command or Python may read what is in no snapshot, so only the active master runs them")
)

// granted is what one rendering on a follower knows of the fleet. It is a function.Mine that has nothing.
type granted struct {
	selfNamed       bool
	checkExclusions func(*target.Expr) error
	// err spoils the pillar, even if a module has caught it.
	err error
}

type grantedKey struct{}

// grantedIn returns nil unless a follower renders.
func grantedIn(ctx context.Context) *granted {
	g, _ := ctx.Value(grantedKey{}).(*granted)
	return g
}

// Context is Library.Context for a grant of the active master. It fails for a pillar that has an error.
func (f *Follower) Context(ctx context.Context, id string, grant *proto.Grant, checkExclusions func(*target.Expr) error) (*proto.ContextResponse, error) {
	f.Expect(grant.Snapshot)
	if slices.ContainsFunc(f.library.config.Stores.External, func(e stores.External) bool { return e.Kind != stores.KindVault }) {
		return nil, errNeedsMachine
	}
	snapshot, err := f.snapshot(ctx, grant.Snapshot)
	if err != nil {
		return nil, err
	}
	node, err := f.nodeOf(id, grant)
	if err != nil {
		return nil, err
	}
	overlay, err := DecodeGrains(grant.Overlay)
	if err != nil {
		return nil, err
	}
	g := &granted{selfNamed: grant.SelfNamed, checkExclusions: checkExclusions}
	response, err := f.library.Context(context.WithValue(ctx, grantedKey{}, g), snapshot, node, overlay, grant.Request)
	return response, errors.Join(err, g.err)
}

// DecodeGrains reads those of a proto.Grant. It returns nil for none.
func DecodeGrains(encoded []byte) (*value.Dict, error) {
	decoded, err := wire.Unmarshal(encoded)
	grains, _ := decoded.(*value.Dict)
	return grains, err
}

func (f *Follower) nodeOf(id string, grant *proto.Grant) (*fleet.Node, error) {
	sum := sha256.Sum256(grant.Grains)
	f.mu.Lock()
	known, last := f.nodes[id], f.lastGrains
	f.mu.Unlock()
	if known.grains == sum && known.selfNamed == grant.SelfNamed {
		return known.node, nil
	}
	grains, err := DecodeGrains(grant.Grains)
	if err != nil {
		return nil, err
	}
	node := &fleet.Node{Key: &proto.Key{Id: id}, Grains: grains.Sharing(last)}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.nodes[id], f.lastGrains = grantedNode{node, sum, grant.SelfNamed}, node.Grains
	return node, nil
}

// showFleet gives a pillar's templates what they may know of the other nodes.
func (l *Library) showFleet(ctx context.Context, env *function.Env, outside func(wait func())) {
	g := grantedIn(ctx)
	if g == nil {
		env.SelfNamed = l.fleet.SelfNamed(env.ID)
		return
	}
	env.SelfNamed, env.Mine = g.selfNamed, g
	env.CheckExclusions = func(expr *target.Expr) (err error) {
		if words, ids := expr.Excluded(); len(words)+len(ids) > 0 {
			outside(func() { err = g.checkExclusions(expr) })
		}
		if err != nil {
			env.Fleeting()
			g.err = err
		}
		return err
	}
}

func (g *granted) Send(context.Context, string, any) error { return errNoNode }
func (g *granted) Delete(context.Context, string) error    { return errNoNode }

func (g *granted) Get(context.Context, string, string) (*value.Dict, error) {
	return nil, g.lacksFleet()
}

func (g *granted) lacksFleet() error {
	g.err = errNeedsFleet
	return g.err
}

// Follow takes the keys that it lacks from the records of another master's keyring.
func (k *Keyring) Follow(records []*proto.Record) error {
	k.following.Lock()
	defer k.following.Unlock()
	count := 0
	for _, record := range records {
		if record.GetPillarKey() == nil {
			continue
		}
		// Keys are only ever added.
		if count++; count > len(k.sealed) {
			k.Apply(nil, record, store.Ref{})
		}
	}
	return k.broken
}
