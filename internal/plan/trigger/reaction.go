package trigger

import (
	"context"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"orch/internal/rpc/calls"
	"orch/internal/rpc/wire"
	"orch/internal/salt/function"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

// React renders a reaction, which is a file of env's tree, for an event. An action that is broken does not stop the others.
func React(ctx context.Context, env *function.Env, file, tag string, data *value.Dict) (actions []Action, faults []error) {
	text, isTemplate, err := readReaction(env.Files, file)
	if err != nil {
		return nil, []error{err}
	}
	r := reaction{prints: newPrints()}
	origin := func(line int) source.Position { return source.At(file, text, line) }
	if !isTemplate {
		return r.parse(text, origin)
	}
	output, err := sls.TemplateHolding(ctx, env, file, text, value.NewDict("tag", tag, "data", data), r.prints)
	if err != nil {
		return nil, []error{err}
	}
	return r.parse(output.Text, output.Origin)
}

func readReaction(files fs.FS, file string) (text string, isTemplate bool, err error) {
	data, err := fs.ReadFile(files, file)
	if err != nil {
		return "", false, source.Position{File: file}.Errorf("%w", err)
	}
	renderers, err := sls.Renderers(file, source.Text(data), "")
	if slices.Contains(renderers, "gpg") {
		err = source.Position{File: file, Line: 1}.Errorf("%w", sls.ErrOnlyPillarDecrypts)
	}
	return source.Text(data), slices.Contains(renderers, "jinja"), err
}

// reaction is one rendering of a reaction.
type reaction struct {
	*prints
	secrets []string
	// sketch is set where there is no event, so that nothing is known of what is printed.
	sketch bool
}

func (r *reaction) parse(text string, origin func(int) source.Position) (actions []Action, faults []error) {
	document, err := saltyaml.Parse(text)
	if fault, ok := errors.AsType[*saltyaml.Error](err); ok {
		return nil, []error{origin(fault.Line).Errorf("%s", r.text(fault.Message))}
	}
	if r.secrets, err = r.revealSecrets(document.Secrets); err != nil {
		return nil, []error{source.Position{File: origin(1).File}.Errorf("%w", err)}
	}
	root := spot{origin, document.Root}
	declarations, isDict := r.mark(document.Value, document.Root).(*value.Dict)
	if !isDict && document.Value != nil {
		return nil, []error{root.errorf("a reaction holds IDs, each with an action such as local.state.apply under it")}
	}
	for i, id := range declarations.Keys() {
		calls, at := declarations.At(id), root.child(i)
		if name, isText := calls.(string); isText {
			calls = value.NewDict(name, nil)
		}
		byName, _ := calls.(*value.Dict)
		if byName.Len() == 0 {
			faults = append(faults, at.errorf("want an action under this ID, such as local.state.apply"))
		}
		for j, name := range byName.Keys() {
			action, err := r.action(value.Str(name), byName.At(name), at.child(j))
			action.ID = r.text(value.Str(id)) + " " + value.Str(name)
			if err == nil && !r.sketch && slices.ContainsFunc(actions, func(other Action) bool { return other.ID == action.ID }) {
				err = at.errorf("the ID %.80q is given twice", r.text(value.Str(id)))
			}
			_, certain := errors.AsType[nameError](err)
			if err != nil && (certain || !r.sketch || !r.has(value.NewList(name, byName.At(name)))) {
				faults = append(faults, err)
			} else if err == nil && (action.Job != nil || action.Run != nil || action.Key != nil) {
				actions = append(actions, action)
			}
		}
	}
	return actions, faults
}

// revealSecrets refuses one that the file spells out. In a sketch, lint has a check of its own that knows the line.
func (r *reaction) revealSecrets(marked []string) (secrets []string, _ error) {
	for _, text := range marked {
		if text != "" && !r.sketch && !r.has(text) {
			return nil, errors.New(tree.SecretInTree)
		}
		secrets = append(secrets, r.text(text))
	}
	return secrets, nil
}

func (r *reaction) action(name string, body any, at spot) (Action, error) {
	if r.has(name) {
		return Action{}, at.errorf("the name of an action cannot be printed with {{ }}; write it outright, in an if")
	}
	given, err := r.arguments(body, at)
	if err != nil {
		return Action{}, err
	}
	given.Delete("order")
	kind, function, _ := strings.Cut(name, ".")
	c := call{function: function, keywords: newSettings(nil, at), secrets: r.secrets, at: at}
	if err := r.takeArguments(&c, given); err != nil {
		return Action{}, err
	} else if kind == "local" || kind == "cmd" {
		return r.job(c, given)
	}
	// On the master, the arguments may also stand by themselves.
	for key, v := range given.All() {
		c.keywords.Set(key, v)
		c.keywords.spots[value.Str(key)] = given.spotOf(value.Str(key))
	}
	if limit, given := c.keywords.Get("limit"); given && !value.Truthy(limit) {
		return Action{}, c.keywords.spotOf("limit").errorf("limit is empty; leave it out to run on every node")
	} else if given {
		if limit, err = r.target(limit, ""); err != nil {
			return Action{}, c.keywords.spotOf("limit").errorf("%w", err)
		}
		c.keywords.Set("limit", limit)
	}
	r.revealCall(&c)
	keys := map[string]wire.Method{"wheel.key.accept": calls.KeysAccept.Method, "wheel.key.reject": calls.KeysReject.Method, "wheel.key.delete": calls.KeysDelete.Method}
	switch {
	case kind == "runner" && (isPlan(function) || function == "state.sls"):
		return c.plan()
	case keys[name] != "":
		return c.key(keys[name])
	case strings.HasPrefix(name, "runner.saltutil.sync_") || name == "runner.fileserver.update":
		return Action{}, nil // every job sees the tree as it is
	}
	return Action{}, nameError{at.errorf("there is no action %q; a reaction has local.FUNCTION, runner.state.orchestrate, and wheel.key.accept, reject and delete%s",
		name, suggest.Hint(name, []string{"local." + function, "runner.state.orchestrate"}))}
}

// arguments reads a list of keywords, in which the last of a name wins.
func (r *reaction) arguments(body any, at spot) (settings, error) {
	given := newSettings(nil, at)
	items, isList := value.Items(body)
	if !isList && body != nil {
		return given, at.errorf(`want a list of arguments here, as in "- tgt: web*"`)
	}
	for i, item := range items {
		keywords, isDict := item.(*value.Dict)
		if !isDict {
			return given, at.child(i).errorf(`want an argument here, as in "- tgt: web*"`)
		} else if r.has(value.NewList(keywords.Keys()...)) {
			return given, at.child(i).errorf("the name of an argument cannot be printed with {{ }}")
		}
		given.add(keywords, at.child(i))
	}
	return given, nil
}

// takeArguments moves arg, kwarg and args from given into c, still marked.
func (r *reaction) takeArguments(c *call, given settings) error {
	if arg, found := given.Delete("arg"); found && arg != nil {
		items, isList := value.Items(arg)
		if whole, _ := arg.(*printed); whole != nil {
			// No item of a printed list is a keyword, whatever it looks like.
			items, isList = value.Items(whole.value)
			items = slices.Clone(items)
			for i, item := range items {
				items[i] = &printed{value: item}
			}
		}
		if !isList {
			items = []any{arg}
		}
		arguments, err := saltyaml.ParseArgList(items, nil, false)
		if err != nil {
			return given.spotOf("arg").errorf("%w", err)
		}
		secrets, err := r.revealSecrets(arguments.Secrets)
		if err != nil {
			return given.spotOf("arg").errorf("%w", err)
		}
		for key, v := range arguments.Keywords.All() {
			// A secret is text, whatever was printed.
			if !holdsAny(v, arguments.Secrets) {
				v = r.whole(v)
			}
			c.keywords.Set(key, v)
		}
		c.positional, c.secrets = arguments.Positional, slices.Concat(c.secrets, secrets)
	}
	for _, name := range []string{"kwarg", "args"} {
		written, _ := given.Delete(name)
		switch written := written.(type) {
		case *value.Dict:
			c.keywords.add(written, given.spotOf(name))
		case *printed:
			return given.spotOf(name).errorf("%s cannot be printed whole with {{ }}, since the event would then choose the arguments; name each one", name)
		default:
			more, err := r.arguments(written, given.spotOf(name))
			if err != nil {
				return err
			}
			for key, v := range more.All() {
				c.keywords.Set(key, v)
				c.keywords.spots[value.Str(key)] = more.spotOf(value.Str(key))
			}
		}
	}
	if r.has(value.NewList(c.keywords.Keys()...)) {
		return c.at.errorf("the name of an argument cannot be printed with {{ }}")
	}
	return nil
}

func (r *reaction) revealCall(c *call) {
	c.reported = r.revealedTexts(c.keywords.Dict, value.NewList(c.positional...))
	c.positional = r.reveal(value.NewList(c.positional...)).(*value.List).Items
	c.keywords.Dict = r.reveal(c.keywords.Dict).(*value.Dict)
}

type localArgs struct {
	Tgt         any    `arg:"tgt"`
	TgtType     string `arg:"tgt_type|expr_form"`
	Batch       string `arg:"batch"`
	MaxFailures string `arg:"max_failures"`
	// These are Salt's, and have no effect.
	Returner       any `arg:"ret"`
	ReturnerConfig any `arg:"ret_config"`
	ReturnerKwargs any `arg:"ret_kwargs"`
	Wait           any `arg:"timeout"`
}

func (r *reaction) job(c call, given settings) (Action, error) {
	tgt := given.At("tgt")
	if r.has(value.NewList(given.At("tgt_type"), given.At("expr_form"))) {
		return Action{}, given.spotOf("tgt_type").errorf("the type of a target cannot be printed with {{ }}")
	}
	given.Dict = r.reveal(given.Dict).(*value.Dict)
	a, err := bind[localArgs]("local."+c.function, nil, given)
	if err != nil {
		return Action{}, err
	} else if tgt == nil {
		return Action{}, nameError{c.at.errorf("local.%s needs the argument %q", c.function, "tgt")}
	}
	expression, err := r.target(tgt, a.TgtType)
	if err != nil {
		return Action{}, given.spotOf("tgt").errorf("%w", err)
	}
	if err := r.checkCommand(c); err != nil {
		return Action{}, err
	}
	r.revealCall(&c)
	return c.job(expression, batching{a.Batch, a.MaxFailures}, 0, given)
}
