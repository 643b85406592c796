package content

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"sync"

	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/sls"
	"orch/internal/salt/tree"
	"orch/internal/salt/tree/encrypted"
	"orch/internal/salt/value"
	"orch/master/internal/fleet"
	"orch/master/internal/store"
	"orch/proto"
)

// Pillar is one node's pillar. Nobody changes it.
type Pillar struct {
	Data    *value.Dict
	Secrets []string
	// Reported holds the texts in Data of which a node chose some.
	Reported []string
	Err      error
	// Encoded is all of that as a proto.Pillar, and Hash is its hash.
	Encoded []byte
	Hash    string

	// What it was rendered from.
	sources  string
	grains   *value.Dict
	overlay  string
	fleeting bool // it read the clock, the mine or the like
}

// pillarCache holds each node's latest pillar.
type pillarCache struct {
	byNode sync.Map
	// Rendering is all CPU, and a whole fleet asks at once.
	slots chan struct{}
}

func (c *pillarCache) init() { c.slots = make(chan struct{}, runtime.GOMAXPROCS(0)) }

// Forget drops what is held for a node that is gone.
func (l *Library) Forget(_ *store.Tx, id string) { l.pillars.byNode.Delete(id) }

// Pillar returns a node's pillar. overlay, which may be nil, is laid over its grains.
func (l *Library) Pillar(ctx context.Context, snapshot *Snapshot, node *fleet.Node, overlay *value.Dict) *Pillar {
	var overlaid string
	if overlay.Len() > 0 {
		overlaid = value.Repr(overlay)
	}
	if cached, ok := l.pillars.byNode.Load(node.ID()); ok {
		p := cached.(*Pillar)
		if p.sources == snapshot.pillarHash && p.grains == node.Grains && p.overlay == overlaid && !p.fleeting {
			return p
		}
	}
	grains := node.Grains.Clone()
	grains.Update(overlay)
	p := l.Render(ctx, snapshot, node.ID(), grains)
	p.sources, p.grains, p.overlay = snapshot.pillarHash, node.Grains, overlaid
	if p.Err == nil {
		l.pillars.byNode.Store(node.ID(), p)
	}
	return p
}

// PillarOf is Pillar for matching targets.
func (l *Library) PillarOf(ctx context.Context, snapshot *Snapshot) fleet.PillarOf {
	return func(node *fleet.Node) (*value.Dict, error) {
		p := l.Pillar(ctx, snapshot, node, nil)
		return p.Data, p.Err
	}
}

// Render returns the pillar of a node with this ID and these grains, which need not exist.
func (l *Library) Render(ctx context.Context, snapshot *Snapshot, id string, grains *value.Dict) *Pillar {
	l.pillars.slots <- struct{}{}
	defer func() { <-l.pillars.slots }()

	p := &Pillar{}
	values := &decryption{library: l, secrets: &secret.Set{}, values: map[string]encrypted.Value{}, made: map[string]string{}}
	env := l.Env(encrypted.Replace(snapshot.Pillar, values.standIn), id, grains, nil)
	env.Secrets, env.Sealed, env.Fleeting = values.secrets, values, func() { p.fleeting = true }
	env.SelfNamed = l.fleet.SelfNamed(id)
	p.Data, p.Err = values.finish(sls.Pillar(ctx, env, sls.PillarOptions{Restrict: true, HarmlessGrains: l.fleet.Harmless()}))
	// The marks go to the node, and a template may have read the secrets of others on its way.
	p.Secrets, p.Reported = env.Secrets.Within(p.Data), env.Reported.Within(p.Data)
	if p.Err == nil {
		p.Err = p.encode()
	}
	if p.Err != nil {
		p.fail(env.Secrets)
	}
	p.Hash = tree.Sum(p.Encoded)
	return p
}

func (p *Pillar) encode() error {
	data, err := wire.Encode(p.Data)
	if err == nil {
		sent := &proto.Pillar{Data: data, Secrets: p.Secrets}
		// A node need not be kept from its own grains, and only a fleeting pillar can have read the mine.
		if p.fleeting {
			sent.Reported = p.Reported
		}
		p.Encoded, err = protobuf.Marshal(sent)
	}
	return err
}

func (p *Pillar) fail(secrets *secret.Set) {
	message := strings.ToValidUTF8(secrets.Mask(p.Err.Error()), "?")
	p.Data, p.Secrets, p.Err = value.NewDict(), nil, errors.New(message)
	// Valid text cannot fail to encode.
	p.Encoded, _ = protobuf.Marshal(&proto.Pillar{Error: message})
}
