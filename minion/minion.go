// Package minion is the daemon that applies states on a node.
package minion

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/wire"
	"orch/internal/salt/value"
	"orch/minion/internal/cache"
	"orch/minion/internal/grains"
	"orch/minion/internal/hooks"
	"orch/minion/internal/journal"
	"orch/minion/internal/modules"
	"orch/minion/internal/undo"
	"orch/minion/internal/uplink"
	"orch/minion/internal/work"
	"orch/proto"
)

// Run is a minion until ctx ends, and then until the job that it has begun is done.
// It never gives up on a master that does not answer. It fails if the master refuses to enrol it.
func Run(ctx context.Context, config Config) error {
	token, err := config.check()
	if err != nil {
		return err
	}
	unlock, err := datadir.Lock(config.DataDir, "minion")
	if err != nil {
		return err
	}
	defer unlock()
	if err := config.checkFormat(); err != nil {
		return err
	}
	parts, link, err := open(config, token)
	if err != nil {
		return err
	}
	var owed []*proto.Result
	if parts.Journal, owed, err = journal.Open(config.path("journal")); err != nil {
		return err
	}
	defer parts.Journal.Close()
	if damaged := parts.Journal.Damaged; damaged > 0 {
		config.Log.Warn().Int("entries", damaged).Msgf("%s was damaged or cut short; a job whose result is lost is reported as interrupted", config.path("journal"))
	}
	parts.Undo = undo.NewStore(config.path("undo"), cmp.Or(int64(config.UndoLimit)<<20, undo.DefaultLimit), modules.UndoKinds())
	defer parts.Undo.Close()
	worker, err := work.New(parts, owed)
	if err != nil {
		return err
	}
	// Jobs matter more, and a full disk is mended by one.
	if stop, err := listenForCalls(config.DataDir, worker); err != nil {
		config.Log.Error().Err(err).Msg("`orch-minion call` needs --local until the minion is restarted")
	} else {
		defer stop()
	}
	if config.Ready != nil {
		config.Ready()
	}
	return serve(ctx, link, worker)
}

// serve keeps the connection for as long as the worker may need it.
func serve(ctx context.Context, link *uplink.Uplink, worker *work.Worker) error {
	connected, disconnect := context.WithCancel(context.WithoutCancel(ctx))
	working, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() {
		defer stop()
		ended <- link.Run(connected, worker)
	}()
	keptUp := make(chan struct{})
	go func() {
		defer close(keptUp)
		worker.KeepUp(working)
	}()
	worker.Run(working)
	<-keptUp
	disconnect()
	return <-ended
}

func open(config Config, token wire.Token) (parts work.Config, master *uplink.Uplink, err error) {
	machine := config.Machine
	if machine == nil {
		machine = work.NewMachine()
	}
	parts = work.Config{
		DownloadDir: config.path("downloads"), RebootCommand: cmp.Or(config.RebootCommand, "systemctl reboot"),
		StopTimeout: cmp.Or(config.StopTimeout, 10*time.Minute), Runner: machine.Runner, Log: config.Log,
		BeaconsFile: filepath.Join(cmp.Or(config.ConfigDir, config.DataDir), "beacons.yaml"),
	}
	if parts.ID, err = config.nodeID(); err != nil {
		return parts, nil, err
	}
	if parts.Grains, err = machine.Grains.Open(parts.ID, cmp.Or(config.ConfigDir, config.DataDir), config.DataDir); err != nil {
		return parts, nil, err
	}
	parts.Grains.Master = hostOf(config.Masters[0])
	link := uplink.Config{ID: parts.ID, Masters: config.Masters, Log: config.Log, Status: config.Status}
	link.Welcomed = func() error { return config.remember(link.ID) }
	if link.Enrolment, err = enrolment(parts.ID, token, parts.Grains); err != nil {
		return parts, nil, err
	}
	link.KeyFile = config.path("node.key")
	_, err = os.Stat(link.KeyFile)
	if parts.Hooks, err = hooks.Open(config.path("hooks"), errors.Is(err, fs.ErrNotExist)); err != nil {
		config.Log.Warn().Err(err).Msg("the record of migration hooks is taken from the master instead")
	}
	if link.Key, _, err = datadir.Key(link.KeyFile); err != nil {
		return parts, nil, err
	}
	if link.Trust, err = uplink.OpenTrust(config.path("ca.pem"), token.Fingerprint, config.Log); err != nil {
		return parts, nil, err
	}
	master = uplink.New(link)
	parts.Uplink = master
	if parts.Cache, err = cache.Open(config.path("files"), master); err != nil {
		return parts, nil, err
	}
	return parts, master, os.MkdirAll(parts.DownloadDir, 0o700)
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		return host
	}
	return address
}

// enrolment claims the roles and cluster that the node's own grains name, as a Salt node's do.
func enrolment(id string, token wire.Token, store *grains.Store) (*proto.EnrolRequest, error) {
	own, err := store.Recent(time.Second)
	if err != nil {
		return nil, err
	}
	request := &proto.EnrolRequest{Id: id, Token: token.Secret}
	request.Cluster, _ = own.At("cluster").(string)
	roles, isList := value.Items(own.At("roles"))
	if !isList {
		roles = []any{own.At("roles")}
	}
	for _, role := range roles {
		if name, isText := role.(string); isText {
			request.Roles = append(request.Roles, name)
		}
	}
	return request, nil
}
