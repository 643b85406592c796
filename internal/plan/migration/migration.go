// Package migration finds the migrations in a tree, and says which of their hooks are pending on a node.
package migration

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"orch/internal/salt/function/args"
	"orch/internal/salt/saltyaml"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
)

// Dir is where migrations are in the state tree.
const Dir = "migrations"

// PlanPrefix starts the name of a hook that is a plan, and not states for a node.
const PlanPrefix = "orch/"

const (
	settingsFile = "migration.yaml"
	// AfterMasters is the hook that other nodes run once those with the role "master" are done.
	AfterMasters = "post-control-plane"
	// Rollback is the hook that follows the undo of a turn. It is never pending, and is not in the ledger.
	Rollback = "rollback"
)

// Points returns the moments of a run at which hooks run.
func Points() []string {
	return []string{"pre-orchestration", "pre-reboot", "post-reboot", "init", "post-start-services", AfterMasters, "post-orchestration"}
}

// Names returns those that a hook can have.
func Names() []string { return append(Points(), Rollback) }

// SLS returns the name of a hook's file.
func SLS(migration, hook string) string { return path.Join(Dir, migration, hook) }

// Settings is what migration.yaml holds.
type Settings struct {
	Target      string `arg:"tgt"`
	Disruptive  bool   `arg:"disruptive"`
	Description string `arg:"description"`
	// Optional lets a range be passed over where the pillar lacks its releases.
	Optional bool `arg:"optional"`
	// IfPillar is a key of the pillar, without which the migration is passed over.
	IfPillar string `arg:"if_pillar"`
}

// Migration is one directory.
type Migration struct {
	Name string
	Settings
	OneOff bool
	// From and To index the releases, unless it is a one-off.
	From, To int
	// Hooks are such as "init" and "orch/init".
	Hooks []string
	// RollbackHooks are "rollback" and "orch/rollback", if it has them.
	RollbackHooks []string
	// Skipped is set if the pillar turns it off.
	Skipped bool
	// Unasked is set if the pillar lacks its IfPillar.
	Unasked bool
}

// Discover returns the migrations that are sound in the order that they run: ranges
// by release, then one-offs by name. The error tells of each of the others.
func Discover(tree fs.FS, pillar *value.Dict) ([]*Migration, error) {
	found, faults := readAll(tree, pillar, func(m *Migration) bool { return !m.Skipped && !m.Unasked })
	return found, errors.Join(faults...)
}

// Check returns what Discover refuses, and what it would if the pillar turned every migration on.
func Check(tree fs.FS, pillar *value.Dict) []error {
	_, faults := readAll(tree, pillar, func(*Migration) bool { return true })
	return faults
}

// readAll looks for stray files in the migrations that matter.
func readAll(tree fs.FS, pillar *value.Dict, matters func(*Migration) bool) ([]*Migration, []error) {
	releases, err := ReadReleases(pillar)
	if err != nil {
		return nil, []error{err}
	}
	skip, err := skipList(pillar)
	if err != nil {
		return nil, []error{err}
	}
	entries, err := fs.ReadDir(tree, Dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, []error{err}
	}
	var ranges, oneOffs []*Migration
	var names []string
	files, faults := newReader(tree), misplaced(tree, releases)
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() && !isLitter(name) {
			faults = append(faults, files.loose(name))
		}
		if !entry.IsDir() || isLitter(name) {
			continue
		}
		names = append(names, name)
		m, err := read(tree, name, releases)
		if !slices.Contains(skip, name) {
			faults = append(faults, err)
		}
		if m == nil {
			continue
		}
		m.Skipped, m.Unasked = slices.Contains(skip, name), !m.AskedBy(pillar)
		if matters(m) {
			faults = append(faults, files.strays(m)...)
		}
		if m.OneOff {
			oneOffs = append(oneOffs, m)
		} else {
			ranges = append(ranges, m)
		}
	}
	slices.SortFunc(ranges, func(a, b *Migration) int { return cmp.Or(a.To-b.To, a.From-b.From) })
	found := slices.Concat(ranges, oneOffs)
	faults = append(faults, checkSkips(skip, names), checkSection(pillar, releases, names, found))
	return found, slices.DeleteFunc(faults, func(err error) bool { return err == nil })
}

// AskedBy reports whether a pillar has what the migration's if_pillar wants, if anything.
func (m *Migration) AskedBy(pillar *value.Dict) bool {
	wish, _ := value.Lookup(pillar, m.IfPillar, ":")
	return m.IfPillar == "" || value.Truthy(wish)
}

// read returns nil and no error for an optional range that does not apply.
func read(tree fs.FS, name string, releases Releases) (*Migration, error) {
	at := source.Position{File: path.Join(Dir, name)}
	settings, err := readSettings(tree, path.Join(at.File, settingsFile))
	if err != nil {
		return nil, err
	}
	m := &Migration{Name: name, Settings: settings}
	var isRange bool
	m.From, m.To, isRange = releases.split(name)
	switch {
	case strings.ContainsAny(name, ",*?[ "):
		return nil, at.Errorf("a migration's name cannot hold a space, a comma or a wildcard; rename it")
	case isRange && m.From >= m.To:
		return nil, at.Errorf("%s does not come before %s in the pillar \"releases\"; a range is named <from>-<to>", releases[m.From], releases[m.To])
	case !isRange && m.Optional && m.Target != "" && !strings.ContainsAny(name, "0123456789"):
		return nil, at.Errorf("optional is for a range whose releases may be missing, and a one-off with it would never run; take it out of %s", settingsFile)
	case !isRange && m.Optional:
		return nil, nil
	case !isRange && m.Target == "" && misnamedSettings(tree, at.File) != "":
		return nil, source.Position{File: misnamedSettings(tree, at.File)}.Errorf("it is never read; name it %s", settingsFile)
	case !isRange && m.Target == "":
		return nil, at.Errorf("the name is not two of the releases (%s), and there is no %s with a tgt to make it a one-off; "+
			"rename it, add that file, or list it in the pillar migrations:skip", cmp.Or(releases.String(), "the pillar has none"), settingsFile)
	}
	m.OneOff = !isRange
	m.Hooks, m.RollbackHooks = hooksAt(tree, name, Points()...), hooksAt(tree, name, Rollback)
	return m, nil
}

// hooksAt returns those that a migration has at some points.
func hooksAt(tree fs.FS, name string, points ...string) (hooks []string) {
	for _, point := range points {
		for _, hook := range []string{point, PlanPrefix + point} {
			if _, err := fs.Stat(tree, SLS(name, hook)+".sls"); err == nil {
				hooks = append(hooks, hook)
			}
		}
	}
	return hooks
}

// misnamedSettings returns the path of a file in dir that was meant to be migration.yaml, or "".
func misnamedSettings(tree fs.FS, dir string) string {
	entries, _ := fs.ReadDir(tree, dir) // it is only for a better message
	for _, entry := range entries {
		if name := entry.Name(); name != settingsFile && intended(name) == settingsFile && looksRunnable(name) && !isLitter(name) {
			return path.Join(dir, name)
		}
	}
	return ""
}

func readSettings(tree fs.FS, file string) (Settings, error) {
	at := source.Position{File: file}
	data, err := fs.ReadFile(tree, file)
	if errors.Is(err, fs.ErrNotExist) {
		return Settings{}, nil
	} else if err != nil {
		return Settings{}, err
	}
	loaded, err := saltyaml.LoadNames(source.Text(data))
	if err != nil {
		return Settings{}, at.Errorf("%w", err)
	}
	keys, isDict := loaded.(*value.Dict)
	if !isDict && loaded != nil {
		return Settings{}, at.Errorf("want keys such as tgt: pool, not a %s", value.TypeName(loaded))
	}
	params := args.Params[Settings]()
	if unknown := args.Unknown(params, keys); len(unknown) > 0 {
		return Settings{}, at.Errorf("there is no key %q%s", unknown[0], suggest.Hint(unknown[0], args.Names(params)))
	}
	settings, err := args.Bind[Settings](params, nil, keys)
	if err != nil {
		return Settings{}, at.Errorf("%w", err)
	}
	return settings, nil
}
