package master

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"orch/master/internal/backup"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/master/internal/store"
	"orch/master/internal/web"
)

const (
	leadPoll   = 100 * time.Millisecond
	retryPause = time.Second
	// After so many tries in a row to become active, another master gets its turn.
	triesToServe = 3
)

var errDeposed = errors.New("it no longer leads the log")

// member is a master in a cluster. It is the active one for as long as JetStream
// has it lead the log. That only chooses: what keeps two from acting is the log's fence.
type member struct {
	config  Config
	replica *bus.Replica
	peers   *peers
	web     *web.Server
	active  atomic.Bool
}

func runMember(ctx context.Context, config Config) error {
	secret, err := os.ReadFile(config.path(sealKey))
	if err != nil {
		return fmt.Errorf("%w; every master of a cluster starts from a backup: take one with `orch-master backup`, and run `orch-master restore` here", err)
	}
	if err := store.CheckLayout(config.DataDir, config.mode()); err != nil {
		return err
	}
	// A standby does not listen, and should not find out only at a takeover that it cannot.
	trial, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop what is using that address, or choose another with --listen", err)
	}
	_ = trial.Close()
	routes, err := pki.RouteTLS(secret)
	if err != nil {
		return err
	}
	m := &member{config: config}
	if m.replica, err = bus.StartReplica(bus.ReplicaConfig{
		Name: config.Name, Listen: config.PeerListen, Peers: config.Peers, StoreDir: config.path("log"), TLS: routes, Log: config.Log,
	}); err != nil {
		return err
	}
	defer m.replica.Close()
	if m.peers, err = meetPeers(config, m.replica, &m.active); err != nil {
		return err
	}
	if m.web, err = config.listenHTTP(m.replica.Peers); err != nil {
		return err
	}
	defer m.web.Close()
	backups := listenForBackups(config, m.replica.Conn)
	config.Log.Info().Str("name", config.Name).Msg("master is standing by")
	config.ready()
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return awaitFailure(ctx, m.replica.Failed()) })
	running.Go(func() error { return m.takeTurns(ctx) })
	running.Go(func() error { return m.peers.watch(ctx) })
	running.Go(func() error { return backups(ctx) })
	return running.Wait()
}

// takeTurns is active whenever this master leads, until ctx ends.
func (m *member) takeTurns(ctx context.Context) error {
	m.found(ctx)
	for tries := 0; pause(ctx, leadPoll); {
		if !m.replica.Leads(store.LogStream) {
			tries = 0
			continue
		}
		err := m.term(ctx)
		if m.active.Swap(false) {
			tries = 0
		}
		if ctx.Err() != nil {
			break
		} else if errors.Is(err, store.ErrNewer) {
			return err
		}
		m.config.Log.Warn().Err(err).Msg("master is standing by again")
		if tries++; tries%triesToServe == 0 {
			// It fails only if the lead has gone already.
			_ = m.replica.StepDown(store.LogStream)
		}
		pause(ctx, retryPause)
	}
	return nil
}

// found makes the log of a new cluster from the backup, or finds that it has been made.
func (m *member) found(ctx context.Context) {
	for said := time.Now(); ctx.Err() == nil; pause(ctx, retryPause) {
		err := store.Import(ctx, m.replica.Conn, m.config.path(backup.Log), len(m.config.Peers))
		if err == nil {
			return
		} else if time.Since(said) > store.ClusterTimeout {
			said = time.Now()
			m.config.Log.Warn().Err(err).Msg("waiting for the other masters; a new cluster needs all of them, each restored from the same backup")
		}
	}
}

// term builds a master afresh from the log, and serves until it loses the lead or cannot write.
func (m *member) term(ctx context.Context) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() {
		for pause(ctx, leadPoll) {
			if !m.replica.Leads(store.LogStream) {
				end(errDeposed)
			}
		}
	}()
	config := m.config
	config.Ready = func() { m.active.Store(true) }
	err := (&daemon{config: config, member: m, web: m.web}).run(ctx)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// pause reports whether ctx outlasted it.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
	return ctx.Err() == nil
}

func awaitFailure(ctx context.Context, failed <-chan error) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
