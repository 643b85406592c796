package sls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/jinja"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// document is a rendered file.
type document struct {
	value     any
	at        location
	surprises []saltyaml.Surprise
	hasSlots  bool
}

// ErrOnlyPillarDecrypts refuses the renderer gpg anywhere else.
var ErrOnlyPillarDecrypts = errors.New("the renderer gpg works only in pillar, on the master, which has the keys")

// TemplateError is an error that Jinja raised, so that the file gave no text.
type TemplateError struct{ error }

func (e TemplateError) Unwrap() error { return e.error }

// Render passes text through the renderers that its first line names, or else
// through defaultRenderers, such as "jinja|yaml". After Jinja alone the result is a string.
func Render(ctx context.Context, env *function.Env, name, text, defaultRenderers string, vars *value.Dict) (any, error) {
	rendered, err := render(ctx, env, name, text, defaultRenderers, vars, rendering{})
	return rendered.value, err
}

// Renderers returns the renderers that a file's first line names, or else those of defaults.
// With neither, they are jinja and yaml.
func Renderers(name, text, defaults string) ([]string, error) {
	pipe := cmp.Or(defaults, "jinja|yaml")
	if first, _, _ := strings.Cut(text, "\n"); strings.HasPrefix(first, "#!") && !strings.HasPrefix(first, "#!/") {
		pipe = strings.TrimSpace(first[2:])
	}
	if format, old := strings.CutSuffix(pipe, "_jinja"); old {
		pipe = "jinja|" + format
	}
	renderers := strings.Split(pipe, "|")
	for i := range renderers {
		renderers[i], _, _ = strings.Cut(strings.TrimSpace(renderers[i]), " ")
		if err := checkRenderer(renderers[i], renderers[:i]); err != nil {
			return nil, source.At(name, text, 1).Errorf("%w", err)
		}
	}
	return renderers, nil
}

func checkRenderer(name string, before []string) error {
	if slices.Contains(before, "gpg") {
		return errors.New("the renderer gpg decrypts the values of a file, so it comes last; write #!jinja|yaml|gpg")
	}
	known := []string{"jinja", "yaml", "json", "py"}
	switch name {
	case "pydsl", "pyobjects", "mako", "wempy", "genshi", "cheetah":
		return fmt.Errorf("the renderer %q is not supported; rewrite the file in Jinja and YAML, or in Python under #!py", name)
	case "gpg":
		return nil
	case "nacl", "aws_kms", "pass":
		return fmt.Errorf("the renderer %q is not supported; keep the value in pillar, encrypted with `orchctl secret encrypt` or tagged !secret", name)
	}
	if !slices.Contains(known, name) {
		return fmt.Errorf("the renderer %q is not supported, only jinja, yaml, json and py%s", name, suggest.Hint(name, known))
	}
	if len(before) > 0 && (name == "py" || before[0] == "py") {
		return errors.New("the renderer py stands alone; write #!py, and have run() return the data")
	}
	if len(before) > 0 && before[len(before)-1] != "jinja" {
		return fmt.Errorf("the renderer %s cannot follow %s; write #!jinja|%[2]s", name, before[len(before)-1])
	}
	return nil
}

func render(ctx context.Context, env *function.Env, name, text, defaults string, vars *value.Dict, how rendering) (document, error) {
	renderers, err := Renderers(name, text, defaults)
	if err != nil {
		return document{}, err
	}
	// The master decrypts the messages of a pillar once it is whole.
	if last := len(renderers) - 1; renderers[last] == "gpg" && env.Vault == nil {
		return document{}, source.At(name, text, 1).Errorf("%w", ErrOnlyPillarDecrypts)
	} else if renderers[last] == "gpg" {
		renderers = renderers[:last]
	}
	origin := verbatim(name, text)
	text = how.prepare(text)
	for i, renderer := range renderers {
		switch renderer {
		case "yaml":
			return parseYAML(env, text, origin)
		case "py":
			return renderPython(ctx, env, name, text, vars)
		case "json":
			return parseJSON(env, text, origin)
		}
		output, err := renderJinja(ctx, env, name, text, vars, how)
		if err != nil {
			if fault, ok := errors.AsType[*source.Error](err); ok {
				fault.Position.Text = unsealSlots(fault.Position.Text)
			}
			return document{}, TemplateError{err}
		}
		text = output.Text
		if how.slots && i == 0 {
			notePublic(env, output)
		}
		earlier := origin
		origin = func(line int) source.Position {
			if line == 0 {
				return source.Position{File: name}
			} else if i > 0 {
				return earlier(output.Origin(line).Line)
			}
			position := output.Origin(line)
			position.Text = unsealSlots(position.Text)
			return position
		}
	}
	return document{value: text, at: location{origin: origin}}, nil
}

// notePublic notes the scalars of an SLS that owe nothing to a secret, though they may spell one.
func notePublic(env *function.Env, output jinja.Output) {
	if !env.Secrets.Holds(output.Text) {
		return
	}
	if text := output.WithoutSecrets(); env.Secrets.Holds(text) {
		written, _ := saltyaml.Load(text)
		for _, scalar := range value.Texts(written) {
			env.Secrets.AddPublic(scalar)
		}
	}
}

// verbatim is the origin of a text that no template wrote.
func verbatim(name, text string) func(line int) source.Position {
	split := sync.OnceValue(func() []string { return strings.Split(strings.TrimRight(text, "\r\n"), "\n") })
	return func(line int) source.Position {
		lines := split()
		if line = min(line, len(lines)); line == 0 {
			return source.Position{File: name}
		}
		return source.Position{File: name, Line: line, Text: strings.TrimSuffix(lines[line-1], "\r")}
	}
}

func parseYAML(env *function.Env, text string, origin func(int) source.Position) (document, error) {
	parsed, err := saltyaml.ParseRendered(text, env.Reported, env.Secrets)
	if fault, ok := errors.AsType[*saltyaml.Error](err); ok {
		return document{}, origin(fault.Line).Errorf("%s", fault.Message)
	} else if err != nil {
		return document{}, err
	}
	return document{parsed.Value, location{origin, parsed.Root}, parsed.Surprises, strings.Contains(text, slotSeal())}, nil
}

// withoutShebang empties a first line that names the renderers.
func withoutShebang(text string) string {
	if !strings.HasPrefix(text, "#!") {
		return text
	}
	_, text, _ = strings.Cut(text, "\n")
	return "\n" + text
}

func parseJSON(env *function.Env, text string, origin func(int) source.Position) (document, error) {
	shadow, isReported := env.Reported.Shadow(text)
	if text = withoutShebang(text); isReported {
		env.Reported.AddMixed(text, withoutShebang(shadow))
	}
	// JSON is nearly YAML, whose parser knows lines.
	parsed, yamlErr := saltyaml.Parse(text)
	rendered := document{at: location{origin, parsed.Root}, hasSlots: strings.Contains(text, slotSeal())}
	if strings.TrimSpace(text) == "" {
		return rendered, nil
	}
	loaded, err := saltyaml.ParseRenderedJSON(text, env.Reported, env.Secrets)
	if fault, ok := errors.AsType[*saltyaml.Error](err); ok {
		if located, ok := errors.AsType[*saltyaml.Error](yamlErr); ok {
			fault.Line = located.Line
		}
		return document{}, origin(fault.Line).Errorf("%s", fault.Message)
	}
	rendered.value = loaded.Value
	return rendered, err
}
