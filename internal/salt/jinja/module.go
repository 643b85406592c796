package jinja

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"orch/internal/salt/value"
)

// loader finds the files of one rendering. It follows Salt, where loading a file moves
// tpldir for all that is loaded after it, and where a name is looked up only once.
type loader struct {
	files           map[string]*file  // by the name as written
	modules         map[*file]*module // imported without context
	tpldir, tplfile string            // empty until a file is loaded
}

// load returns a file, or nil if it is not there.
func (r *renderer) load(name string) *file {
	l := &r.loader
	if known := l.files[name]; known != nil {
		return known
	}
	if l.files == nil {
		l.files, l.modules = map[string]*file{}, map[*file]*module{}
		top := r.file
		if len(r.callers) > 0 {
			top = r.callers[0].file
		}
		if l.tpldir, _ = r.lookupGlobal("tpldir").(string); l.tpldir == "" {
			l.tpldir = path.Dir(top.name)
		}
	}
	var found *file
	if first, _, _ := strings.Cut(name, "/"); first != "." && first != ".." {
		found = r.read(strings.TrimPrefix(path.Clean(name), "/"))
		l.tpldir = path.Dir(name)
	} else if found = r.read(path.Join(l.tpldir, name)); found == nil {
		// Salt stops here, although the file that was meant is plain.
		found = r.read(path.Join(path.Dir(r.file.name), name))
	}
	l.files[name], l.tplfile = found, name
	return found
}

func (r *renderer) lookupGlobal(name string) any { return r.lookup(&scope{}, name) }

func (r *renderer) read(name string) *file {
	if r.spend(stepsPerLoad); r.env.Load == nil || !fs.ValidPath(name) {
		return nil
	}
	text, err := r.env.Load(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		fail("cannot read the template %s: %w", name, err)
	}
	r.spend(len(text) / bytesScannedPerStep)
	r.enter(r.file)
	opened := r.open(name, text)
	r.leave()
	return opened
}

// loadFirst returns the first file that exists of one name or a list of them.
func (r *renderer) loadFirst(names any, optional bool) *file {
	candidates, isList := sequence(names)
	if !isList {
		candidates = []any{defined(names)}
	}
	var tried []string
	for _, candidate := range candidates {
		if isUndefined(candidate) {
			continue
		}
		name := as[string](candidate, "a template's name")
		if err := r.env.Reported.CheckPath(name, path.Dir(r.file.name)); err != nil {
			fail("%w", err)
		}
		if found := r.load(name); found != nil {
			return found
		}
		tried = append(tried, fmt.Sprintf("%q", name))
	}
	if !optional {
		fail("there is no template %s in the tree", strings.Join(tried, " or "))
	}
	return nil
}

// module is an imported file: what it defines, and what it wrote.
type module struct {
	file *file
	top  *scope
	out  *buffer
}

func (m *module) String() string { return m.out.text.String() }

// Attr returns a variable or macro from the top level of the file.
func (m *module) Attr(name string) (any, bool) {
	if found := m.top.find(name); found != nil && !found.imported && !strings.HasPrefix(name, "_") {
		return found.value, true
	}
	return nil, false
}

func (m *module) exported() []string {
	var names []string
	for _, b := range m.top.names {
		if _, ok := m.Attr(b.name); ok {
			names = append(names, b.name)
		}
	}
	return names
}

// module runs f. Without context it runs once, and all who import it share its values.
func (r *renderer) module(f *file, s *scope, withContext bool) *module {
	outer := &scope{}
	if withContext {
		outer = r.snapshot(s)
	} else if known := r.loader.modules[f]; known != nil {
		return known
	} else {
		outer.set("tplfile", r.loader.tplfile)
		outer.set("tpldir", r.loader.tpldir)
		outer.set("tpldot", strings.ReplaceAll(strings.TrimSuffix(r.loader.tpldir, "."), "/", "."))
	}
	made := &module{file: f}
	r.enter(f)
	r.capture(func() { made.top = r.run(f, outer) })
	r.leave()
	if made.out = r.captured; !withContext {
		r.loader.modules[f] = made
	}
	return made
}

type includeStatement struct {
	at
	names                 expr
	optional, withContext bool
}

func (i *includeStatement) exec(r *renderer, s *scope) flow {
	switch f := r.loadFirst(r.eval(i.names, s), i.optional); {
	case f == nil:
	case i.withContext:
		r.enter(f)
		r.run(f, s)
		r.leave()
	default:
		r.captured = r.module(f, s, false).out
		r.write(r.captured.text.String(), false)
	}
	return flowOn
}

type importedName struct{ name, alias string }

type importStatement struct {
	at
	name        expr
	alias       string         // for the whole file
	members     []importedName // for from ... import
	format      string         // "yaml", "json" or "text" for Salt's import_yaml and its kin
	withContext bool
}

func (i *importStatement) exec(r *renderer, s *scope) flow {
	imported := r.module(r.loadFirst(r.eval(i.name, s), false), s, i.withContext)
	if i.format != "" {
		s.set(i.alias, r.released(r.library.filters["load_"+i.format].invoke(r, []any{imported}, nil)))
	} else if i.alias != "" {
		s.bind(binding{name: i.alias, value: imported, imported: true})
	}
	for _, member := range i.members {
		s.bind(binding{name: member.alias, value: r.attribute(imported, member.name), imported: true})
	}
	return flowOn
}

// page is one run of a file together with the files that it extends. It is the variable "self".
type page struct {
	r      *renderer
	top    *scope
	parent *file
	blocks map[string][]placedBlock // by name, the child's first
}

type placedBlock struct {
	*blockStatement
	file *file
}

// run renders a file, and returns the names that it set.
func (r *renderer) run(f *file, outer *scope) *scope {
	p := &page{r: r}
	p.top = &scope{parent: outer, page: p}
	out, depth := r.out, len(r.callers)
	for {
		r.file, r.out, p.parent = f, out, nil
		for _, block := range f.blocks {
			if r.spend(stepsPerCall); p.blocks == nil {
				p.blocks = map[string][]placedBlock{}
			}
			p.blocks[block.name] = append(p.blocks[block.name], placedBlock{block, f})
		}
		if r.exec(f.body, p.top); p.parent == nil {
			r.callers = r.callers[:depth]
			return p.top
		}
		f = p.parent
		r.enter(f)
	}
}

type extendsStatement struct {
	at
	name expr
}

func (e *extendsStatement) exec(r *renderer, s *scope) flow {
	if s != s.page.top || s.page.parent != nil {
		fail("a template can extend one other, from its top level")
	}
	s.page.parent = r.loadFirst(r.eval(e.name, s), false)
	r.out = &buffer{} // from here on, only the parent's text counts
	return flowOn
}

type blockStatement struct {
	at
	name             string
	scoped, required bool
	body             []statement
}

func (b *blockStatement) exec(r *renderer, s *scope) flow {
	p := s.page
	if p.parent != nil {
		return flowOn
	}
	if !b.scoped {
		s = p.top
	}
	r.runBlock(p.blocks[b.name], s)
	return flowOn
}

// runBlock renders the first of versions, with the others behind super().
func (r *renderer) runBlock(versions []placedBlock, s *scope) {
	block := versions[0]
	if block.required {
		fail("the block %s is required, and no template fills it", block.name)
	}
	inner := s.child()
	if len(versions) > 1 {
		inner.set("super", r.blockFunction(versions[1:], s))
	}
	r.enter(block.file)
	r.exec(block.body, inner)
	r.leave()
}

func (r *renderer) blockFunction(versions []placedBlock, s *scope) closure {
	return func([]any, *value.Dict) any { return r.capture(func() { r.runBlock(versions, s) }) }
}

// Attr returns a function that renders a block.
func (p *page) Attr(name string) (any, bool) {
	versions, found := p.blocks[name]
	return p.r.blockFunction(versions, p.top), found
}

func (p *page) String() string { return "<TemplateReference>" }
