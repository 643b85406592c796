// Package lint finds the faults of a state tree with no node and no master.
//
// It renders every SLS for a stand-in node. What fails only for lack of a real
// node's pillar, grains or functions is no finding; such a file is read line by line instead.
package lint

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"

	"orch/internal/kubernetes/addon"
	"orch/internal/kubernetes/planning"
	"orch/internal/plan"
	"orch/internal/plan/trigger"
	"orch/internal/salt/environment"
	"orch/internal/salt/function"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
)

// Options says what to check.
type Options struct {
	States fs.FS
	// MoreStates are further folders of the same tree, such as formulas. The first that has a file wins.
	MoreStates []fs.FS
	// Shipped is the tree that States is laid over. It is not checked itself, and may be nil.
	Shipped fs.FS
	// Pillar, if set, is checked too, and gives the stand-in node its pillar.
	Pillar fs.FS
	// Grains are laid over those of the stand-in node, which runs Debian.
	Grains *value.Dict
	// Env, if set, is the environment that the trees are.
	Env string
	// Words are the roles and IDs that a top file may name.
	Words []string
	// Ignore is as on the master.
	Ignore tree.Ignore
}

// Severity is "error" for what fails on a node, and "warning" for what is probably not meant.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one fault.
type Finding struct {
	Severity Severity
	// File is relative to its tree. A pillar's starts with "pillar:".
	File    string
	Line    int
	Message string
	// Text is the line as it is written.
	Text string
}

// Report is the outcome for a tree.
type Report struct {
	// Files is how many SLS files were checked.
	Files    int
	Findings []Finding
	// Partial says, for each file that could not be checked whole, what stopped it.
	Partial []Finding
	// Missing holds the state and execution functions that the tree uses and nothing provides, sorted.
	Missing []string
}

// Count returns how many findings have a severity.
func (r Report) Count(severity Severity) int {
	return len(slices.DeleteFunc(slices.Clone(r.Findings), func(f Finding) bool { return f.Severity != severity }))
}

// Tree checks a tree. Its error means that nothing could be checked.
func Tree(ctx context.Context, options Options) (Report, error) {
	base, states, err := newLinter(ctx, options)
	if err != nil {
		return Report{}, err
	} else if _, unlocked := fs.Stat(states.fs, addon.LockFile); len(states.own)+len(states.faults) == 0 && unlocked != nil && !hasTriggers(states.fs) {
		return Report{}, errors.New("there is no .sls file to check")
	}
	report := Report{Files: len(states.own)}
	if options.Pillar != nil {
		pillar, err := readPillar(options.Pillar, options.Ignore)
		if err != nil {
			return Report{}, err
		}
		report.Files += len(pillar.own)
		l := base.in(pillar, "pillar:")
		l.add(Error, errors.Join(pillar.faults...))
		l.add(Error, errors.Join(trigger.InPillar(pillar.fs, states.fs, "schedule")...))
		l.add(Warning, errors.Join(trigger.InPillar(pillar.fs, states.fs, "reactor", "beacons")...))
		base.node.Pillar = l.checkPillar()
		l.checkUpdate(base.node.Pillar, states.fs)
	}
	l := base.in(states, "")
	l.add(Error, errors.Join(states.faults...))
	for _, file := range states.own {
		l.add(Error, tree.WrittenSecret(file, states.text(file)))
	}
	l.checkStates(l.checkTriggers())
	l.checkMigrations()
	l.checkAddons()
	report.Findings, report.Partial = l.found.sorted()
	report.Missing = slices.Sorted(maps.Keys(l.found.missing))
	return report, ctx.Err()
}

// newLinter returns a linter that is in no tree yet, and the states.
func newLinter(ctx context.Context, options Options) (linter, *files, error) {
	known, err := catalog.Load()
	if err != nil {
		return linter{}, nil, err
	}
	states, err := readTree(options.Shipped, options.Ignore, append([]fs.FS{options.States}, options.MoreStates...)...)
	if err != nil {
		return linter{}, nil, err
	}
	node := standIn(known, options.Grains)
	node.Python = readPython(states.fs)
	if options.Env != "" {
		node.Environment = environment.Choice{States: options.Env}.For("")
	}
	found := &findings{all: map[Finding]Severity{}, partial: map[string]Finding{}, missing: map[string]bool{}}
	vocabulary := plan.NewVocabulary(planning.Extension())
	return linter{ctx: ctx, catalog: known, vocabulary: vocabulary, words: options.Words, found: found, node: node}, states, nil
}

// linter checks one tree.
type linter struct {
	ctx        context.Context
	catalog    catalog.Catalog
	vocabulary *plan.Vocabulary
	words      []string
	found      *findings
	node       function.Env
	tree       *files
	prefix     string
	// declared holds, for each ID and name that was rendered, its modules.
	declared map[string]map[string]bool
	// sketched holds the states of the files that vary, as far as their lines tell.
	sketched []sketch
}

func (l linter) in(checked *files, prefix string) *linter {
	l.tree, l.prefix, l.node.Files = checked, prefix, checked.fs
	return &l
}

// env returns the stand-in node, with data of its own for a template to change.
func (l *linter) env() *function.Env {
	env := l.node
	env.Grains, env.Pillar = value.DeepCopy(env.Grains), value.DeepCopy(env.Pillar)
	return &env
}

// add records a fault as certain.
func (l *linter) add(severity Severity, err error) {
	for _, err := range sls.Errors(err) {
		if f, shown := l.finding(err); shown && l.found.all[f] != Error {
			l.found.all[f] = severity
		}
	}
}

// finding returns err with no severity, and false if it is in the shipped tree.
func (l *linter) finding(err error) (Finding, bool) {
	at, message := position(err), err.Error()
	if fault, ok := errors.AsType[*source.Error](err); ok {
		_, rest, _ := strings.Cut(message, fault.Error()) // the later lines of a cycle
		message = fault.Err.Error() + rest
	} else {
		message = strings.TrimPrefix(message, at.String()+": ")
	}
	if strings.Contains(at.Text, "!secret") {
		at.Text = ""
	}
	mask := l.node.Secrets.Mask
	return Finding{File: l.prefix + at.File, Line: at.Line, Message: mask(message), Text: mask(strings.TrimSpace(at.Text))}, !l.tree.shipped[at.File]
}

// position returns where err points, also if only its text says so.
func position(err error) source.Position {
	if fault, ok := errors.AsType[*source.Error](err); ok {
		return fault.Position
	}
	place, _, _ := strings.Cut(err.Error(), ": ")
	file, line, _ := strings.Cut(place, ":")
	if number, err := strconv.Atoi(line); err == nil {
		return source.Position{File: file, Line: number}
	}
	return source.Position{}
}

// findings holds each fault once, though it is met from many files.
type findings struct {
	all     map[Finding]Severity
	partial map[string]Finding // by file
	missing map[string]bool
}

func (f *findings) sorted() (all, partial []Finding) {
	all = []Finding{}
	for finding, severity := range f.all {
		finding.Severity = severity
		all = append(all, finding)
	}
	partial = slices.AppendSeq([]Finding{}, maps.Values(f.partial))
	partial = slices.DeleteFunc(partial, func(doubt Finding) bool { return f.all[doubt] == Error })
	for _, list := range [][]Finding{all, partial} {
		slices.SortFunc(list, func(a, b Finding) int {
			return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Message, b.Message))
		})
	}
	// One fault can come with different hints, as it is met with different files.
	fault := func(f Finding) Finding { f.Message, _, _ = strings.Cut(f.Message, "; "); return f }
	return slices.CompactFunc(all, func(a, b Finding) bool { return fault(a) == fault(b) }), partial
}
