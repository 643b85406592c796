// Package master is the daemon that picks nodes, runs plans across them and keeps the results.
package master

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"orch/internal/daemon/datadir"
	"orch/internal/daemon/idle"
	"orch/internal/rpc/wire"
	"orch/master/internal/api"
	"orch/master/internal/audit"
	"orch/master/internal/backup"
	"orch/master/internal/bus"
	"orch/master/internal/content"
	"orch/master/internal/drift"
	"orch/master/internal/events"
	"orch/master/internal/fleet"
	"orch/master/internal/jobs"
	"orch/master/internal/kubernetes"
	"orch/master/internal/notify"
	"orch/master/internal/pki"
	"orch/master/internal/relay"
	"orch/master/internal/reviews"
	"orch/master/internal/runs"
	"orch/master/internal/signing"
	"orch/master/internal/step"
	"orch/master/internal/store"
	"orch/master/internal/store/logfiles"
	"orch/master/internal/triggers"
	"orch/master/internal/web"
	"orch/proto"
)

const pruneInterval = time.Hour

// daemon is a master's parts, put together.
type daemon struct {
	api.Parts
	config  Config
	ca      *pki.CA
	clock   store.Clock
	revoked *backup.Revoked
	web     *web.Server // nil while HTTP is off
	files   *logfiles.Files
	// A single master has these: its bus, and the connection to the bus's own JetStream.
	bus       *bus.Bus
	jetStream *nats.Conn
	// One in a cluster has these instead.
	member *member
	hub    *relay.Hub
}

// Run is a master until ctx ends, or until its log cannot be written.
func Run(ctx context.Context, config Config) error {
	if err := config.check(); err != nil {
		return err
	}
	unlock, err := datadir.Lock(config.DataDir, "master")
	if err != nil {
		return err
	}
	defer unlock()
	if err := backup.CheckWhole(config.DataDir); err != nil {
		return err
	}
	stopFetching := config.folders.Follow(ctx)
	defer stopFetching()
	if len(config.Peers) > 0 {
		return runMember(ctx, config)
	}
	files, err := config.openFolder()
	if err != nil {
		return err
	}
	defer files.Close()
	if err := config.checkSingleLog(files); err != nil {
		return err
	}
	server, err := config.listenHTTP(nil)
	if err != nil {
		return err
	}
	defer server.Close()
	return (&daemon{config: config, web: server, files: files}).run(ctx)
}

// run is a single master for all its life, or a member of a cluster while it is the active one.
func (d *daemon) run(ctx context.Context) (err error) {
	d.Parts, d.clock.Takeover = api.Parts{Log: d.config.Log, Patience: d.config.ReachTimeout, Masters: d.masters}, d.member != nil
	if d.ca, err = pki.Open(d.path(busCA)); err != nil {
		return err
	}
	if d.member != nil {
		return d.lead(ctx)
	}
	// A single master's log is in its bus.
	d.bus, err = bus.Start(bus.Config{Listen: d.config.Listen, StoreDir: d.files.Path(), SpoolDir: d.config.DataDir, TLS: d.ca.ServerTLS(), Log: d.Log})
	if err != nil {
		return err
	}
	defer d.bus.Close()
	if err := d.load(ctx); err != nil {
		return err
	}
	// Not before, or a waiting fleet's handshakes would slow the replay.
	if err := d.bus.Listen(); err != nil {
		return err
	}
	d.Bus = d.bus
	return d.serve(ctx, d.bus.Address().String())
}

// lead serves the peers of every master in the cluster.
func (d *daemon) lead(ctx context.Context) error {
	if err := d.load(ctx); err != nil {
		return err
	}
	d.hub = relay.NewHub(d.member.replica().Trunks, d.Store.Term(), d.Log)
	d.Bus, d.Carried, d.Rendering = d.hub, d.hub.Carried, d.config.rendering()
	return d.serve(ctx, d.config.Listen)
}

func (d *daemon) path(name string) string { return d.config.path(name) }

// openLog opens the store, and in a cluster returns where the masters share snapshots.
func (d *daemon) openLog(ctx context.Context) (_ content.Shared, err error) {
	if d.member != nil {
		peers := d.member.peers.Load()
		if d.Store, err = store.Claim(ctx, peers.replica.Conn, peers.acknowledged()); err != nil {
			return nil, err
		}
		d.Store.SetWitness(d.member)
		return store.OpenBlobs(ctx, peers.replica.Conn, len(d.config.Peers))
	}
	if d.jetStream, err = d.bus.StoreConn(); err != nil {
		return nil, err
	} else if err := store.Import(ctx, d.jetStream, d.path(backup.Log), 1); err != nil {
		return nil, err
	}
	if d.Store, err = store.Open(ctx, d.jetStream); err != nil {
		return nil, err
	}
	d.Store.SetWitness(d.files)
	return nil, nil
}

// load makes the parts, and replays the log into them.
func (d *daemon) load(lifetime context.Context) error {
	ctx := lifetime
	if d.member == nil {
		ctx = context.WithoutCancel(lifetime)
	}
	sealer, err := store.OpenSealer(d.path(sealKey))
	if err != nil {
		return err
	}
	trees := d.config.trees()
	if trees.Shared, err = d.openLog(ctx); err != nil {
		return err
	}
	d.Store.Dir = d.config.DataDir
	d.Events = events.NewFeed(d.Store)
	d.Keyring, d.Rotation, d.OnNewBundle = content.NewKeyring(d.Store, sealer), pki.NewRotation(d.ca, d.Store, sealer), d.writeAdminContext
	trees.Keyring = d.Keyring
	if d.revoked, err = backup.OpenRevoked(d.config.DataDir); err != nil {
		return err
	}
	d.Fleet = fleet.New(fleet.Config{
		Roles: d.config.Roles, Groups: d.config.NodeGroups, Harmless: d.config.HarmlessGrains, Fingerprint: d.ca.Fingerprint,
		HostNode: d.config.HostNode, HostMachineID: machineID(), Log: d.Log, Revoked: d.noteRevoked,
		PillarWords: func(ctx context.Context, key *proto.Key) ([]string, bool) { return d.Content.PillarWords(ctx, key) },
	}, d.Store, &d.clock, d.Events)
	if d.Content, err = content.Open(lifetime, trees, d.Fleet); err != nil {
		return err
	}
	d.Signer, err = signing.Open(signing.Config{
		CAFile: d.path(signingCA), BusCA: d.ca.Bundle(), PolicyFile: d.config.SigningPolicies,
		Groups: d.config.NodeGroups, Harmless: d.config.HarmlessGrains, Log: d.Log,
	})
	if err != nil {
		return err
	}
	d.Fleet.Observe(fleet.Observer{Removed: d.Content.Forget})
	d.Jobs = jobs.New(d.Store, sealer, &d.clock, d.Fleet, d.Events)
	d.Runs = runs.New(lifetime, runs.Config{
		Store: d.Store, Sealer: sealer, Clock: &d.clock, Fleet: d.Fleet, Feed: d.Events, Jobs: d.Jobs, Content: d.Content, Patience: d.Patience, Log: d.Log,
		CutOff:     func(node string) { d.Bus.CutOff(wire.Peer{Kind: wire.Node, Name: node}) },
		OtherHosts: d.otherHosts,
		Extensions: []step.Extension{kubernetes.Extension()},
	})
	d.Reviews = reviews.New(d.Fleet, d.Jobs, d.Events)
	d.Audit = audit.New(d.Store, d.Log)
	d.Audit.TellArguments = d.config.LogArguments
	d.Drift = drift.New(d.Store, d.Jobs)
	d.Triggers = triggers.New(triggers.Config{Store: d.Store, Feed: d.Events, Jobs: d.Jobs, Content: d.Content, Trees: trees.Trees, Log: d.Log})
	d.Notifier = notify.New(notify.Config{
		Webhooks: d.config.webhooks, LostAfter: d.config.LostAfter,
		Store: d.Store, Clock: &d.clock, Feed: d.Events, Fleet: d.Fleet, Jobs: d.Jobs, Drift: d.Drift, Runs: d.Runs, Log: d.Log,
	})
	d.Triggers.Ignores = d.Reviews.IsUnapproved
	if err := d.Store.Load(ctx, d.Fleet, d.Jobs, d.Runs, d.Reviews, d.Audit, d.Keyring, d.Rotation, d.Events, d.Drift, d.Notifier, d.Triggers); err != nil {
		return err
	}
	d.Store.View(d.Events.Start)
	if err := cmp.Or(d.Rotation.Start(), d.Keyring.Start()); err != nil {
		return err
	}
	return d.Content.TakeOver(ctx, d.snapshotsInUse())
}

func (d *daemon) serve(ctx context.Context, address string) error {
	running, ctx := errgroup.WithContext(ctx)
	if d.member == nil {
		running.Go(func() error { return awaitFailure(ctx, d.bus.Failed()) })
		backups := listenForBackups(d.config, d.jetStream, d.files)
		running.Go(func() error { return backups(ctx) })
		running.Go(func() error { return d.watchSingleLog(ctx) })
	} else {
		running.Go(func() error { return d.keepAdminContext(ctx) })
	}
	running.Go(func() error { return d.Store.Run(ctx) })
	running.Go(func() error {
		d.Triggers.Report(ctx)
		d.Store.Submit(d.Jobs.Recover)
		d.Store.Submit(d.Runs.Recover)
		d.Store.Submit(func(tx *store.Tx) { d.Fleet.RevokeAgain(tx, d.revoked.Has) })
		service := d.openAPI(ctx)
		if d.member != nil {
			running.Go(func() error { return d.hub.Serve(ctx, service) })
		} else if err := d.bus.Serve(service); err != nil {
			return err
		}
		running.Go(func() error {
			d.Triggers.Run(ctx, service.Act)
			return nil
		})
		if err := d.writeAdminContext(); err != nil {
			return err
		}
		d.Log.Info().Str("listen", address).Str("fingerprint", d.ca.Fingerprint()).Msg("master is ready")
		d.config.ready()
		d.clock.Run(ctx, d.Jobs.Tick, d.Runs.Tick, d.Notifier.Tick)
		return nil
	})
	running.Go(func() error {
		d.Notifier.Run(ctx)
		return nil
	})
	running.Go(func() error {
		d.prune(ctx)
		return nil
	})
	return running.Wait()
}

func (d *daemon) snapshotsInUse() (inUse []string) {
	d.Store.View(func(tx *store.Tx) {
		inUse = slices.Concat(d.Jobs.Snapshots(tx), d.Runs.Snapshots(tx), d.Reviews.Snapshots(tx))
	})
	return inUse
}

// prune deletes unused snapshots from time to time, and old jobs, which would keep every event since them in the log.
func (d *daemon) prune(ctx context.Context) {
	for idle.Pause(ctx, pruneInterval) {
		// A master that was paused does not know what its successor uses.
		if pass := d.Store.Fence(); pass() != nil {
			return
		}
		d.Store.Submit(d.Jobs.ForgetOld)
		if err := d.Content.Prune(ctx, d.snapshotsInUse()); err != nil {
			d.Log.Warn().Err(err).Msg("old snapshots were not deleted")
		}
	}
}
