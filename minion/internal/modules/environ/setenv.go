package environ

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// States returns the environ states.
func States() []state.Func {
	return []state.Func{
		state.New("environ.setenv", "Set variables for the programs that the rest of the job starts.", setenv).Without("clear_all", "permanent"),
	}
}

type setenvArgs struct {
	Name        string `arg:"name,required" doc:"The variable, unless value is a mapping."`
	Value       any    `arg:"value,required" doc:"Its value, or a mapping of several. False empties one."`
	FalseUnsets bool   `arg:"false_unsets" doc:"False unsets it instead."`
	Minion      bool   `arg:"update_minion" doc:"Set them for later jobs too, until the minion restarts."`
}

func setenv(ctx context.Context, _ *function.Env, args setenvArgs) (state.Change, error) {
	wanted, isDict := args.Value.(*value.Dict)
	if !isDict {
		wanted = value.NewDict(args.Name, args.Value)
	}
	have, changes := process.Pairs(process.Environ(ctx)).Map(), value.NewDict()
	for key, v := range wanted.All() {
		name := value.Str(key)
		text, isText := v.(string)
		if name == "" || strings.ContainsAny(name, "=\x00") || !isText && v != false {
			return state.Change{}, fmt.Errorf("the variable %q needs a name without = and a value that is text or false; quote a number", name)
		}
		old, isSet := have[name]
		switch unsets := v == false && args.FalseUnsets; {
		case unsets && isSet:
			changes.Set(name, nil)
		case !unsets && (!isSet || old != text):
			changes.Set(name, text)
		}
	}
	if changes.Len() == 0 {
		return state.None("The variables are already set"), nil
	}
	change := state.Change{Summary: "set variables", Changes: changes}
	if !args.Minion {
		change.Undo = undo.Nothing()
	}
	change.Apply = func(ctx context.Context, _ *state.Outcome) (err error) {
		for key, v := range changes.All() {
			err = errors.Join(err, args.set(ctx, key.(string), v))
		}
		return err
	}
	return change, nil
}

// set unsets the variable if v is nil.
func (a setenvArgs) set(ctx context.Context, name string, v any) error {
	var text *string
	if v != nil {
		text = new(v.(string))
	}
	process.Setenv(ctx, name, text)
	switch {
	case !a.Minion:
		return nil
	case text == nil:
		return os.Unsetenv(name)
	}
	return os.Setenv(name, *text)
}
