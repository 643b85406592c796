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

	"orch/internal/salt/function"
	"orch/minion/internal/modules/service"
	"orch/minion/internal/undo"
)

// Among the facts, a package's name stands for its versions, and this before its name for its hold.
const holdOf = "the hold of "

// halfInstalled is before the version of a package that is unpacked, but not configured.
const halfInstalled = "half of "

// UndoKind is the installed packages, and their holds.
func UndoKind() *undo.Kind {
	return &undo.Kind{Name: "packages", Look: lookAtPackages, Describe: describeUndo, Put: putPackages}
}

// subjects returns what a transaction changes. Of names, those that are installed may go or get another version.
func (p packages) subjects(installed *inventory, names []string, o options) []undo.Subject {
	old := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return installed.versions[name] == nil })
	if len(old) == 0 {
		return []undo.Subject{{Kind: UndoKind()}}
	}
	save := func(ctx context.Context, keep undo.Keep) error {
		if p.isApt() {
			return p.repack(ctx, keep, installed, old, o)
		}
		return p.checkOffered(ctx, installed, old, o)
	}
	return []undo.Subject{service.Bystanders(), {Kind: UndoKind(), Save: save}}
}

// freshenOnce fetches the package lists unless this job has, or the state forbids it.
func (p packages) freshenOnce(ctx context.Context, o options) {
	if o.Refresh != nil && *o.Refresh {
		o.Refresh = nil
	}
	_ = p.freshen(ctx, o) // The transaction says why it fails.
}

func (p packages) checkOffered(ctx context.Context, installed *inventory, names []string, o options) error {
	o.FromRepo = ""
	p.freshenOnce(ctx, o)
	offers, err := p.offers(ctx, names, undoOptions())
	for _, name := range names {
		// Of several, such as kernels, the old ones stay.
		if versions := installed.versions[name]; err == nil && len(versions) == 1 && !slices.Contains(offers[name].versions, versions[0]) {
			return fmt.Errorf("no repository offers %s %s any more", name, versions[0])
		}
	}
	return err
}

func lookAtPackages(ctx context.Context, env *function.Env, _ string) (undo.Facts, error) {
	p, installed, err := open(ctx, env)
	if err != nil {
		return nil, err
	}
	facts := make(undo.Facts, len(installed.versions))
	for name := range installed.versions {
		facts[name] = installed.version(name)
	}
	for name, version := range installed.broken {
		facts[name] = halfInstalled + version
	}
	holds, err := p.holds(installed)
	for _, name := range holds {
		facts[holdOf+name] = "held"
	}
	return facts, err
}

func describeUndo(r undo.Restoration) string {
	var steps []string
	for _, key := range slices.Sorted(maps.Keys(r.Facts)) {
		switch name, isHold := strings.CutPrefix(key, holdOf); {
		case isHold:
			steps = append(steps, holdVerb(r.Facts[key] != "")+" "+name)
		case r.Facts[key] == "":
			steps = append(steps, "remove "+name)
		default:
			steps = append(steps, "install "+name+" "+strings.TrimPrefix(r.Facts[key], halfInstalled))
		}
	}
	return strings.Join(steps, ", ")
}

func putPackages(ctx context.Context, env *function.Env, r undo.Restoration) (err error) {
	p, installed, err := open(ctx, env)
	if err != nil {
		return err
	}
	holds, err := p.holds(installed)
	if err != nil {
		return err
	}
	var lift, hold []string
	for _, name := range holds {
		_, moves := r.Facts[name]
		_, releases := r.Facts[holdOf+name]
		if moves || releases {
			lift = append(lift, name)
		}
		if moves && !releases && r.Facts[name] != "" {
			hold = append(hold, name)
		}
	}
	wanted := map[string][]string{}
	for key, fact := range r.Facts {
		if name, isHold := strings.CutPrefix(key, holdOf); !isHold {
			wanted[name] = strings.FieldsFunc(strings.TrimPrefix(fact, halfInstalled), func(r rune) bool { return r == ',' })
		} else if fact != "" {
			hold = append(hold, name)
		}
	}
	if err := p.setHolds(ctx, lift, false); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.setHolds(context.WithoutCancel(ctx), hold, true)) }()
	if err := p.installAgain(ctx, installed, wanted, r.Folder); err != nil {
		return err
	}
	return p.removeAgain(ctx, wanted)
}

// installAgain installs the versions that are wanted, from the folder if they were kept there.
func (p packages) installAgain(ctx context.Context, installed *inventory, wanted map[string][]string, folder string) error {
	var targets []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		for _, version := range wanted[name] {
			kept := filepath.Join(folder, repackedName(name, version))
			if _, err := os.Stat(kept); err == nil {
				targets = append(targets, kept)
			} else if !slices.Contains(installed.versions[name], version) {
				targets = append(targets, p.pin(name, version))
			}
		}
	}
	if len(targets) == 0 {
		return nil
	}
	if p.isApt() {
		if err := checkSpares(ctx, installed, targets, wanted); err != nil {
			return err
		}
	}
	return p.install(ctx, targets, undoOptions())
}

// undoOptions lets dnf bring back a version that an exclude hides.
func undoOptions() options { return options{DisableExcludes: "all"} }

// checkSpares refuses a transaction in which apt would also change what the job did not.
func checkSpares(ctx context.Context, installed *inventory, targets []string, wanted map[string][]string) error {
	// If it cannot be tried, the transaction itself says why.
	out, _ := run(ctx, append(aptGet(options{}, "--simulate", "--allow-downgrades", "install", "--"), targets...)...)
	for line := range strings.Lines(out) {
		words := strings.Fields(line)
		if len(words) < 2 || words[0] != "Inst" && words[0] != "Remv" {
			continue
		}
		name := installed.canonical(words[1])
		if _, meant := wanted[name]; !meant && installed.versions[name] != nil {
			return fmt.Errorf("that would change %s too, which has been installed or changed since", name)
		}
	}
	return nil
}

// removeAgain removes the versions that are not wanted. Unlike apt and dnf, dpkg and rpm take nothing else along.
func (p packages) removeAgain(ctx context.Context, wanted map[string][]string) error {
	installed, err := p.installed(ctx)
	if err != nil {
		return err
	}
	var unwanted []string
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		for _, version := range wanted[name] {
			if !slices.Contains(installed.versions[name], version) {
				return fmt.Errorf("the package manager succeeded, but did not install %s %s", name, version)
			}
		}
		extra := slices.DeleteFunc(slices.Clone(installed.versions[name]), func(v string) bool { return slices.Contains(wanted[name], v) })
		if p.isApt() {
			unwanted = append(unwanted, flags(len(extra) > 0 || installed.broken[name] != "", name)...)
			continue
		}
		for _, version := range extra {
			unwanted = append(unwanted, dnf{}.pin(name, version))
		}
	}
	switch {
	case len(unwanted) == 0:
		return nil
	case p.isApt():
		return apt{}.change(ctx, append([]string{"dpkg", "--remove", "--force-remove-reinstreq", "--"}, unwanted...))
	}
	return transact(ctx, append([]string{"rpm", "--erase", "--"}, unwanted...)...)
}

func (r rewrites) subjects() []undo.Subject {
	subjects := undo.Nothing()
	for _, file := range slices.Sorted(maps.Keys(r)) {
		subjects = append(subjects, undo.Path(file), undo.File(file))
	}
	return subjects
}
