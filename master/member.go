package master

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"orch/internal/daemon/idle"
	"orch/master/internal/backup"
	"orch/master/internal/bus"
	"orch/master/internal/pki"
	"orch/master/internal/relay"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
	"orch/master/internal/web"
)

const (
	leadPoll   = 100 * time.Millisecond
	retryPause = time.Second
	// After so many tries in a row to become active, another master gets its turn.
	triesToServe = 3
)

var errDeposed = errors.New("it no longer leads the log")

// member is a master in a cluster. It carries nodes, and is the active one for as long as JetStream
// has it lead the log. That only chooses: what keeps two from acting is the log's fence.
type member struct {
	config Config
	files  *logfiles.Files
	routes *tls.Config
	web    *web.Server
	gate   *relay.Gate
	// peers is replaced, with its replica, whenever the master leaves the cluster or joins it.
	peers  atomic.Pointer[peers]
	active atomic.Bool
	// store is that of its latest term.
	store atomic.Pointer[store.Store]
	// damage is set until its log has been rebuilt.
	damage atomic.Pointer[damage]
}

func runMember(ctx context.Context, config Config) error {
	if _, err := os.Stat(config.path(sealKey)); err != nil && !config.wasUsed() {
		return fmt.Errorf("%w; every master of a cluster starts from a backup: take one with `orch-master backup`, and run `orch-master restore` here", err)
	}
	files, err := config.openFolder()
	if err != nil {
		return err
	}
	defer files.Close()
	// A damaged master does not listen, and should not find out only after its repair that it cannot.
	trial, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop what is using that address, or choose another with --listen", err)
	}
	_ = trial.Close()
	secret, err := os.ReadFile(config.path(sealKey))
	if err != nil {
		return err
	}
	m := &member{config: config, files: files, gate: relay.NewGate()}
	m.config.Ready = sync.OnceFunc(config.ready)
	if m.routes, err = pki.RouteTLS(secret); err != nil {
		return err
	}
	if m.web, err = config.listenHTTP(m); err != nil {
		return err
	}
	defer m.web.Close()
	return m.run(ctx)
}

// run takes part in the cluster, except while its log is damaged.
func (m *member) run(ctx context.Context) error {
	for err := m.files.Check(); ; {
		if found, is := errors.AsType[*logfiles.Damage](err); is {
			err = m.awaitRepair(ctx, found)
		}
		if err != nil || ctx.Err() != nil {
			return err
		}
		if err = m.takePart(ctx); !logfiles.IsDamage(err) {
			return err
		}
	}
}

// meet connects to the other masters. With no folder for JetStream, Raft takes this one to be down.
func (m *member) meet(storeDir string) (*peers, error) {
	replica, err := bus.StartReplica(bus.ReplicaConfig{
		Name: m.config.Name, Listen: m.config.PeerListen, Peers: m.config.Peers, StoreDir: storeDir, TLS: m.routes, Log: m.config.Log,
	})
	if err != nil {
		return nil, err
	}
	p, err := meetPeers(m, replica)
	if err != nil {
		replica.Close()
		return nil, err
	}
	m.peers.Store(p)
	m.config.Log.Info().Str("name", m.config.Name).Msg("master is standing by")
	m.config.ready()
	return p, nil
}

func (m *member) replica() *bus.Replica { return m.peers.Load().replica }

func (m *member) takePart(ctx context.Context) error {
	if err := m.files.Begin(); err != nil {
		return err
	}
	p, err := m.meet(m.files.Path())
	if err != nil {
		return err
	}
	defer p.replica.Close()
	backups := listenForBackups(m.config, p.replica.Conn, m.files)
	running, ctx := errgroup.WithContext(ctx)
	running.Go(func() error { return awaitFailure(ctx, p.replica.Failed()) })
	running.Go(func() error { return m.takeTurns(ctx) })
	running.Go(func() error { return m.carry(ctx, p) })
	running.Go(func() error { return p.watch(ctx) })
	running.Go(func() error { return backups(ctx) })
	running.Go(func() error { return m.files.Watch(ctx) })
	running.Go(func() error { return m.followRaft(ctx) })
	running.Go(func() error { return m.vouch(ctx) })
	return running.Wait()
}

// takeTurns is active whenever this master leads, until ctx ends.
func (m *member) takeTurns(ctx context.Context) error {
	m.found(ctx)
	for tries := 0; idle.Pause(ctx, leadPoll); {
		if !m.replica().Leads(store.LogStream) {
			tries = 0
			continue
		}
		// A key that has been lost since the start must not be made anew.
		if err := m.config.checkKeys(); err != nil {
			return err
		}
		err := m.term(ctx)
		if m.active.Swap(false) {
			tries = 0
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, store.ErrNewer):
			return err
		case errors.Is(err, store.ErrDamaged):
			m.noteDamage(err)
			err = fmt.Errorf("%w. If no other master becomes active: %s", err, m.config.wayBack())
		}
		m.config.Log.Warn().Err(err).Msg("master is standing by again")
		if tries++; tries%triesToServe == 0 {
			// It fails only if the lead has gone already.
			_ = m.replica().StepDown(store.LogStream)
		}
		idle.Pause(ctx, retryPause)
	}
	return nil
}

// found makes the log of a new cluster from the backup, or finds that it has been made.
func (m *member) found(ctx context.Context) {
	for said := time.Now(); ctx.Err() == nil; idle.Pause(ctx, retryPause) {
		err := store.Import(ctx, m.replica().Conn, m.config.path(backup.Log), len(m.config.Peers))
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
	replica := m.replica()
	go func() {
		for idle.Pause(ctx, leadPoll) {
			if !replica.Leads(store.LogStream) {
				end(errDeposed)
			}
		}
	}()
	d := &daemon{config: m.config, member: m, web: m.web, files: m.files}
	d.config.Ready = func() {
		m.store.Store(d.Store)
		m.active.Store(true)
	}
	err := d.run(ctx)
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

// Peers implements web.Cluster.
func (m *member) Peers() int {
	if p := m.peers.Load(); p != nil {
		return p.replica.Peers()
	}
	return 0
}

func awaitFailure(ctx context.Context, failed <-chan error) error {
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}
