package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type clusterArgs struct {
	Version string `arg:"version,required" doc:"PostgreSQL's major version."`
	Name    string `arg:"name,required" doc:"The cluster, such as main."`
}

func (a clusterArgs) String() string { return a.Version + "/" + a.Name }

// find returns the cluster's version, name, port, status, owner and data directory, or nil.
func (a clusterArgs) find(ctx context.Context) ([]string, error) {
	if err := process.RefuseOptions(a.Version, a.Name); err != nil {
		return nil, err
	}
	out, err := process.Output(ctx, "pg_lsclusters", "--no-header")
	for line := range strings.Lines(out) {
		if fields := strings.Fields(line); len(fields) >= 6 && fields[0] == a.Version && fields[1] == a.Name {
			return fields, err
		}
	}
	return nil, err
}

type newClusterArgs struct {
	clusterArgs
	Port        string `arg:"port" doc:"Its port."`
	DataDir     string `arg:"datadir" doc:"Its data directory."`
	Encoding    string `arg:"encoding" doc:"The encoding of a new one."`
	Locale      string `arg:"locale" doc:"The locale of a new one."`
	GroupAccess bool   `arg:"allow_group_access" doc:"The group may read a new one's files."`
	Checksums   bool   `arg:"data_checksums" doc:"A new one keeps checksums."`
	SegmentSize string `arg:"wal_segsize" doc:"The size of a new one's WAL segments, in MiB."`
}

func clusterPresent(ctx context.Context, _ *function.Env, args newClusterArgs) (state.Change, error) {
	found, err := args.find(ctx)
	switch {
	case err != nil:
		return state.Change{}, err
	case found == nil:
	case args.Port != "" && args.Port != found[2], args.DataDir != "" && strings.TrimRight(args.DataDir, "/") != strings.TrimRight(found[5], "/"):
		return state.Change{}, fmt.Errorf("the cluster %s has the port %s and its data in %s; change those in its postgresql.conf", args, found[2], found[5])
	default:
		return state.None("The cluster %s is there", args), nil
	}
	return state.Change{Summary: "create the cluster " + args.String(), Changes: value.NewDict(args.String(), "Present"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			// Not in the C locale, as other commands are: the cluster would take that for its own.
			_, err := process.Command{Argv: slices.Concat([]string{"pg_createcluster"},
				process.Flags("--port", args.Port, "--datadir", args.DataDir, "--encoding", args.Encoding, "--locale", args.Locale),
				[]string{args.Version, args.Name, "--"},
				process.Flags("--allow-group-access", args.GroupAccess, "--data-checksums", args.Checksums, "--wal-segsize", args.SegmentSize),
			)}.Output(ctx)
			return err
		}}, nil
}

func clusterAbsent(ctx context.Context, _ *function.Env, args clusterArgs) (state.Change, error) {
	if found, err := args.find(ctx); found == nil {
		return state.None("There is no cluster %s", args), err
	}
	return state.Change{Summary: "drop the cluster " + args.String(), Changes: value.NewDict(args.String(), "Absent"),
		Apply: state.Running("pg_dropcluster", "--stop", args.Version, args.Name)}, nil
}
