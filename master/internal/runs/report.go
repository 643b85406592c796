package runs

import (
	"context"
	"slices"

	"orch/internal/rpc/wire"
	"orch/master/internal/store"
	"orch/orchestrate"
	"orch/proto"
)

const eventPage = 2000

// List returns the runs that are kept, newest first.
func (d *Driver) List(_ context.Context, request *proto.RunListRequest) (*proto.RunList, error) {
	list := &proto.RunList{}
	return list, d.Store.Update(func(*store.Tx) error {
		for _, r := range slices.Backward(d.history) {
			if list.Runs = append(list.Runs, r.shown(r.summary)); len(list.Runs) == int(request.Limit) {
				break
			}
		}
		return nil
	})
}

// Wait returns how a run stands, and its events from the request's cursor on.
func (d *Driver) Wait(ctx context.Context, request *proto.RunWaitRequest) (*proto.RunProgress, error) {
	d.warm(request.Run)
	ctx, cancel := context.WithTimeout(ctx, wire.LongPoll)
	defer cancel()
	for {
		var progress *proto.RunProgress
		var news <-chan struct{}
		err := d.Store.Update(func(tx *store.Tx) error {
			r, err := d.find(tx, request.Run)
			if err != nil {
				return err
			}
			if request.Wait && ctx.Err() == nil && r.isActive() && int(request.Cursor) >= len(r.machine.Events()) {
				if r.news == nil {
					r.news = make(chan struct{})
				}
				news = r.news
			} else {
				progress = report(r, request)
			}
			return nil
		})
		if err != nil || progress != nil {
			return progress, err
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
}

func report(r *run, request *proto.RunWaitRequest) *proto.RunProgress {
	events := r.machine.Events()
	progress := &proto.RunProgress{Cursor: uint32(len(events)), View: r.view(request.Detail)}
	if from := min(int(request.Cursor), len(events)); !request.NoEvents {
		to := min(from+eventPage, len(events))
		progress.Events, progress.Cursor, progress.More = events[from:to], uint32(to), to < len(events)
	}
	return progress
}

// Migrations returns how each migration stands on each node.
func (d *Driver) Migrations(ctx context.Context, request *proto.MigrationsRequest) (*proto.MigrationList, error) {
	clusters, err := d.clusters(request.Cluster)
	if err != nil {
		return nil, err
	}
	all := &proto.MigrationList{}
	for _, cluster := range clusters {
		s, err := d.survey(ctx, cluster, nil, nil)
		if err != nil {
			return nil, err
		}
		list := orchestrate.Migrations(s.World)
		all.Migrations, all.Warnings = append(all.Migrations, list.Migrations...), append(all.Warnings, list.Warnings...)
	}
	return all, nil
}
