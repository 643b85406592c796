package group

import (
	"context"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/state"
)

// Functions returns the group functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("group.info", "Describe a group. The dict is empty if there is none.", info),
		function.Reads("group.getent", "Describe every group.", getent),
		function.Changes("group.add", "Create a group.", state.Succeeding(present)),
		function.Changes("group.delete", "Remove a group.", state.Succeeding(absent)),
		function.Changes("group.chgid", "Change a group's ID.", state.Succeeding(changeID)),
		function.Changes("group.adduser", "Add a member to a group.", state.Succeeding(addUser)),
		function.Changes("group.deluser", "Remove a member from a group.", state.Succeeding(deleteUser)),
		function.Changes("group.members", "Replace a group's members.", state.Succeeding(setMembers)),
	}
}

func describe(g *account.Group) *value.Dict {
	return value.NewDict("name", g.Name, "passwd", g.Password, "gid", g.GID, "members", value.ListOf(g.Members))
}

func describeNamed(ctx context.Context, name string) (*value.Dict, error) {
	found, err := account.FindGroup(ctx, name)
	if found == nil {
		return value.NewDict(), err
	}
	return describe(found), err
}

func info(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	return describeNamed(ctx, args.Name)
}

func getent(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	groups, err := account.Groups(ctx)
	list := value.NewList()
	for _, g := range groups {
		list.Append(describe(g))
	}
	return list, err
}

// modify is present, for a group that must already exist.
func modify(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	found, err := args.find(ctx)
	if err != nil {
		return state.Change{}, err
	} else if found == nil {
		return state.Change{}, fmt.Errorf("there is no group %s", args.Name)
	}
	return present(ctx, env, args)
}

func changeID(ctx context.Context, env *function.Env, args struct {
	nameArgs
	GID int `arg:"gid,required" doc:"The new ID."`
}) (state.Change, error) {
	return modify(ctx, env, presentArgs{nameArgs: args.nameArgs, GID: &args.GID})
}

type memberArgs struct {
	nameArgs
	User string `arg:"username,required" doc:"The user."`
}

func addUser(ctx context.Context, env *function.Env, args memberArgs) (state.Change, error) {
	return modify(ctx, env, presentArgs{nameArgs: args.nameArgs, AddUsers: []string{args.User}})
}

func deleteUser(ctx context.Context, env *function.Env, args memberArgs) (state.Change, error) {
	return modify(ctx, env, presentArgs{nameArgs: args.nameArgs, DelUsers: []string{args.User}})
}

func setMembers(ctx context.Context, env *function.Env, args struct {
	nameArgs
	Members []string `arg:"members_list,required" doc:"The users, as a list or with commas between."`
}) (state.Change, error) {
	members := strings.FieldsFunc(strings.Join(args.Members, ","), func(r rune) bool { return r == ',' })
	return modify(ctx, env, presentArgs{nameArgs: args.nameArgs, Members: members})
}
