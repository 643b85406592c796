// Package jinja renders Jinja templates as Salt configures them: Python's values,
// strict undefined, loop controls, and Salt's own tags, filters and tests.
//
// Inside the package a fault is raised with [fail] and caught once, in
// [Environment.Render], which knows the file and line that were running.
package jinja

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"orch/internal/salt/mark/reported"
	"orch/internal/salt/mark/secret"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Func is a value that a template can call.
type Func func(positional []any, keywords *value.Dict) (any, error)

// Function is a [Func] that makes new texts of those that it is given.
type Function struct {
	Func
	Work Work
}

// Sealed is the encrypted values of a pillar, for which its templates hold words.
type Sealed interface {
	// In reports whether text has such a word.
	In(text string) bool
	// Open returns text with the values in place of their words.
	Open(text string) string
	// Seal returns a word for a text that was made of such a value, and any other as it is.
	Seal(text string) string
}

// Object is a value that answers x.name, x['name'] and 'name' in x.
type Object interface {
	Attr(name string) (any, bool)
}

// Container is an [Object] for which 'name' in x is narrower than x.name.
type Container interface {
	Contains(name string) bool
}

// Explainer is an [Object] that can say why it lacks a name.
type Explainer interface {
	Missing(name string) error
}

// Environment is what templates can reach. It may render many at once.
type Environment struct {
	// Load returns a template by its clean path in the tree. For one that is not
	// there, its error is [fs.ErrNotExist].
	Load func(name string) (string, error)
	// Cache may be nil.
	Cache *Cache
	// Globals are visible in every template, behind the variables given to Render.
	Globals map[string]any
	// Secrets, if set, learns the scalars that loaded YAML tags !secret, and what is made of a secret.
	Secrets *secret.Set
	// Reported, if set, learns what is made of the data of nodes, the output included.
	Reported *reported.Set
	// Sealed may be nil.
	Sealed Sealed
	// Fleeting, if set, is told when a template reads the clock or draws by chance.
	Fleeting func()
	// Host gives the file system behind filters such as file_hashsum. Without it they are refused.
	Host func() fs.FS
	// Holder, if set, keeps the values that a template prints out of its text.
	Holder Holder
}

// Render renders text, which is the file called name. Every file that it imports
// sees vars too, as in Salt. An error is a *[source.Error].
func (e *Environment) Render(ctx context.Context, name, text string, vars *value.Dict) (output Output, err error) {
	r := &renderer{ctx: ctx, env: e, library: sharedLibrary(), vars: vars, out: &buffer{}}
	defer func() {
		switch raised := recover().(type) {
		case nil:
		case failure:
			err = r.locate(raised.error)
		default:
			panic(raised)
		}
	}()
	top := r.open(name, text)
	r.out.text.Grow(len(text))
	r.out.marks = make([]mark, 0, 16)
	r.run(top, nil)
	if strings.HasSuffix(text, "\n") {
		r.append("\n")
	}
	r.finish()
	return r.out.output(top), nil
}

// Check reports the first syntax error, unknown filter or unknown test in text, without running it.
func Check(name, text string) error {
	parsed, err := parse(name, cleanText(text))
	if err != nil {
		return err
	}
	for _, used := range parsed.filters {
		if _, err := sharedLibrary().filter(used.name, used.isTest); err != nil {
			return &source.Error{Position: source.At(name, parsed.text, used.where()), Err: err}
		}
	}
	return nil
}

// renderer is the state of one call to Render.
type renderer struct {
	ctx     context.Context
	env     *Environment
	library *library
	vars    *value.Dict

	place            // what is running
	callers  []place // the macro calls, imports and includes that led there
	out      *buffer
	captured *buffer // what the last macro or block wrote
	loader   loader
	regexes  map[regexKey]*pyregex.Regexp

	spareCall *call

	rehearsing bool // work is being repeated on stand-ins
	crumbles   int  // how often a secret has been cut into pieces too short to mark

	steps, nextCheck int
}

// file is a parsed template under the name by which it was loaded.
type file struct {
	name string
	*template
}

type place struct {
	file *file
	line int
}

func (p place) position() source.Position {
	if p.file == nil {
		return source.Position{}
	}
	return source.At(p.file.name, p.file.text, p.line)
}

type failure struct{ error }

func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

// must fails with err, or else returns result.
func must[T any](result T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return result
}

// locate gives err its position, and names the line of the first file that led to it.
func (r *renderer) locate(err error) error {
	var located *source.Error
	if !errors.As(err, &located) || located != err { //nolint:errorlint // a wrapped position is only part of the message
		located = &source.Error{Position: r.position(), Err: err}
	}
	if len(r.callers) == 0 || r.callers[0].file.name == located.Position.File {
		return located
	}
	return &source.Error{Position: located.Position, Err: fmt.Errorf("%w (reached from %s)", located.Err, r.callers[0].position())}
}

// open parses a template, or finds it in the cache.
func (r *renderer) open(name, text string) *file {
	parsed, found := r.env.Cache.get(text)
	if !found {
		parsed = must(parse(name, cleanText(text)))
		r.env.Cache.add(text, parsed)
	}
	return &file{name, parsed}
}

// cleanText drops a byte order mark and, as Jinja does, makes every line end in \n.
func cleanText(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), "\r", "\n")
}
