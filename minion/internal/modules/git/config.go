package git

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type configScope struct {
	Repo   disk.Path `arg:"repo" doc:"The working copy whose setting it is."`
	Global bool      `arg:"global" doc:"It is a setting of the user, for all repositories."`
	User   string    `arg:"user" doc:"The user that git runs as."`
}

func (s configScope) config(ctx context.Context, arguments ...string) (string, error) {
	command := process.Command{Argv: []string{"git", "config", "--global"}, User: process.WithHome(s.User), Dir: "/", Env: []string{"LC_ALL=C"}}
	if !s.Global {
		if s.Repo == "" {
			return "", errors.New("give repo, or set global")
		}
		command.Argv[2], command.Dir = "--local", string(s.Repo)
	}
	command.Argv = append(command.Argv, arguments...)
	return command.Output(ctx)
}

// query returns the records that git config prints.
func (s configScope) query(ctx context.Context, arguments ...string) ([]string, error) {
	out, err := s.config(ctx, append([]string{"--null"}, arguments...)...)
	if exit, failed := errors.AsType[*process.ExitError](err); failed && exit.Code == 1 && exit.Stderr == "" {
		return nil, nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), err
}

type configSetArgs struct {
	Name     string   `arg:"name,required" doc:"The key, such as user.email."`
	Value    *string  `arg:"value" doc:"Its value."`
	Multivar []string `arg:"multivar" doc:"Its values, if it is to have several."`
	configScope
}

func configSet(ctx context.Context, _ *function.Env, args configSetArgs) (state.Change, error) {
	wanted := args.Multivar
	switch {
	case (args.Value == nil) == (len(wanted) == 0):
		return state.Change{}, errors.New("give one of value and multivar")
	case args.Value != nil:
		wanted = []string{*args.Value}
	case len(wanted) == 1:
		wanted = strings.Split(wanted[0], ",")
	}
	have, err := args.query(ctx, "--get-all", "--", args.Name)
	if err != nil || slices.Equal(have, wanted) {
		return state.None("%s is already set", args.Name), err
	}
	return state.Change{Summary: "set " + args.Name,
		Changes: value.NewDict(args.Name, value.NewDict("old", value.ListOf(have), "new", value.ListOf(wanted))),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			verb := "--replace-all"
			for _, text := range wanted {
				if _, err := args.config(ctx, verb, "--", args.Name, text); err != nil {
					return err
				}
				verb = "--add"
			}
			return nil
		}}, nil
}

type configUnsetArgs struct {
	Name   string `arg:"name,required" doc:"The key, or a regular expression for whole keys."`
	Values string `arg:"value_regex" doc:"Remove only the values that this matches."`
	All    bool   `arg:"all" doc:"Remove a key even if it has several such values."`
	configScope
}

func configUnset(ctx context.Context, _ *function.Env, args configUnsetArgs) (state.Change, error) {
	records, err := args.query(ctx, "--get-regexp", "--", "^"+strings.TrimSuffix(strings.TrimPrefix(args.Name, "^"), "$")+"$", args.Values)
	if err != nil || len(records) == 0 {
		return state.None("%s is not set", args.Name), err
	}
	found := value.NewDict()
	for _, record := range records {
		key, text, _ := strings.Cut(record, "\n")
		if !found.Has(key) {
			found.Set(key, value.NewList())
		} else if !args.All {
			return state.Change{}, fmt.Errorf("%s has several values; set all to remove them", key)
		}
		found.At(key).(*value.List).Append(text)
	}
	return state.Change{Summary: "unset " + args.Name, Changes: found,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for key := range found.All() {
				unset := []string{"--unset-all", "--", key.(string)}
				if args.Values != "" {
					unset = append(unset, args.Values)
				}
				if _, err := args.config(ctx, unset...); err != nil {
					return err
				}
			}
			return nil
		}}, nil
}
