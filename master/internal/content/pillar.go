package content

import (
	"context"
	"errors"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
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

	origin   origin
	fleeting bool // it read the clock, the mine or the like
}

// origin is what a pillar was rendered from.
type origin struct {
	sources string
	// modules is the digest of the Python that its templates may call.
	modules string
	// The top file and the templates see the environment.
	states, pillar string
	chosen         bool
	grains         *value.Dict
	overlay        string
}

func originOf(snapshot *Snapshot, grains, overlay *value.Dict) origin {
	from := origin{sources: snapshot.pillarHash, modules: snapshot.modules(), grains: grains}
	from.states, from.pillar, from.chosen = snapshot.Environment.GetStates(), snapshot.Environment.GetPillar(), snapshot.Environment.GetChosen()
	if overlay.Len() > 0 {
		from.overlay = value.Repr(overlay)
	}
	return from
}

// Forget drops what is held for a node that is gone.
func (l *Library) Forget(_ *store.Tx, id string) { l.pillars.forget(id) }

// withPillar calls use with a node's pillar. overlay, which may be nil, is laid over its grains.
// If it has the hash that the caller holds, it may have nothing else.
func (l *Library) withPillar(ctx context.Context, snapshot *Snapshot, node *fleet.Node, overlay *value.Dict, held string, use func(*Pillar)) {
	from := originOf(snapshot, node.Grains, overlay)
	if p := l.pillars.find(node.ID(), from); p != nil && (p.Data != nil || p.Hash == held) {
		use(p)
		return
	}
	grains := node.Grains.Clone()
	grains.Update(overlay)
	l.renderWithin(ctx, snapshot, node.ID(), grains, func(p *Pillar) {
		p.origin = from
		l.pillars.keep(node.ID(), p)
		use(p)
	})
}

// PillarOf gives each node's pillar, for matching targets.
func (l *Library) PillarOf(ctx context.Context, snapshot *Snapshot) fleet.PillarOf {
	return func(node *fleet.Node) (data *value.Dict, err error) {
		l.withPillar(ctx, snapshot, node, nil, "", func(p *Pillar) { data, err = p.Data, p.Err })
		return data, err
	}
}

// Render returns the pillar of a node with this ID and these grains, which need not exist.
func (l *Library) Render(ctx context.Context, snapshot *Snapshot, id string, grains *value.Dict) (rendered *Pillar) {
	if p := l.pillars.find(id, originOf(snapshot, grains, nil)); p != nil && p.Data != nil {
		return p
	}
	l.renderWithin(ctx, snapshot, id, grains, func(p *Pillar) { rendered = p })
	return rendered
}

func (l *Library) render(ctx context.Context, snapshot *Snapshot, sources tree.FS, id string, grains *value.Dict, outside func(wait func())) *Pillar {
	p := &Pillar{}
	values := &decryption{
		library: l, secrets: &secret.Set{}, values: map[string]encrypted.Value{}, made: map[string]string{},
		refusal: l.mayHaveSecrets(snapshot.Environment.GetPillar()), outside: outside, fleeting: func() { p.fleeting = true },
	}
	sources = encrypted.ReplaceSOPS(sources, func(file encrypted.SOPSFile) ([]byte, error) { return values.openSOPS(ctx, file) })
	env := l.Env(encrypted.Replace(sources, values.standIn), id, grains, nil)
	env.Secrets, env.Sealed, env.Fleeting = values.secrets, values, values.fleeting
	env.Environment, env.Vault = snapshot.pillarEnvironment(), values
	values.reported = env.Reported
	defer values.openPython(ctx, snapshot, env)()
	l.showFleet(ctx, env, outside)
	p.Data, p.Err = values.finish(sls.Pillar(ctx, env, sls.PillarOptions{Restrict: true, HarmlessGrains: l.fleet.Harmless()}))
	if p.Err == nil {
		env.Pillar = p.Data
		p.Err = values.addExternal(ctx, snapshot, env)
	}
	// The marks go to the node, and a template may have read the secrets of others on its way.
	p.Secrets, p.Reported = env.Secrets.Within(p.Data), env.Reported.Within(p.Data)
	if p.Err == nil {
		p.Err = p.encode()
	}
	if p.Err != nil {
		return failedPillar(env.Secrets.Mask(p.Err.Error()))
	}
	p.Hash = tree.Sum(p.Encoded)
	return p
}

func (p *Pillar) encode() error {
	// A proto.Value in between would take several times the memory.
	data, err := wire.Marshal(p.Data)
	if err != nil {
		return err
	}
	marks := &proto.Pillar{Secrets: p.Secrets}
	// A node need not be kept from its own grains, and only a fleeting pillar can have read the mine.
	if p.fleeting {
		marks.Reported = p.Reported
	}
	field := protowire.AppendTag(nil, marks.ProtoReflect().Descriptor().Fields().ByName("data").Number(), protowire.BytesType)
	p.Encoded, err = protobuf.MarshalOptions{}.MarshalAppend(protowire.AppendBytes(field, data), marks)
	return err
}

func failedPillar(message string) *Pillar {
	message = strings.ToValidUTF8(message, "?")
	encoded, _ := protobuf.Marshal(&proto.Pillar{Error: message}) // valid text cannot fail to encode
	return &Pillar{Data: value.NewDict(), Err: errors.New(message), Encoded: encoded, Hash: tree.Sum(encoded)}
}
