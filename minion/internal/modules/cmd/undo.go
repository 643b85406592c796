package cmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/function/args"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/undo"
)

// UndoKind is a command that takes another back. One that followed from a change, such as
// a reload, runs once that change is back too.
func UndoKind() *undo.Kind {
	return &undo.Kind{
		Name:     "command",
		Describe: func(r undo.Restoration) string { return "run " + r.Name },
		Last:     func(r undo.Restoration) bool { return r.Watching },
		Put:      runUndo,
	}
}

// undoSubjects keeps the argument undo, with what says as whom and where it runs.
func (a stateArgs) undoSubjects(env *function.Env) []undo.Subject {
	if a.Undo == nil {
		return []undo.Subject{undo.Lost("the command has no undo argument")}
	}
	settings := value.NewDict("cwd", a.Dir, "runas", a.User, "group", a.Group, "shell", a.Shell, "clean_env", a.CleanEnv,
		"prepend_path", a.PrependPath, "timeout", a.Timeout.Seconds(), "reset_system_locale", a.ResetLocale)
	if a.Umask != nil {
		settings.Set("umask", a.Umask.String())
	}
	kept := value.NewList(string(*a.Undo), settings, value.ListOf(a.Env))
	encoded, err := wire.Marshal(kept)
	if err != nil {
		return []undo.Subject{undo.Lost(err.Error())}
	}
	return []undo.Subject{{Kind: UndoKind(), Name: env.Secrets.Mask(string(*a.Undo)), Data: string(encoded)}}
}

// undoLine is the argument undo.
type undoLine string

func (u *undoLine) UnmarshalArg(v any) error {
	if v == true { // YAML has read the program true.
		v = "true"
	}
	line, _ := v.(string)
	if *u = undoLine(line); line == "" {
		return fmt.Errorf("want a command, or true if there is nothing to take back, not %.60s", value.Repr(v))
	}
	return nil
}

func runUndo(ctx context.Context, env *function.Env, r undo.Restoration) error {
	decoded, err := wire.Unmarshal([]byte(r.Data))
	kept, _ := value.Items(decoded)
	if len(kept) != 3 {
		return errors.Join(errors.New("its record is damaged"), err)
	}
	settings, _ := kept[1].(*value.Dict)
	o, err := args.Bind[options](args.Params[options](), nil, settings)
	if err != nil {
		return err
	}
	o.Env, o.LogLevel = value.Texts(kept[2]), "quiet"
	result, err := o.execute(ctx, env, o.inShell(env, value.Str(kept[0])))
	if err != nil || result.failure() == nil {
		return err
	}
	// An undo has no pillar, and so could not mask a secret in the output.
	output := filepath.Join(r.Folder, "output")
	if os.MkdirAll(r.Folder, 0o700) != nil || disk.WriteText(output, result.Stdout+"\n"+result.Stderr+"\n", disk.Private) != nil {
		return result.failure()
	}
	return fmt.Errorf("%w; its output is in %s on the node", result.failure(), output)
}
