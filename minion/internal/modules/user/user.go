// Package user manages the node's users, with the programs of shadow-utils.
package user

import (
	"context"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/account"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the user states.
func States() []state.Func {
	return []state.Func{
		state.New("user.present", "Create a user, and keep what is given about it.", present).Without("password_lock", "loginclass", "persist_home", "local"),
		state.New("user.absent", "Remove a user.", absent).Without("local"),
	}
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"The user's name."`
}

func (a nameArgs) find(ctx context.Context) (*account.User, error) {
	if err := account.CheckName(a.Name); err != nil {
		return nil, err
	}
	return account.FindUser(ctx, a.Name)
}

type presentArgs struct {
	nameArgs
	UID            *int     `arg:"uid" doc:"Its ID. By default, the next free one."`
	GID            string   `arg:"gid" doc:"Its primary group, by name or ID."`
	Groups         []string `arg:"groups" doc:"Its other groups, which must exist. By default they are left as they are."`
	Home           string   `arg:"home" doc:"Its home folder. An old one is not moved."`
	Shell          string   `arg:"shell" doc:"Its login shell."`
	Unique         bool     `arg:"unique" default:"true" doc:"Refuse an ID that another user has."`
	System         bool     `arg:"system" doc:"Take a new ID from the system range."`
	FullName       *string  `arg:"fullname" doc:"The first field of GECOS."`
	RoomNumber     *string  `arg:"roomnumber" doc:"The second field of GECOS."`
	WorkPhone      *string  `arg:"workphone" doc:"The third field of GECOS."`
	HomePhone      *string  `arg:"homephone" doc:"The fourth field of GECOS."`
	Other          *string  `arg:"other" doc:"The rest of GECOS."`
	CreateHome     bool     `arg:"createhome" default:"true" doc:"Create the home folder if it is missing."`
	UserGroup      *bool    `arg:"usergroup|gid_from_name" doc:"Whether a new user's primary group has the user's name. By default, as the node is set up."`
	OptionalGroups []string `arg:"optional_groups" doc:"Groups to be in if they exist."`
	RemoveGroups   bool     `arg:"remove_groups" default:"true" doc:"With groups, leave every group that is not named."`
	AllowUIDChange bool     `arg:"allow_uid_change" doc:"Change the ID of a user that exists. Only the files in its home follow."`
	AllowGIDChange bool     `arg:"allow_gid_change" doc:"Change the primary group of a user that exists."`
	NoLogInit      bool     `arg:"nologinit" doc:"Keep a new user out of lastlog and faillog."`
	shadowArgs
}

func present(ctx context.Context, env *function.Env, args presentArgs) (state.Change, error) {
	found, err := args.find(ctx)
	if err != nil {
		return state.Change{}, err
	}
	if strings.ContainsAny(args.Home+args.Shell, ":\n") {
		return state.Change{}, fmt.Errorf("the home and shell of %s cannot hold a colon or a newline", args.Name)
	}
	wanted, err := resolveGroups(ctx, args, found == nil, env.Test)
	if err != nil {
		return state.Change{}, err
	}
	if found == nil {
		return create(args, wanted)
	}
	todo, err := compare(ctx, args, wanted, found)
	if err != nil || todo.changes.Len() == 0 {
		return state.None("The user %s is already as it should be", args.Name), err
	}
	return state.Change{
		Summary: "change the user " + args.Name,
		Changes: todo.changes,
		Apply:   func(ctx context.Context, _ *state.Outcome) error { return todo.apply(ctx) },
	}, nil
}

// useradd returns the command that creates the user, and what it sets.
func useradd(args presentArgs, groups groups) (argv []string, predicted *value.Dict) {
	argv, predicted = []string{"useradd"}, value.NewDict("name", args.Name)
	add := func(wanted bool, arguments ...string) {
		if wanted {
			argv = append(argv, arguments...)
		}
	}
	set := func(key, flag string, v any, text string) {
		if text != "" {
			argv = append(argv, flag, text)
			predicted.Set(key, v)
		}
	}
	if args.UID != nil {
		set("uid", "--uid", *args.UID, value.Str(*args.UID))
		add(!args.Unique, "--non-unique")
	}
	primary := args.GID
	if primary == "" && groups.namesakeExists && (args.UserGroup == nil || *args.UserGroup) {
		primary = args.Name
	}
	set("gid", "--gid", primary, primary)
	add(primary == "" && args.UserGroup != nil && *args.UserGroup, "--user-group")
	add(primary == "" && args.UserGroup != nil && !*args.UserGroup, "--no-user-group")
	set("groups", "--groups", value.ListOf(groups.others), strings.Join(groups.others, ","))
	set("home", "--home-dir", args.Home, args.Home)
	set("shell", "--shell", args.Shell, args.Shell)
	add(args.CreateHome, "--create-home")
	add(!args.CreateHome, "--no-create-home")
	add(args.System, "--system")
	add(args.NoLogInit, "--no-log-init")
	return append(argv, args.Name), predicted
}

func create(args presentArgs, wanted groups) (state.Change, error) {
	argv, predicted := useradd(args, wanted)
	if _, err := args.gecos("", predicted); err != nil {
		return state.Change{}, err
	}
	return state.Change{
		Summary: "add the user " + args.Name,
		Changes: predicted,
		Apply: func(ctx context.Context, done *state.Outcome) error {
			if _, err := process.Output(ctx, argv...); err != nil {
				return err
			}
			done.Changes = predicted.Clone() // The user is there, whatever fails from here on.
			added, err := existing(ctx, args.Name)
			if err != nil {
				return err
			}
			todo, err := compare(ctx, args, wanted, added)
			if err != nil {
				return err
			}
			if err := todo.apply(ctx); err != nil {
				return err
			}
			if done.Changes, err = describe(ctx, added); err != nil {
				return err
			}
			if hash, set := todo.changes.Delete("passwd"); set {
				done.Changes.Set("password", hash)
			}
			done.Changes.Update(todo.changes)
			return nil
		},
	}, args.check()
}

func existing(ctx context.Context, name string) (*account.User, error) {
	found, err := account.FindUser(ctx, name)
	if found == nil && err == nil {
		err = fmt.Errorf("there is no user %s", name)
	}
	return found, err
}

type absentArgs struct {
	nameArgs
	Purge bool `arg:"purge|remove" doc:"Also remove its home folder and its mail."`
	Force bool `arg:"force" doc:"Remove it even while it has processes."`
}

func absent(ctx context.Context, _ *function.Env, args absentArgs) (state.Change, error) {
	if found, err := args.find(ctx); found == nil {
		return state.None("There is no user %s", args.Name), err
	}
	namesake, err := account.FindGroup(ctx, args.Name)
	argv := []string{"userdel"}
	if args.Purge {
		argv = append(argv, "--remove")
	}
	if args.Force {
		argv = append(argv, "--force")
	}
	return state.Change{
		Summary: "remove the user " + args.Name,
		Changes: value.NewDict(args.Name, "removed"),
		Apply: func(ctx context.Context, done *state.Outcome) error {
			if _, err := process.Output(ctx, append(argv, args.Name)...); err != nil {
				return err
			}
			left, err := account.FindGroup(ctx, args.Name)
			if namesake != nil && left == nil {
				done.Changes.Set(args.Name+" group", "removed")
			}
			return err
		},
	}, err
}
