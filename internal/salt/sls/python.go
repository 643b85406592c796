package sls

import (
	"context"
	"fmt"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// renderPython returns what the function run of a Python file gives.
func renderPython(ctx context.Context, env *function.Env, name, text string, vars *value.Dict) (document, error) {
	if env.Python == nil {
		return document{}, source.At(name, text, 1).Errorf("%w", function.ErrNoPython)
	} else if env.Reported.Has(text) {
		return document{}, fmt.Errorf("%s: what a node reported cannot be run as Python; hand it over as a variable", name)
	}
	all := value.NewDict("saltenv", environment.Of(env.Environment))
	all.Update(vars)
	returned, err := env.Python.Render(ctx, env, name, text, all)
	if err != nil {
		return document{}, TemplateError{err}
	}
	origin := func(int) source.Position { return source.Position{File: name} }
	return document{value: returned, at: location{origin: origin}, hasSlots: strings.Contains(text, slotSeal())}, nil
}

// PythonTemplate is [Template] for a Python file, whose function run returns the text.
func PythonTemplate(ctx context.Context, env *function.Env, name, text string, vars *value.Dict) (string, error) {
	rendered, err := renderPython(ctx, env, name, text, vars)
	switch returned := rendered.value.(type) {
	case string:
		return returned, nil
	case value.Bytes:
		return string(returned), nil
	}
	if err == nil {
		err = fmt.Errorf("%s: run() must return the file's text, not a %s", name, value.TypeName(rendered.value))
	}
	return "", err
}
