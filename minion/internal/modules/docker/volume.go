package docker

import (
	"context"
	"fmt"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/state"
)

type volume struct {
	Driver  string
	Options map[string]string
}

func findVolume(ctx context.Context, name string) (*volume, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return inspect[volume](ctx, "/volumes/"+name)
}

type volumeArgs struct {
	nameArgs
	Driver  string `arg:"driver" doc:"Its driver."`
	Options pairs  `arg:"driver_opts" doc:"The driver's options."`
}

func volumePresent(ctx context.Context, _ *function.Env, args volumeArgs) (state.Change, error) {
	have, err := findVolume(ctx, args.Name)
	switch {
	case err != nil:
		return state.Change{}, err
	case have == nil:
	case args.Driver != "" && args.Driver != have.Driver, !includes(have.Options, args.Options.Map()):
		return state.Change{}, fmt.Errorf("the volume %s has another driver or other options; move its data, and remove it", args.Name)
	default:
		return state.None("The volume %s is there", args.Name), nil
	}
	return state.Change{Summary: "create the volume " + args.Name, Changes: value.NewDict("created", args.Name),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			return post(ctx, "/volumes/create", nil, object{"Name": args.Name, "Driver": args.Driver, "DriverOpts": args.Options.Map()})
		}}, nil
}

func volumeAbsent(ctx context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if have, err := findVolume(ctx, args.Name); have == nil {
		return state.None("There is no volume %s", args.Name), err
	}
	return state.Change{Summary: "remove the volume " + args.Name, Changes: value.NewDict("removed", args.Name),
		Apply: func(ctx context.Context, _ *state.Outcome) error { return remove(ctx, "/volumes/"+args.Name, false) }}, nil
}
