// Package group manages the node's groups.
package group

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the group states.
func States() []state.Func {
	return []state.Func{
		state.New("group.present", "Create a group, and keep its ID and members.", present).Without("local"),
		state.New("group.absent", "Remove a group.", absent).Without("local"),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The group's name."`
}

func (a nameArgs) find(ctx context.Context) (*account.Group, error) {
	if err := account.CheckName(a.Name); err != nil {
		return nil, err
	}
	return account.FindGroup(ctx, a.Name)
}

type presentArgs struct {
	nameArgs
	GID       *int     `arg:"gid" doc:"Its ID. By default, the next free one."`
	System    bool     `arg:"system" doc:"Take a new ID from the system range."`
	NonUnique bool     `arg:"non_unique" doc:"Allow an ID that another group has."`
	Members   []string `arg:"members" doc:"Exactly these members."`
	AddUsers  []string `arg:"addusers" doc:"Members to have, beside any others."`
	DelUsers  []string `arg:"delusers" doc:"Members not to have."`
}

// members returns who should be in a group that now has current, sorted.
func (a presentArgs) members(current []string) ([]string, error) {
	if a.Members != nil && len(a.AddUsers)+len(a.DelUsers) > 0 {
		return nil, errors.New("give members, or addusers and delusers, not both")
	} else if a.Members != nil {
		current = a.Members
	}
	for _, name := range slices.Concat(a.Members, a.AddUsers) {
		if err := account.CheckName(name); err != nil {
			return nil, err
		} else if slices.Contains(a.DelUsers, name) {
			return nil, fmt.Errorf("%s is in both addusers and delusers", name)
		}
	}
	members := slices.Compact(slices.Sorted(slices.Values(slices.Concat(current, a.AddUsers))))
	return slices.DeleteFunc(members, func(name string) bool { return slices.Contains(a.DelUsers, name) }), nil
}

func (a presentArgs) command(program string) []string {
	argv := []string{program}
	if a.GID != nil {
		argv = append(argv, "--gid", strconv.Itoa(*a.GID))
		if a.NonUnique {
			argv = append(argv, "--non-unique")
		}
	}
	if a.System && program == "groupadd" {
		argv = append(argv, "--system")
	}
	return append(argv, a.Name)
}

func present(ctx context.Context, _ *function.Env, args presentArgs) (state.Change, error) {
	found, err := args.find(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var commands [][]string
	var current []string
	change := state.Change{Summary: "change the group " + args.Name, Changes: value.NewDict()}
	if found == nil {
		change.Summary, commands = "add the group "+args.Name, append(commands, args.command("groupadd"))
		change.Changes.Set("name", args.Name)
	} else {
		current = slices.Sorted(slices.Values(found.Members))
	}
	if args.GID != nil && (found == nil || found.GID != *args.GID) {
		change.Changes.Set("gid", *args.GID)
		if found != nil {
			commands = append(commands, args.command("groupmod"))
		}
	}
	members, err := args.members(current)
	if !slices.Equal(members, current) {
		change.Changes.Set("members", value.ListOf(members))
		commands = append(commands, []string{"gpasswd", "--members", strings.Join(members, ","), args.Name})
	}
	if err != nil || len(commands) == 0 {
		return state.None("The group %s is already as it should be", args.Name), err
	}
	change.Apply = func(ctx context.Context, done *state.Outcome) (err error) {
		for _, argv := range commands {
			if _, err := process.Output(ctx, argv...); err != nil {
				return err
			}
			if found == nil {
				done.Changes, err = describeNamed(ctx, args.Name)
			}
		}
		return err
	}
	return change, nil
}

func absent(ctx context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
	if found, err := args.find(ctx); found == nil {
		return state.None("There is no group %s", args.Name), err
	}
	return state.Change{
		Summary: "remove the group " + args.Name,
		Changes: value.NewDict(args.Name, ""),
		Apply:   state.Running("groupdel", args.Name),
	}, nil
}
