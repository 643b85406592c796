// Package apache switches the modules, sites and settings of Debian's Apache on and off, and keeps its files of passwords.
package apache

import (
	"context"
	"fmt"
	"os"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/undo"
)

// kind is something that is enabled by a link.
type kind struct{ noun, short, folder, ending string }

// States returns the apache and webutil states.
func States() []state.Func {
	states := state.Tentative(state.New("webutil.user_exists", "Have a user in a file of passwords. It needs the program htpasswd.", userExists))
	for _, k := range []kind{{"module", "mod", "mods", ".load"}, {"site", "site", "sites", ".conf"}, {"conf", "conf", "conf", ".conf"}} {
		states = append(states,
			state.New("apache_"+k.noun+".enabled", "Enable a "+k.noun+" with Debian's a2en"+k.short+".", k.switching("a2en", true)),
			state.New("apache_"+k.noun+".disabled", "Disable a "+k.noun+" with Debian's a2dis"+k.short+".", k.switching("a2dis", false)))
	}
	return states
}

type nameArgs struct {
	Name string `arg:"name,required" doc:"Its name, with or without the ending of its file."`
}

func (k kind) switching(verb string, on bool) func(context.Context, *function.Env, nameArgs) (state.Change, error) {
	return func(_ context.Context, _ *function.Env, args nameArgs) (state.Change, error) {
		name := strings.TrimSuffix(strings.TrimSuffix(args.Name, ".conf"), k.ending)
		if name == "" || name[0] == '-' || strings.ContainsAny(name, "/*?[ \t\r\n") {
			return state.Change{}, fmt.Errorf("%q is not the name of one %s", args.Name, k.noun)
		}
		folder := "/etc/apache2/" + k.folder + "-enabled"
		isOn := func() bool {
			_, err := os.Lstat(folder + "/" + name + k.ending)
			return err == nil
		}
		if isOn() == on {
			return state.None("The %s %s is as it should be", k.noun, name), nil
		}
		change := state.Change{Summary: "enable the " + k.noun + " " + name, Changes: value.NewDict("old", nil, "new", args.Name)}
		if !on {
			change.Summary, change.Changes = "disable the "+k.noun+" "+name, value.NewDict("old", args.Name, "new", nil)
		}
		change.Undo = []undo.Subject{undo.Tree(folder)} // A module brings those that it depends on.
		change.Apply = func(ctx context.Context, _ *state.Outcome) error {
			out, err := process.Output(ctx, verb+k.short, name)
			if err == nil && isOn() != on {
				return fmt.Errorf("%s left %s as it was: %s", verb+k.short, folder, strings.TrimSpace(out))
			}
			return err
		}
		return change, nil
	}
}
