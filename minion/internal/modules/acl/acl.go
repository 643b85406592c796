// Package acl keeps entries of files' access control lists, with the node's own setfacl.
package acl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/lines"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the acl states.
func States() []state.Func {
	return state.Tentative(
		state.New("acl.present", "Have an entry in a file's ACL. Its others stay.", present).Without("force"),
		state.New("acl.absent", "Remove an entry from a file's ACL.", absent),
	)
}

type entryArgs struct {
	Name    disk.Path `arg:"name,required" doc:"The file."`
	Type    string    `arg:"acl_type,required" doc:"user or group, after d: or default: for what a directory hands on."`
	Who     string    `arg:"acl_name" doc:"The user or the group; by default the file's own."`
	Perms   string    `arg:"perms" doc:"Such as rw. It does not matter to acl.absent."`
	Recurse bool      `arg:"recurse" doc:"Also for all that is in the directory."`
}

func present(ctx context.Context, _ *function.Env, args entryArgs) (state.Change, error) {
	if args.Perms == "" {
		return state.Change{}, errors.New("give perms, or - for none")
	}
	return args.look(ctx, "new", "--modify="+args.Type+":"+args.Who+":"+args.Perms)
}

func absent(ctx context.Context, _ *function.Env, args entryArgs) (state.Change, error) {
	return args.look(ctx, "old", "--remove="+args.Type+":"+args.Who)
}

func (a entryArgs) look(ctx context.Context, key, action string) (state.Change, error) {
	if strings.ContainsAny(action, ",\r\n") || strings.Contains(a.Who, ":") {
		return state.Change{}, fmt.Errorf("%q does not make one entry", action)
	}
	argv := slices.Concat([]string{"setfacl"}, process.Flags("--recursive", a.Recurse), []string{action, string(a.Name)})
	// The mask is the group's part of the mode, which another state may keep.
	out, err := process.Output(ctx, slices.Insert(slices.Clone(argv), 1, "--test", "--no-mask")...)
	differs := func(line string) bool { return !strings.HasSuffix(line, ": *,*") }
	if err != nil || !slices.ContainsFunc(lines.Split(out), differs) {
		return state.None("The ACL of %s is as it should be", a.Name), err
	}
	return state.Change{Summary: "change the ACL of " + string(a.Name), Apply: state.Running(argv...),
		Changes: value.NewDict(key, value.NewDict("acl_name", a.Who, "acl_type", a.Type, "perms", a.Perms))}, nil
}
