package api

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	protobuf "google.golang.org/protobuf/proto"

	"orch/internal/rpc/wire"
	"orch/internal/salt/target"
	"orch/master/internal/bus"
	"orch/master/internal/bus/spool"
	"orch/master/internal/content"
	"orch/master/internal/pki"
	"orch/master/internal/relay"
	"orch/proto"
)

// An older grant is renewed before its pillar goes out. This master may have been paused or cut off since, and the key revoked.
const grantLife = 250 * time.Millisecond

// Local is a relay.Local: a master of a cluster serves its own nodes' files, and renders their pillar.
// Whatever it cannot do, for any reason, the active master does. So only that one ever tells a node of a failure.
type Local struct {
	Content  *content.Follower
	Keyring  *content.Keyring
	Rotation *pki.Rotation
	// Rendering is as in Parts.
	Rendering string
	Log       zerolog.Logger

	// differs is set while the active master would render in another way.
	differs atomic.Bool
}

// Configure implements relay.Local.
func (l *Local) Configure(encoded []byte) error {
	var settings proto.CarrierSettings
	if err := protobuf.Unmarshal(encoded, &settings); err != nil {
		return err
	}
	if differs := settings.Rendering != l.Rendering; !l.differs.Swap(differs) && differs {
		l.Log.Warn().Msg("this master's version or its settings for pillar differ from the active one's, which renders pillar for it")
	}
	if err := l.Keyring.Follow(settings.Records); err != nil {
		return err
	}
	return l.Rotation.Follow(settings.Records)
}

// Left implements relay.Local.
func (l *Local) Left(peer wire.Peer) {
	if peer.Kind == wire.Node {
		l.Content.Forget(peer.Name)
	}
}

// Handle implements relay.Local.
func (l *Local) Handle(ctx context.Context, call bus.Call, active relay.Active) ([]byte, error) {
	if call.Link.Peer.Kind == wire.Node {
		switch call.Method {
		case wire.File:
			return l.file(ctx, call, active)
		case wire.Context, wire.OwnCall, wire.Upkeep:
			return l.pillar(ctx, call, active)
		}
	}
	return active.Pass(ctx, call)
}

func (l *Local) file(ctx context.Context, call bus.Call, active relay.Active) ([]byte, error) {
	request, err := decode[proto.FileRequest](call.Body)
	if err != nil {
		return nil, err
	}
	if response, err := l.Content.File(ctx, request); err == nil {
		return encodeAnswer(ctx, response)
	}
	answer, err := active.Pass(ctx, call)
	if err == nil {
		l.Content.Expect(request.Snapshot)
	}
	return answer, err
}

func (l *Local) pillar(ctx context.Context, call bus.Call, active relay.Active) ([]byte, error) {
	asked := time.Now()
	answer, err := active.Pass(ctx, call)
	if err != nil {
		return nil, err
	}
	spool.Release(ctx)
	given, err := decode[proto.Grant](answer)
	if err != nil || given.Snapshot == "" {
		return nil, err
	}
	if answer, err = l.render(ctx, call, active, given); err == nil && time.Since(asked) > grantLife {
		_, err = active.Ask(ctx, wire.Alive, &proto.Empty{})
	}
	if err != nil {
		return nil, err
	}
	return answer, nil
}

func (l *Local) render(ctx context.Context, call bus.Call, active relay.Active, given *proto.Grant) ([]byte, error) {
	if !l.differs.Load() {
		response, err := l.Content.Context(ctx, call.Link.Peer.Name, given, func(expr *target.Expr) error {
			_, err := active.Ask(ctx, wire.Exclusions, &proto.Name{Name: expr.String()})
			return err
		})
		if err == nil {
			return encodeAnswer(ctx, withOffer(given.Offer, response))
		}
		l.Log.Debug().Err(err).Stringer("peer", call.Link.Peer).Msg("the active master renders this pillar")
		spool.Release(ctx)
	}
	given.Grains = nil // It has them.
	return active.Ask(ctx, wire.Context, given)
}
