package jinja

import (
	"slices"
	"time"

	"orch/internal/salt/glob"
	"orch/internal/salt/pyregex"
	"orch/internal/salt/value"
)

// regex compiles the second argument, with the ignorecase and multiline arguments that start at flagsAt.
func (c *call) regex(flagsAt int) *pyregex.Regexp {
	var flags pyregex.Flags
	if c.flag(flagsAt) {
		flags |= pyregex.IgnoreCase
	}
	if c.flag(flagsAt + 1) {
		flags |= pyregex.Multiline
	}
	return must(c.compile(c.str(1), flags))
}

type regexKey struct {
	pattern string
	flags   pyregex.Flags
}

func (r *renderer) compile(pattern string, flags pyregex.Flags) (*pyregex.Regexp, error) {
	r.spend(stepsPerFunction)
	key := regexKey{pattern, flags}
	if known := r.regexes[key]; known != nil {
		return known, nil
	}
	r.spend(10*stepsPerLoad + stepsPerFunction*len(pattern))
	compiled, err := pyregex.Compile(pattern, flags)
	if r.regexes == nil {
		r.regexes = map[regexKey]*pyregex.Regexp{}
	}
	r.regexes[key] = compiled
	return compiled, err
}

// timed charges for a filter by the clock, because backtracking cannot be counted. A short wait is free, as the machine may be busy.
func timed(run func(c *call) any) func(c *call) any {
	const free, perStep = 2 * time.Millisecond, 200 * time.Nanosecond
	return func(c *call) any {
		began := time.Now()
		result := run(c)
		c.spend(int(min(max(0, time.Since(began)-free), pyregex.Timeout) / perStep))
		return result
	}
}

func regexFilters(t table) {
	groups := func(c *call, find func(*pyregex.Regexp, string) (*pyregex.Match, error)) any {
		pattern := c.regex(2)
		match := must(find(pattern, c.str(0)))
		if match == nil {
			return nil
		}
		texts := make(value.Tuple, pattern.Groups())
		for i := range texts {
			if text, took := match.Group(i + 1); took {
				texts[i] = text
			}
		}
		return texts
	}
	const flags = "ignorecase=False, multiline=False)"
	t.define("regex_search(txt, rgx, "+flags, timed(func(c *call) any { return groups(c, (*pyregex.Regexp).Search) }))
	t.define("regex_match(txt, rgx, "+flags, timed(func(c *call) any { return groups(c, (*pyregex.Regexp).Match) }))
	t.define("regex_replace(txt, rgx, val, "+flags, timed(func(c *call) any {
		text, count, err := c.regex(3).Sub(c.str(2), c.str(0), MaxItems+1)
		checkItems(count)
		c.spend(stepsPerCall * count)
		return must(text, err)
	}))
	t.define("check_whitelist_blacklist(value, whitelist=None, blacklist=None)", timed(func(c *call) any {
		return (!c.flag(1) || c.listed(1)) && (!c.flag(2) || !c.listed(2))
	}))
	t.define("regex_escape(value)", func(c *call) any { return pyregex.Escape(c.str(0)) })
}

// listed reports whether the subject matches an argument's patterns, each a glob or a regular expression.
func (c *call) listed(i int) bool {
	patterns, isList := sequence(c.args[i])
	if !isList {
		patterns = c.args[i : i+1]
	}
	return slices.ContainsFunc(patterns, func(item any) bool {
		pattern := as[string](item, "each pattern")
		regex, err := c.compile(pattern, 0)
		return glob.Match(pattern, c.str(0)) || err == nil && must(regex.FullMatch(c.str(0))) != nil
	})
}
