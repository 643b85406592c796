package master

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"orch/internal/daemon/idle"
	"orch/internal/daemon/version"
	"orch/master/internal/api"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/fleet"
	"orch/master/internal/pki"
	"orch/master/internal/relay"
	"orch/master/internal/store"
	"orch/proto"
)

const (
	// A master that has no active one looks this often whether it should let its nodes go.
	strandedPoll = time.Second
	// In a takeover the others may be a moment ahead, but not for so many looks.
	looksBehind = 3
	// No takeover is this slow, even with the log of a large fleet to replay.
	longestWithoutActive = 5 * time.Minute
)

// rendering sums up what shapes a pillar beside its snapshot and its node. Two masters with the same sum render alike.
func (c Config) rendering() string {
	settings := fmt.Sprintf("%#v", []any{version.Version, c.Stores, c.SecretEnvs, c.HarmlessGrains, c.NodeGroups})
	return fmt.Sprintf("%x", sha256.Sum256([]byte(settings)))
}

// carry has this master carry peers for whichever is the active one, until ctx ends.
func (m *member) carry(ctx context.Context, p *peers) error {
	local, err := m.openLocal(ctx, p.replica.Conn)
	if err != nil {
		return err
	}
	own, err := bus.Start(bus.Config{Listen: m.config.Listen, SpoolDir: m.config.DataDir, TLS: m.gate.Guard(local.Rotation.ServerTLS()), Log: m.config.Log})
	if err != nil {
		return err
	}
	defer own.Close()
	carrier := relay.NewCarrier(m.config.Name, p.replica.Trunks, own, m.gate, local, m.config.Log)
	if err := own.Serve(carrier); err != nil {
		return err
	} else if err := own.Listen(); err != nil {
		return err
	}
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return awaitFailure(ctx, own.Failed()) })
	running.Go(func() error { return carrier.Run(ctx) })
	running.Go(func() error { return m.releaseWhenStranded(ctx, p, carrier) })
	running.Go(func() error { return m.pruneFetched(ctx, local.Content) })
	return running.Wait()
}

func (m *member) openLocal(ctx context.Context, conn *nats.Conn) (*api.Local, error) {
	config := m.config
	// A key that has been lost since the start must not be made anew.
	if err := config.checkKeys(); err != nil {
		return nil, err
	}
	ca, err := pki.Open(config.path(busCA))
	if err != nil {
		return nil, err
	}
	sealer, err := store.OpenSealer(config.path(sealKey))
	if err != nil {
		return nil, err
	}
	local := &api.Local{Keyring: content.NewKeyring(nil, sealer), Rotation: pki.NewRotation(ca, nil, sealer), Rendering: config.rendering(), Log: config.Log}
	trees := config.trees()
	trees.Keyring = local.Keyring
	local.Content, err = content.Follow(ctx, trees, fleet.Config{Groups: config.NodeGroups, Harmless: config.HarmlessGrains},
		func(ctx context.Context) (content.Shared, error) {
			return store.OpenBlobs(ctx, conn, len(config.Peers))
		})
	return local, err
}

// releaseWhenStranded keeps this master's nodes through an election, and lets them go if they would fare better elsewhere.
func (m *member) releaseWhenStranded(ctx context.Context, p *peers, carrier *relay.Carrier) error {
	served, behind := time.Now(), 0
	for idle.Pause(ctx, strandedPoll) {
		if m.gate.IsOpen() {
			served, behind = time.Now(), 0
			m.gate.Shut.Store(false)
			continue
		}
		inMinority := p.replica.Peers() < len(m.config.Peers)/2
		if inMinority || !slices.ContainsFunc(p.survey(ctx), m.servesElsewhere) {
			behind = 0
		} else if !carrier.IsAttached() {
			behind++
		}
		stranded := inMinority || behind >= looksBehind || time.Since(served) > longestWithoutActive
		if m.gate.Shut.Store(stranded); !stranded {
			continue
		}
		if count := carrier.Release(); count > 0 {
			m.config.Log.Warn().Int("nodes", count).Msg("this master has no way to an active one, and sends its nodes to the others")
		}
	}
	return nil
}

// servesElsewhere also holds for an active master of a release that had no others carry nodes.
func (m *member) servesElsewhere(status *proto.MasterStatus) bool {
	return status.Info.Name != m.config.Name && (status.Carries || status.Info.Active)
}

// pruneFetched waits for another master to be active, since that has shared every snapshot that is in use.
func (m *member) pruneFetched(ctx context.Context, fetched *content.Follower) error {
	for idle.Pause(ctx, pruneInterval) {
		if !m.gate.IsOpen() || m.replica().Leads(store.LogStream) {
			continue
		}
		if err := fetched.Prune(ctx); err != nil {
			m.config.Log.Warn().Err(err).Msg("old snapshots were not deleted")
		}
	}
	return nil
}
