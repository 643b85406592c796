package trigger

import (
	"errors"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"

	"orch/internal/plan"
	"orch/internal/salt/function/catalog"
	"orch/internal/salt/jinja"
	"orch/internal/salt/sls"
	"orch/internal/salt/source"
	"orch/internal/salt/source/suggest"
)

// unknown is what a reaction is taken to print where there is no event.
const unknown = "unknown-until-an-event"

// Check returns the reactions that the rules name, and what would go wrong in a tree once the entries act.
func (s *Set) Check(tree fs.FS) (reactions []string, faults []error) {
	var actions []Action
	for _, rule := range s.Rules {
		files, missing := rule.Reactions(tree)
		reactions, faults = append(reactions, files...), append(faults, missing...)
	}
	reactions = slices.Compact(slices.Sorted(slices.Values(reactions)))
	for _, file := range reactions {
		sketched, broken := sketch(tree, file)
		actions, faults = append(actions, sketched...), append(faults, broken...)
	}
	for _, schedule := range s.Schedules {
		actions = append(actions, schedule.Action)
	}
	if len(actions) == 0 {
		return reactions, faults
	}
	known, err := catalog.Load()
	if err != nil {
		return reactions, append(faults, err)
	}
	for _, action := range actions {
		if err := action.check(tree, known); err != nil {
			faults = append(faults, err)
		}
	}
	return reactions, faults
}

// sketch reads a reaction with all its branches at once.
func sketch(tree fs.FS, file string) ([]Action, []error) {
	text, isTemplate, err := readReaction(tree, file)
	if err == nil && isTemplate {
		err = jinja.Check(file, text)
	}
	if err != nil {
		return nil, []error{err}
	}
	r, flat, branches := reaction{prints: newPrints(), sketch: true}, text, false
	if isTemplate {
		// With any other statement, the text may not be where it seems to be.
		inPlace := regexp.MustCompile(`(?s)^\{%[-+]?\s*(?:if|elif|else|endif|for|endfor|do|from|import\w*|set\s[^=]*=)`)
		understood := true
		flat = regexp.MustCompile(`(?s)\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}`).ReplaceAllStringFunc(text, func(tag string) string {
			breaks := strings.Repeat("\n", strings.Count(tag, "\n"))
			switch tag[1] {
			case '{':
				return r.Hold(unknown, unknown) + breaks
			case '%':
				branches, understood = true, understood && inPlace.MatchString(tag)
			}
			return breaks
		})
		if !understood {
			return nil, nil
		}
	}
	actions, faults := r.parse(flat, func(line int) source.Position { return source.At(file, text, line) })
	// Two branches may well have the same ID, and a line with a statement or a macro in it is not as it renders.
	return actions, slices.DeleteFunc(faults, func(err error) bool {
		message := err.Error()
		_, certain := errors.AsType[nameError](err)
		return branches && !certain && (strings.Contains(message, "given twice") || strings.Contains(message, "{%") || strings.Contains(message, "{{"))
	})
}

func (a Action) check(tree fs.FS, known catalog.Catalog) error {
	isUnknown := func(text string) bool { return strings.Contains(text, unknown) }
	if a.Run != nil && !isUnknown(a.Run.Plan) && !plan.Exists(tree, plan.Name(a.Run.Plan)) {
		return a.At.Errorf("there is no plan %q; a plan is an SLS file under orch/", a.Run.Plan)
	} else if a.Job == nil {
		return nil
	}
	name := a.Job.Call.Function
	module, _, _ := strings.Cut(name, ".")
	programs, _ := fs.Glob(tree, "_modules/"+module+"*") // a bad pattern is no module either
	if _, found := known.Functions[name]; !found && len(programs) == 0 {
		return a.At.Errorf("there is no function %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(known.Functions))))
	}
	if err := sls.Exist(tree, slices.DeleteFunc(slices.Clone(a.Job.States), isUnknown)); err != nil {
		return a.At.Errorf("%w", err)
	}
	return nil
}
