package trigger

import (
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"strings"
	"time"

	"orch/internal/salt/source"
	"orch/internal/salt/value"
)

// Rule has the reactor run reactions for each event whose tag matches.
type Rule struct {
	Pattern string
	// Files are paths in the state tree, or globs of them.
	Files []string `arg:"sls,required"`
	// Rate is how often it may act for the events of one node.
	Rate Rate `arg:"rate" default:"60/1m"`
	// Operator, if set, is the one under whose rules it acts.
	Operator string `arg:"operator"`
	At       source.Position
}

// Key tells a rule from any other, also after its file has been edited.
func (r *Rule) Key() string { return r.Pattern + " → " + strings.Join(r.Files, ", ") }

// Reactions returns the files of a tree that the rule names.
func (r *Rule) Reactions(tree fs.FS) (files []string, faults []error) {
	for _, pattern := range r.Files {
		matched, err := fs.Glob(tree, pattern)
		// Glob takes what cannot be read for absent.
		if _, unread := fs.Stat(tree, pattern); source.IsUnreadable(unread) {
			faults = append(faults, r.At.Errorf("%v", unread))
		} else if err != nil || len(matched) == 0 {
			faults = append(faults, r.At.Errorf("salt://%s is not in the state tree", pattern))
		}
		files = append(files, matched...)
	}
	return files, faults
}

// Rate allows Count at once, and as many again in each Period.
type Rate struct {
	Count  int
	Period time.Duration
}

// UnmarshalArg reads "10/1m" or "10/m".
func (r *Rate) UnmarshalArg(v any) (err error) {
	count, period, _ := strings.Cut(strings.ReplaceAll(value.Str(v), " ", ""), "/")
	if len(period) == 1 {
		period = "1" + period
	}
	if r.Count, err = strconv.Atoi(count); err == nil {
		r.Period, err = time.ParseDuration(period)
	}
	if err != nil || r.Count < 1 || r.Period <= 0 {
		return fmt.Errorf("want a count in a time, such as 10/1m, not %.60s", value.Repr(v))
	}
	return nil
}

func (s *Set) addRules(section any, at spot) {
	items, isList := value.Items(section)
	if !isList {
		s.fault(at.errorf(`the reactor is a list, with entries such as "- 'salt/minion/*/start': [salt://reactor/start.sls]"`))
	}
	for i, item := range items {
		rule, err := parseRule(item, at.child(i))
		if err != nil {
			s.fault(err)
		} else if same := slices.IndexFunc(s.Rules, func(other *Rule) bool { return other.Key() == rule.Key() }); same >= 0 {
			s.fault(rule.At.Errorf("this rule is also at %s; delete one", s.Rules[same].At))
		} else {
			s.Rules = append(s.Rules, rule)
		}
	}
}

func parseRule(item any, at spot) (*Rule, error) {
	entry, _ := item.(*value.Dict)
	if entry.Len() != 1 || value.Str(entry.Keys()[0]) == "" {
		return nil, at.errorf("an entry of the reactor is one tag, with its SLS files indented under it")
	}
	written := entry.At(entry.Keys()[0])
	given := newSettings(nil, at)
	if options, isDict := written.(*value.Dict); isDict {
		given = newSettings(options, at.child(0))
	} else {
		given.Set("sls", written)
	}
	rule, err := bind[Rule]("a rule of the reactor", nil, given)
	if err != nil {
		return nil, err
	} else if len(rule.Files) == 0 {
		return nil, at.errorf("the rule names no SLS file")
	}
	rule.Pattern, rule.At = value.Str(entry.Keys()[0]), at.position()
	for i, file := range rule.Files {
		if rule.Files[i] = strings.TrimPrefix(file, "salt://"); !fs.ValidPath(rule.Files[i]) {
			return nil, at.errorf("%s is outside the state tree; move it there, and name it as in salt://reactor/start.sls", file)
		}
	}
	return &rule, nil
}
