package apache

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
	"orch/minion/internal/modules/file"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

type userArgs struct {
	Name     string    `arg:"name,required" doc:"The user."`
	Password string    `arg:"password,required" doc:"Its password."`
	File     disk.Path `arg:"htpasswd_file,required" doc:"The file, which is created if need be."`
	Options  string    `arg:"options" doc:"The letter of htpasswd's flag for a kind of hash, such as B."`
	Update   bool      `arg:"update" doc:"Also set the password of a user who has another."`
	Force    bool      `arg:"force" doc:"Set it in every run."`
}

func (a userArgs) isOn(line string) bool { return strings.HasPrefix(line, a.Name+":") }

func (a userArgs) htpasswd(ctx context.Context, arguments ...string) (string, error) {
	return process.Command{Argv: slices.Concat([]string{"htpasswd", "-i"}, arguments, []string{a.Name}), Stdin: a.Password + "\n"}.Output(ctx)
}

func userExists(ctx context.Context, env *function.Env, args userArgs) (state.Change, error) {
	switch {
	case args.Name == "" || args.Name[0] == '-' || strings.ContainsAny(args.Name, ":\r\n"):
		return state.Change{}, fmt.Errorf("%q is not the name of a user", args.Name)
	case args.Password == "" || strings.ContainsAny(args.Password, "\r\n"):
		return state.Change{}, errors.New("the password is one line, and not empty")
	case strings.Trim(args.Options, "mB25dsp") != "":
		return state.Change{}, errors.New("options is one of m, B, 2, 5, d, s and p")
	}
	path, resolveErr := disk.Resolve(string(args.File))
	entries, readErr := lines.Read(path)
	if err := errors.Join(resolveErr, readErr); err != nil {
		return state.Change{}, err
	}
	if !args.Force && slices.ContainsFunc(entries, args.isOn) {
		var err error
		if args.Update {
			_, err = args.htpasswd(ctx, "-v", path)
		}
		const mismatch = 3
		if exit, failed := errors.AsType[*process.ExitError](err); !failed || exit.Code != mismatch {
			return state.None("%s has the user %s", args.File, args.Name), err
		}
	}
	return state.Change{Summary: "set the password of " + args.Name, Changes: value.NewDict(args.Name, true), Undo: []undo.Subject{undo.Path(path)},
		Apply: func(ctx context.Context, _ *state.Outcome) error { return args.write(ctx, env) }}, nil
}

// write has htpasswd only hash, since it would rewrite the file in place.
func (a userArgs) write(ctx context.Context, env *function.Env) error {
	out, err := a.htpasswd(ctx, "-n"+a.Options)
	if err != nil {
		return err
	}
	edit, err := file.EditingLines(env, a.File, func(entries []string) []string {
		at := slices.IndexFunc(entries, a.isOn)
		if at < 0 {
			at = len(entries)
		}
		return slices.Insert(slices.DeleteFunc(entries, a.isOn), at, strings.TrimSpace(out))
	})
	if err != nil || edit.Apply == nil {
		return err
	}
	return edit.Apply(ctx, &state.Outcome{})
}
