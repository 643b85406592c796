package lint

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"orch/internal/kubernetes/addon"
	"orch/internal/plan/migration"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Addons returns the add-ons of every release whose content can be told with no node. Options.Pillar must be set.
func Addons(ctx context.Context, options Options) ([]addon.Addon, error) {
	base, states, err := newLinter(ctx, options)
	if err != nil {
		return nil, err
	}
	files, err := readPillar(options.Pillar, options.Ignore)
	if err != nil {
		return nil, err
	}
	l := base.in(files, "pillar:")
	pillar, err := sls.Pillar(ctx, l.env(), sls.PillarOptions{})
	if err != nil {
		return nil, fmt.Errorf("the pillar does not render: %s", l.node.Secrets.Mask(err.Error()))
	}
	return lockable(pillar, states.fs)
}

func lockable(pillar *value.Dict, states fs.FS) ([]addon.Addon, error) {
	releases, err := migration.ReadReleases(pillar)
	var all []addon.Addon
	for _, release := range releases {
		addons, fault := addon.Of(pillar, release, states)
		all, err = append(all, addons...), errors.Join(err, fault)
	}
	return slices.DeleteFunc(all, func(a addon.Addon) bool { return a.SHA256 == "" }), err
}

// checkAddons holds the add-ons against the lock file, if the tree has one.
func (l *linter) checkAddons() {
	at := source.Position{File: addon.LockFile}
	data, err := fs.ReadFile(l.tree.fs, addon.LockFile)
	addons, fault := lockable(l.node.Pillar, l.tree.fs)
	if errors.Is(err, fs.ErrNotExist) {
		if len(addons) > 0 {
			l.doubt(at.Errorf("the add-ons are not checked until `orchctl addons lock` has written this file"))
		}
		return
	}
	lock, malformed := addon.ParseLock(data)
	if faults := sls.Errors(errors.Join(err, malformed, fault)); len(faults) > 0 {
		l.add(Error, at.Errorf("%w", faults[0]))
		return
	}
	if !l.node.Pillar.Has("releases") {
		l.checkLockedFiles(lock, at)
	}
	for _, a := range addons {
		if added, err := lock.Add(a); err != nil {
			l.add(Error, at.Errorf("%w", err))
		} else if added {
			l.add(Error, at.Errorf("the add-on %s is not locked with version %q and manifest_version %d; run `orchctl addons lock`", a.Name, a.Version, a.ManifestVersion))
		}
	}
}

// checkLockedFiles is what can be told with no pillar: a manifest must be one that was locked.
func (l *linter) checkLockedFiles(lock addon.Lock, at source.Position) {
	l.doubt(at.Errorf("the add-ons' numbers are not checked, because no pillar lists any release"))
	for _, name := range slices.Sorted(maps.Keys(lock)) {
		for _, locked := range lock[name] {
			file, inTree := locked.File()
			manifest, err := fs.ReadFile(l.tree.fs, file)
			sum := addon.Sum(manifest)
			if inTree && err == nil && !slices.ContainsFunc(lock[name], func(a addon.Addon) bool { return a.SHA256 == sum }) {
				l.add(Error, at.Errorf("%s has changed since the add-on %s was locked; raise its version or its manifest_version, then run `orchctl addons lock`", file, name))
			}
		}
	}
}
