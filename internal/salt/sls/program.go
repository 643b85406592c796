// Package sls compiles a tree of SLS files as Salt does: Jinja, then YAML, then
// a list of states with their requisites resolved. It also reads top files and pillar.
package sls

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Program is a compiled set of SLS files.
type Program struct {
	// Chunks is in the order to run: each comes after what it requires, watches or reacts to.
	Chunks   []*Chunk
	Warnings []string
}

// Chunk is one call of a state function.
type Chunk struct {
	ID, SLS, Name    string
	Module, Function string
	// Args holds "name", the guards and the function's own arguments, without
	// requisites, "names" and "order". Chunks may share the values in it.
	Args *value.Dict
	// Position is the line that names the function.
	Position   source.Position
	Requisites []Requisite

	state     *state
	arguments []argument // each key once
	order     float64
	slots     map[value.TextID]bool
	// looksBefore are the targets of prereqs that can be looked at just before this chunk.
	looksBefore []*Chunk
}

// Requisite is one entry under a requisite keyword, such as "- file: /etc/motd".
type Requisite struct {
	// Kind is require, watch, onchanges or onfail, each also with _any; onfail_all;
	// listen; or prereq, where this chunk goes first if a target is about to change.
	// An _in form appears on the chunk that it names, as the plain form.
	Kind string
	// Targets are indexes into Program.Chunks. Requisites may share the slice.
	Targets []int
	// Inverted is set when the target wrote it, in an _in form.
	Inverted bool
	// Err is set for a listen that matches nothing, and the state must then fail
	// with it. Any other requisite that matches nothing does not compile.
	Err error
}

// ArgPosition returns the line of an argument, or else the chunk's own.
func (c *Chunk) ArgPosition(key string) source.Position {
	if i := indexOf(c.arguments, key); i >= 0 {
		return c.arguments[i].at.position()
	}
	return c.Position
}

// Compile renders the named SLS files, and those that they include, with vars as
// extra template variables. It refuses a cycle. Its error may join several.
func Compile(ctx context.Context, env *function.Env, names []string, vars *value.Dict) (*Program, error) {
	c := newCompiler(ctx, env, vars)
	c.load(names)
	return c.compile()
}

// CompileExcluding is [Compile] with what an exclude declaration holds, or SLS names between commas.
// It is for a run on a node, and also warns of what that leaves unheeded.
func CompileExcluding(ctx context.Context, env *function.Env, names []string, exclude any) (*Program, error) {
	c := newCompiler(ctx, env, nil)
	c.load(names)
	if text, ok := exclude.(string); ok {
		exclude = value.ListOf(strings.Split(text, ","))
	}
	if exclude != nil {
		c.readExcludes(exclude, location{})
	}
	program, err := c.compile()
	if err == nil {
		program.Warnings = append(program.Warnings, program.unheeded(env)...)
	}
	return program, err
}

// Single returns the program of one state, whose ID is its name.
func Single(moduleFunction, name string, keywords *value.Dict) (*Program, error) {
	if !strings.Contains(moduleFunction, ".") {
		return nil, fmt.Errorf("%q is not a state function; write it as module.function", moduleFunction)
	}
	arguments := value.NewList()
	for key, v := range keywords.All() {
		arguments.Append(value.NewDict(key, v))
	}
	c := newCompiler(context.Background(), &function.Env{}, nil)
	if s := c.readState(&unit{}, name, value.NewDict(moduleFunction, arguments), location{}); s != nil {
		c.add(s)
	}
	return c.compile()
}

// compiler holds a set of SLS files on its way to a [Program].
type compiler struct {
	tree       *tree
	vars       *value.Dict
	units      map[string]*unit // by path
	states     []*state         // a file's own come before those that it includes
	byID       map[string]*state
	extensions []*state
	excludes   []reference
	nextOrder  int
	slots      map[value.TextID]bool
	errs       []error
	warnings   []error
}

// Salt numbers states from here, so that an order that is written out usually comes first.
const firstOrder = 10000

// Past this many errors, more would only bury the first.
const maxErrors = 20

func newCompiler(ctx context.Context, env *function.Env, vars *value.Dict) *compiler {
	files := newTree(ctx, env)
	files.how.slots = true
	return &compiler{
		tree: files, vars: vars, nextOrder: firstOrder,
		units: map[string]*unit{}, byID: map[string]*state{}, slots: map[value.TextID]bool{},
	}
}

func (c *compiler) fail(at location, format string, a ...any) {
	c.errs = append(c.errs, at.errorf(format, a...))
}

func (c *compiler) warn(at location, format string, a ...any) {
	c.warnings = append(c.warnings, at.errorf(format, a...))
}

// hint returns the answer of suggest, which reads every state, until there have been very many faults.
func (c *compiler) hint(suggest func() string) string {
	if len(c.errs)+len(c.warnings) >= 10*maxErrors {
		return ""
	}
	return suggest()
}

func (c *compiler) err() error {
	if more := len(c.errs) - maxErrors; more > 0 {
		return errors.Join(append(c.errs[:maxErrors:maxErrors], fmt.Errorf("and %d more errors", more))...)
	}
	return errors.Join(c.errs...)
}

func (c *compiler) compile() (*Program, error) {
	// After a failed stage, the next would only report what follows from it.
	for _, stage := range []func(){c.applyExtensions, c.invertRequisites} {
		if len(c.errs) == 0 {
			stage()
		}
	}
	if len(c.errs) > 0 {
		return nil, c.err()
	}
	program := &Program{Chunks: c.link(c.chunks())}
	if len(c.errs) > 0 {
		return nil, c.err()
	}
	for _, warning := range c.warnings {
		program.Warnings = append(program.Warnings, warning.Error())
	}
	return program, nil
}
