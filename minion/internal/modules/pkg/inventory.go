package pkg

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"orch/internal/salt/function"
	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

// inventory is the installed packages at one moment. It is never changed once read.
type inventory struct {
	versions  map[string][]string // oldest first; rpm can hold several kernels
	providers map[string][]string // the installed packages that provide each name
	native    []string            // the architecture suffixes that a name does not need
	obsoleted map[string][]string // rpm: the versions of each name that installed packages replace, such as "< 2", or "" for all

	// Only dpkg has these.
	held     []string
	broken   map[string]string // unpacked, but not configured
	leftover map[string]string // removed, but for their configuration files
}

func newInventory() *inventory {
	return &inventory{
		versions: map[string][]string{}, providers: map[string][]string{}, obsoleted: map[string][]string{},
		broken: map[string]string{}, leftover: map[string]string{},
	}
}

func (i *inventory) canonical(name string) string {
	for _, suffix := range i.native {
		name = strings.TrimSuffix(name, suffix)
	}
	return name
}

func (i *inventory) version(name string) string { return strings.Join(i.versions[name], ",") }

// matching returns the keys of packages that a name or a glob stands for.
func matching[V any](packages map[string]V, pattern string) []string {
	if _, found := packages[pattern]; found {
		return []string{pattern}
	} else if !glob.IsPattern(pattern) {
		return nil
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(packages)), func(name string) bool { return !glob.Match(pattern, name) })
}

func oldAndNew(before, after any) *value.Dict { return value.NewDict("old", before, "new", after) }

// changesSince returns {name: {old, new}} for each package that differs.
func (i *inventory) changesSince(before *inventory) *value.Dict {
	changed := map[string]*value.Dict{}
	for _, side := range []*inventory{before, i} {
		for name := range side.versions {
			if before.version(name) != i.version(name) {
				changed[name] = oldAndNew(before.version(name), i.version(name))
			}
		}
	}
	for name, version := range before.broken {
		if i.broken[name] == "" && changed[name] == nil {
			changed[name] = oldAndNew(version, "")
		}
	}
	return value.FromMap(changed)
}

// memory is what one job has learnt. Each fact is kept with a stamp of the files that
// it came from, so that it is never stale, whatever program changed them.
type memory struct {
	sync.Mutex
	database         []string
	installed        *inventory
	installedStamp   string
	refreshed        bool
	refreshedAtStamp string
}

type memoryKey struct{}

// packages is a node's package manager, as one job sees it.
type packages struct {
	manager
	env    *function.Env
	memory *memory
}

// open returns the node's packages, and those that are installed now.
func open(ctx context.Context, env *function.Env) (packages, *inventory, error) {
	m, err := managerFor(env)
	if err != nil {
		return packages{}, nil, err
	}
	kept, _ := env.Memo.LoadOrStore(memoryKey{}, &memory{})
	p := packages{m, env, kept.(*memory)}
	installed, err := p.installed(ctx)
	return p, installed, err
}

func (p packages) installed(ctx context.Context) (_ *inventory, err error) {
	m := p.memory
	m.Lock()
	defer m.Unlock()
	if m.database == nil {
		if m.database, err = p.database(ctx); err != nil {
			return nil, err
		}
	}
	if now := stamp(m.database); m.installed == nil || now != m.installedStamp {
		m.installedStamp = now
		if m.installed, err = p.query(ctx); err != nil {
			m.installed = nil
		}
	}
	return m.installed, err
}

// freshen fetches the package lists, unless this job already has.
func (p packages) freshen(ctx context.Context, o options) error {
	m := p.memory
	m.Lock()
	defer m.Unlock()
	now := stamp(p.repositories())
	wanted := !m.refreshed || now != m.refreshedAtStamp
	if m.refreshed && wanted {
		o.CacheValidTime = 0 // However young the lists are, they are of other repositories.
	}
	if o.Refresh != nil {
		wanted = *o.Refresh
	}
	if !wanted || p.env.Test {
		return nil
	}
	err := p.refreshWhole(ctx, o)
	m.refreshed, m.refreshedAtStamp = err == nil, now
	return err
}

// refreshWhole remembers a refresh that failed, since the lists that it did fetch make them all look young.
func (p packages) refreshWhole(ctx context.Context, o options) error {
	pending := filepath.Join(p.env.Node.CacheDir(), "unrefreshed", "lists")
	if _, err := os.Stat(pending); err == nil {
		o.CacheValidTime = 0
	}
	if err := p.refresh(ctx, o); err != nil {
		return errors.Join(err, rewrites{pending: "pending\n"}.write(p.env.Secrets))
	}
	return os.RemoveAll(pending)
}

// changing runs a transaction and returns what it changed, also when it fails.
func (p packages) changing(ctx context.Context, transaction func() error) (*value.Dict, error) {
	before, err := p.installed(ctx)
	if err != nil {
		return value.NewDict(), err
	}
	failure := transaction()
	after, err := p.installed(context.WithoutCancel(ctx))
	if err != nil {
		return value.NewDict(), err
	}
	return after.changesSince(before), failure
}

func filesMatching(globs ...string) []string {
	var files []string
	for _, pattern := range globs {
		found, _ := filepath.Glob(pattern) // Our patterns are well formed.
		files = append(files, found...)
	}
	return files
}

func stamp(globs []string) string {
	var text strings.Builder
	for _, file := range filesMatching(globs...) {
		if info, err := os.Stat(file); err == nil && info.Size() > 0 {
			fmt.Fprintln(&text, file, info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}
