package user

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/state"
)

// Functions returns the user functions.
func Functions() []function.Func {
	return []function.Func{
		function.Reads("user.info", "Describe a user. The dict is empty if there is none.", info),
		function.Reads("user.getent", "Describe every user.", getent),
		function.Reads("user.list_users", "List the names of all users.", listUsers),
		function.Reads("user.list_groups", "List a user's groups.", listGroups),
		function.Reads("user.primary_group", "Return the name of a user's primary group.", primaryGroup),
		function.Changes("user.add", "Create a user.", state.Succeeding(present)),
		function.Changes("user.delete", "Remove a user.", state.Succeeding(absent)),
		function.Changes("user.chgroups", "Set a user's groups.", state.Succeeding(changeGroups)),
		changer("user.chshell", "Change a user's shell.", func(a *presentArgs, text string) { a.Shell = text }),
		changer("user.chhome", "Change a user's home folder, without moving it.", func(a *presentArgs, text string) { a.Home = text }),
		changer("user.chfullname", "Change a user's full name.", func(a *presentArgs, text string) { a.FullName = &text }),
		changer("user.chgid", "Change a user's primary group.", func(a *presentArgs, text string) { a.GID, a.AllowGIDChange = text, true }),
		changer("shadow.set_password", "Set the hash of a user's password.", func(a *presentArgs, text string) { a.Password, a.EnforcePassword = text, true }),
	}
}

func groupsOf(ctx context.Context, u *account.User) (*value.List, error) {
	names, err := account.LocalGroupsOf(u.Name)
	if err != nil {
		return nil, err
	}
	primary, err := account.FindGroup(ctx, strconv.Itoa(u.GID))
	if primary != nil {
		names = append(names, primary.Name)
	}
	slices.Sort(names)
	return value.ListOf(slices.Compact(names)), err
}

func describe(ctx context.Context, u *account.User) (*value.Dict, error) {
	groups, err := groupsOf(ctx, u)
	described := value.NewDict("gid", u.GID, "groups", groups, "home", u.Home, "name", u.Name, "passwd", u.Password, "shell", u.Shell, "uid", u.UID)
	for i, field := range splitGecos(u.Gecos) {
		described.Set(gecosKeys()[i], field)
	}
	return described, err
}

func info(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	found, err := account.FindUser(ctx, args.Name)
	if found == nil {
		return value.NewDict(), err
	}
	return describe(ctx, found)
}

func getent(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	users, err := account.Users(ctx)
	list := value.NewList()
	for _, u := range users {
		described, err := describe(ctx, u)
		if err != nil {
			return nil, err
		}
		list.Append(described)
	}
	return list, err
}

func listUsers(ctx context.Context, _ *function.Env, _ struct{}) (any, error) {
	users, err := account.Users(ctx)
	var names []string
	for _, u := range users {
		names = append(names, u.Name)
	}
	slices.Sort(names)
	return value.ListOf(names), err
}

func listGroups(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	found, err := account.FindUser(ctx, args.Name)
	if found == nil {
		return value.NewList(), err
	}
	return groupsOf(ctx, found)
}

func primaryGroup(ctx context.Context, _ *function.Env, args nameArgs) (any, error) {
	found, err := existing(ctx, args.Name)
	if err != nil {
		return nil, err
	}
	primary, err := account.FindGroup(ctx, strconv.Itoa(found.GID))
	if primary == nil {
		return strconv.Itoa(found.GID), err
	}
	return primary.Name, err
}

// modify is present, for a user that must already exist.
func modify(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	if _, err := existing(ctx, args.Name); err != nil {
		return state.Change{}, err
	}
	return present(ctx, env, args)
}

type changeArgs struct {
	nameArgs
	Value string `arg:"value|shell|home|fullname|gid|password,required" doc:"What to set."`
}

func changer(name, doc string, set func(*presentArgs, string)) function.Func {
	return function.Changes(name, doc, state.Succeeding(func(ctx context.Context, env *function.Env, args changeArgs) (state.Change, error) {
		wanted := presentArgs{nameArgs: args.nameArgs}
		set(&wanted, args.Value)
		return modify(ctx, env, wanted)
	}))
}

func changeGroups(ctx context.Context, env *function.Env, args struct {
	nameArgs
	Groups []string `arg:"groups,required" doc:"The groups, as a list or with commas between."`
	Append bool     `arg:"append" doc:"Keep the groups that it has."`
}) (state.Change, error) {
	names := strings.FieldsFunc(strings.Join(args.Groups, ","), func(r rune) bool { return r == ',' })
	return modify(ctx, env, presentArgs{nameArgs: args.nameArgs, Groups: names, RemoveGroups: !args.Append})
}
