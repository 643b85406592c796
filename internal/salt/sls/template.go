package sls

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/function/stock"
	"orch/internal/salt/jinja"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

const maxSource = 64 << 20

// Template renders text as Jinja, with what Salt gives a template and with vars.
// name is its path in the tree. As in Salt, it has no tpldir unless vars do.
func Template(ctx context.Context, env *function.Env, name, text string, vars *value.Dict) (string, error) {
	output, err := renderJinja(ctx, env, name, text, vars, rendering{placeless: true})
	// Every node can read the tree, but text may also be the contents of a state, with a secret in it.
	if env.Secrets.Holds(output.Text) && output.WithoutSecrets() == output.Text {
		if stored, _ := read(env.Files, name); stored == source.Text([]byte(text)) {
			env.Secrets.AddPublic(output.Text)
		}
	}
	return output.Text, err
}

// TemplateHolding is [Template] with tpldir, and a holder of the values that it prints, which may be nil.
func TemplateHolding(ctx context.Context, env *function.Env, name, text string, vars *value.Dict, holder jinja.Holder) (jinja.Output, error) {
	return renderJinja(ctx, env, name, text, vars, rendering{holder: holder})
}

// rendering holds what only some templates need.
type rendering struct {
	holder jinja.Holder
	slots  bool // it is an SLS of the state tree, and the slots that it spells out are sealed
	// placeless leaves out tpldir and its kin.
	placeless bool
}

func (r rendering) prepare(text string) string {
	if r.slots {
		return sealSlots(text)
	}
	return text
}

func renderJinja(ctx context.Context, env *function.Env, name, text string, vars *value.Dict, how rendering) (jinja.Output, error) {
	if env.Reported.Has(text) {
		return jinja.Output{}, fmt.Errorf("%s: what a node reported cannot be run as a template; hand it over as a variable", name)
	}
	outbox := &function.Outbox{}
	all := value.NewDictFor(5 + vars.Len())
	all.SetPairs(
		"salt", functions{ctx: ctx, env: env, effort: &effort{}, outbox: outbox},
		"grains", cmp.Or(env.Grains, value.NewDict()),
		"pillar", cmp.Or(env.Pillar, value.NewDict()),
		"opts", env.Opts(),
		"saltenv", environment.Of(env.Environment),
	)
	if !how.placeless {
		all.SetPairs("tplfile", name, "tplpath", name, "tpldir", path.Dir(name), "tpldot", strings.ReplaceAll(folder(name), "/", "."))
	}
	all.Update(vars)
	templates := jinja.Environment{
		Cache: env.Templates, Secrets: env.Secrets, Reported: env.Reported, Sealed: env.Sealed, Fleeting: env.Fleeting, Holder: how.holder,
		Load: func(name string) (string, error) {
			env.AwaitInTree(name)
			text, err := read(env.Files, name)
			return how.prepare(text), err
		},
	}
	if env.Node != nil {
		templates.Host = func() fs.FS {
			env.AwaitAll()
			return os.DirFS("/")
		}
	}
	output, err := templates.Render(ctx, name, text, all)
	if unsent := outbox.Flush(ctx); unsent != nil && err == nil {
		return jinja.Output{}, fmt.Errorf("%s: its events were not sent: %w", name, unsent)
	}
	return output, err
}

// slsVars returns the variables that only an SLS file has, with extra over them.
func slsVars(name, file string, extra *value.Dict) *value.Dict {
	dir := folder(file)
	vars := value.NewDict("sls", name, "slspath", dir,
		"slsdotpath", strings.ReplaceAll(dir, "/", "."),
		"slscolonpath", strings.ReplaceAll(dir, "/", ":"),
		"sls_path", strings.ReplaceAll(dir, "/", "_"))
	vars.Update(extra)
	return vars
}

// folder returns the directory of a file, which is "" at the root.
func folder(file string) string {
	dir, _ := path.Split(file)
	return strings.TrimSuffix(dir, "/")
}

func read(files fs.FS, name string) (string, error) {
	if files == nil {
		return "", fs.ErrNotExist
	}
	if info, err := fs.Stat(files, name); err == nil && info.Size() > maxSource {
		return "", fmt.Errorf("%s is larger than the limit of %d MiB for an SLS file or a template", name, maxSource>>20)
	}
	data, err := fs.ReadFile(files, name)
	return source.Text(data), err
}

// functions is `salt` in a template or, with a prefix, a module such as `salt.pillar`.
type functions struct {
	ctx    context.Context
	env    *function.Env
	effort *effort
	outbox *function.Outbox
	prefix string // "pillar."
}

// Attr returns a function or a module.
func (f functions) Attr(name string) (any, bool) {
	name = f.prefix + name
	if !strings.Contains(name, ".") {
		if name == "get" { // the method of a dict
			return jinja.Func(f.get), true
		}
		return functions{f.ctx, f.env, f.effort, f.outbox, name + "."}, f.mayHaveModule(name)
	}
	found, err := f.env.Find(name)
	// These work without their program, so they can be called even where they are not `in salt`.
	worksAnyway := strings.HasPrefix(name, "dig.") || name == "cron.raw_cron"
	if f.env.Lacks(name, err) || !worksAnyway && f.env.Hides(found) {
		return nil, false
	} else if err != nil {
		return jinja.Func(func([]any, *value.Dict) (any, error) { return nil, err }), true
	}
	work := workOf(name)
	if found.InPython {
		work = jinja.Acts
	}
	return jinja.Function{Work: work, Func: func(positional []any, keywords *value.Dict) (any, error) {
		if err := checkCall(f.env.Reported, name, keywords); err != nil {
			return nil, err
		}
		if name == "random.get_str" && f.env.Fleeting != nil {
			f.env.Fleeting()
		}
		// Events are stored before the template does anything else that may act.
		ctx := f.ctx
		if name == "event.send" && !found.InPython {
			ctx = f.outbox.Gathering(ctx)
		} else if !found.NeedsNoNode() {
			if err := f.outbox.Flush(ctx); err != nil {
				return nil, fmt.Errorf("the events before this were not sent: %w", err)
			}
		}
		return f.effort.spend(name, func() (any, error) { return function.Lenient(found.Call(ctx, f.env, positional, keywords)) })
	}}, true
}

// workOf says what a function does with the texts that it is given.
func workOf(name string) jinja.Work {
	switch name {
	case "slsutil.serialize":
		return jinja.Serializes
	case "slsutil.deserialize", "slsutil.banner", "slsutil.findup", "random.hash", "file.basename", "file.dirname", "file.join", "file.normpath", "test.echo":
		return jinja.Rewrites
	}
	switch module, _, _ := strings.Cut(name, "."); module {
	case "hashutil":
		return jinja.Rewrites
	case "config", "cp", "defaults", "grains", "log", "match", "mine", "pillar", "saltutil", "slsutil":
		return jinja.Picks
	}
	return jinja.Acts
}

// Contains reports whether there is such a function. A module does not count.
func (f functions) Contains(name string) bool {
	_, found := f.Attr(name)
	if !found || !strings.Contains(f.prefix+name, ".") {
		return false
	}
	own, _ := f.env.Find(f.prefix + name)
	return !f.env.Hides(own)
}

func (f functions) mayHaveModule(module string) bool {
	prefix := module + "."
	for name := range f.env.Functions {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	if stock.HasModule(module) || f.env.Python != nil && f.env.Python.HasModule(module) {
		return true
	} else if f.env.Files == nil {
		return false
	}
	// Python may go by another name than its file's, and Find has the message for it.
	own, _ := fs.ReadDir(f.env.Files, "_modules")
	return slices.ContainsFunc(own, func(entry fs.DirEntry) bool {
		return entry.Name() == module || strings.HasPrefix(entry.Name(), prefix) || path.Ext(entry.Name()) == ".py"
	})
}

func (f functions) get(positional []any, _ *value.Dict) (any, error) {
	positional = append(positional, nil, nil)
	if found, ok := f.Attr(value.Str(positional[0])); ok {
		return found, nil
	}
	return positional[1], nil
}

// Missing says why Attr found nothing.
func (f functions) Missing(name string) error {
	if !strings.Contains(f.prefix+name, ".") {
		var modules []string
		for known := range f.env.Functions {
			module, _, _ := strings.Cut(known, ".")
			modules = append(modules, module)
		}
		return fmt.Errorf("%w in a module %q%s", function.ErrNoFunction, name, suggest.Hint(name, modules))
	}
	_, err := f.env.Find(f.prefix + name)
	return err
}
