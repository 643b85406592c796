package state

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
)

// Tentative returns states that ask a program or a server which an earlier state may be about to install or start.
// Under test, one that gets no answer is pending, with a warning that says why.
func Tentative(states ...Func) []Func {
	for i, f := range states {
		states[i] = f.Tentative()
	}
	return states
}

// Tentative is [Tentative] for one state.
func (f Func) Tentative() Func {
	look, name := f.Look, f.Name
	f.Look = func(ctx context.Context, env *function.Env, keywords *value.Dict) (Change, error) {
		change, err := look(ctx, env, keywords)
		if !env.Test || !mayComeLater(err) {
			return change, err
		}
		return Change{
			Summary:  "apply " + name + " if need be",
			Warnings: []string{"What it would change is not known yet: " + err.Error()},
			Apply:    func(context.Context, *Outcome) error { return err },
		}, nil
	}
	return f
}

func mayComeLater(err error) bool {
	return errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) ||
		errors.As(err, new(process.MissingError)) || errors.As(err, new(*process.ExitError))
}
