// Package python runs a tree's own Python on the machine's python3, with a stand-in for Salt's package.
//
// The Python side is in runtime/. A request goes to it through a pipe, and while that is open it may ask
// back: for a key of the pillar, a file of the tree, or a call of a Go function.
package python

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/python/outline"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Options may be empty.
type Options struct {
	// Admit is called before a process starts, and may wait or refuse.
	Admit func() error
	// Confine returns a cell for the process that serves a test. Without it, no process is confined.
	Confine func() (Cell, error)
	// States may be nil.
	States States
}

// Cell keeps a process from changing the node.
type Cell interface {
	Env() []string
	Start(start func() error) error
	// TakeDenied returns what was refused since it was last called.
	TakeDenied() []string
	Close() error
}

// States are the state functions that are not in Python.
type States interface {
	Names() []string
	Has(name string) bool
	// Apply runs one, and returns its result in Salt's shape.
	Apply(ctx context.Context, env *function.Env, name string, positional []any, keywords *value.Dict) (any, error)
}

// Session is the Python of one job, or of one rendering on the master. Many goroutines may use one.
type Session struct {
	ctx     context.Context
	files   fs.FS
	options Options

	mu sync.Mutex
	// children holds the process that may change things, and under true the one that may not.
	children map[bool]*child
	closed   bool

	outlines  sync.Map // by folder, each a func() ([]outline.File, error)
	described sync.Map // by key, each a description
	respelt   sync.Map // the secrets whose other spellings are marked
}

// Open returns a session for the Python in files. It starts no process until one is needed, and ctx's end stops that.
func Open(ctx context.Context, files fs.FS, options Options) *Session {
	return &Session{ctx: ctx, files: files, options: options}
}

// Close lets the processes run their exit handlers, and ends them.
func (s *Session) Close() {
	s.mu.Lock()
	children := s.children
	s.children, s.closed = nil, true
	s.mu.Unlock()
	for _, c := range children {
		c.close()
	}
}

// child returns the process for env, which it starts if there is none or that has ended.
func (s *Session) child(env *function.Env) (*child, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	confined := env.Test && s.options.Confine != nil
	if s.closed || s.ctx.Err() != nil {
		return nil, errors.Join(errors.New("the job is over"), context.Cause(s.ctx))
	}
	if c := s.children[confined]; c != nil && !c.hasEnded() {
		return c, nil
	} else if c != nil {
		c.close()
		delete(s.children, confined)
	}
	if s.options.Admit != nil {
		if err := s.options.Admit(); err != nil {
			return nil, err
		}
	}
	var cell Cell
	if confined {
		var err error
		if cell, err = s.options.Confine(); err != nil {
			return nil, err
		}
	}
	c, err := startChild(env, cell)
	if err != nil {
		return nil, err
	}
	if s.children == nil {
		s.children = map[bool]*child{}
	}
	s.children[confined] = c
	return c, nil
}

func (s *Session) outline(folder string) ([]outline.File, error) {
	read, known := s.outlines.Load(folder)
	if !known {
		read, _ = s.outlines.LoadOrStore(folder, sync.OnceValues(func() ([]outline.File, error) { return outline.Read(s.files, folder) }))
	}
	return read.(func() ([]outline.File, error))()
}

// providers returns the files that may provide a function. To replace one that is built in, a file must spell it out.
func (s *Session) providers(env *function.Env, folder, name string) (paths []string, _ error) {
	files, err := s.outline(folder)
	module, _, _ := strings.Cut(name, ".")
	isBuiltIn := s.isBuiltIn(env, folder, name)
	if !isBuiltIn {
		if _, away := fs.Stat(s.files, "."); source.IsUnreadable(away) {
			return nil, away
		}
	}
	for _, f := range files {
		if f.MayDefine(name) || f.MayBe(module) && !isBuiltIn {
			paths, err = append(paths, f.Path), errors.Join(err, f.Err)
		}
	}
	return paths, err
}

func (s *Session) isBuiltIn(env *function.Env, folder, name string) bool {
	if folder == outline.Modules {
		return env.Functions[name].Name != ""
	}
	return folder == outline.States && s.options.States != nil && s.options.States.Has(name)
}

func (s *Session) builtIn(env *function.Env, folder string) []string {
	switch {
	case folder == outline.Modules:
		return env.Functions.Names()
	case folder == outline.States && s.options.States != nil:
		return s.options.States.Names()
	}
	return nil
}
