package catalog

import (
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/function/args"
	"orch/internal/salt/source/suggest"
	"orch/internal/salt/value"
	"orch/proto"
)

// Finding is something wrong with one argument of a state.
type Finding struct {
	Argument string
	Message  string
	// Fatal means that the state must not run. Otherwise it is a warning.
	Fatal bool
	// Slip is set beside Fatal for an argument that was meant to hold the state back. Not even its guards may run.
	Slip bool
}

// Review returns what is wrong with the names of a state's arguments.
func (e Entry) Review(arguments *value.Dict, job *proto.Environment) []Finding {
	var findings []Finding
	add := func(argument string, fatal bool, format string, a ...any) {
		findings = append(findings, Finding{Argument: argument, Message: fmt.Sprintf(format, a...), Fatal: fatal})
	}
	for _, name := range e.Unsupported {
		if value.Truthy(arguments.At(name)) {
			add(name, true, "%s does not support the argument %q, which would change the outcome; remove it", e.Name, name)
		}
	}
	if err := environment.Own(job, environment.StatesArgument, arguments.At(environment.StatesArgument)); err != nil {
		add(environment.StatesArgument, true, "%v", err)
	}
	if value.Truthy(arguments.At("reload_pillar")) {
		add("reload_pillar", false, "reload_pillar has no effect: a job keeps the pillar that it began with")
	}
	variables := e.variables(arguments)
	guarded := arguments.Has("onlyif") || arguments.Has("unless")
	for key, v := range arguments.All() {
		switch name := value.Str(key); {
		case name == "user" && strings.HasPrefix(e.Name, "cmd.") && IsAnotherUser(v) && !value.Truthy(arguments.At("runas")):
			add(name, false, `%s takes "user" as "runas", though Salt 3006 passes it over and runs the command as root; write runas, or remove it`, e.Name)
		case name == "user" && strings.HasPrefix(e.Name, "cmd."):
			add(name, false, `"user" has no effect on this %s; remove it`, e.Name)
		case name == "name", args.Takes(e.Params, name), slices.Contains(e.Unsupported, name):
		case guarded && slices.Contains(GuardOptions(), name):
		case name == "runas" && !e.takesAnyArgument() && !arguments.Has("check_cmd"):
			add(name, IsAnotherUser(v), "%s does not run as another user; runas applies only to its onlyif, unless and check_cmd", e.Name)
		case IsGlobal(name):
		case slices.Contains(variables, name):
			findings = append(findings, e.reviewVariable(name, arguments))
		default:
			if finding, found := e.ReviewUnknown(name, v); found {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

// IsAnotherUser reports whether v names a user other than root, who runs what does not heed runas.
func IsAnotherUser(v any) bool { return value.Truthy(v) && v != "root" }

func (e Entry) takesAnyArgument() bool {
	return slices.ContainsFunc(e.Params, func(p args.Param) bool { return strings.HasPrefix(p.Name, "**") })
}

// ReviewUnknown judges an argument that e does not name. Formulas pass many that do no harm, so it is fatal
// only if it looks meant for one without which the state would run when it should not, do more, or show more.
func (e Entry) ReviewUnknown(name string, v any) (_ Finding, found bool) {
	open := e.takesAnyArgument()
	finding := Finding{Argument: name, Message: fmt.Sprintf("%s has no argument %q", e.Name, name)}
	meant := meantKeyword(name, v, open)
	switch {
	case asksForTest(name, v, open):
		finding.Message += "; to change nothing, give the job --test or test=True"
		finding.Fatal, finding.Slip = true, true
	case meant != "":
		finding.Message += fmt.Sprintf("; did you mean %q?", meant)
		finding.Fatal, finding.Slip = true, true
	case open:
		return Finding{}, false
	default:
		if meant = e.meantLimit(name); meant != "" {
			finding.Message += fmt.Sprintf("; did you mean %q?", meant)
			finding.Fatal = true
		} else {
			finding.Message += suggest.Hint(name, slices.Concat(args.Names(e.Params), globals(), requisites(), []string{"names", "order"}))
		}
	}
	return finding, true
}

// asksForTest reports whether an argument looks meant to make the call a test. A function
// that takes any argument may have one such as text or dry_run of its own.
func asksForTest(name string, v any, open bool) bool {
	word, isSwitch := plain(name), v == true || v == 1
	switch {
	case v == false || v == nil:
		return false
	case word == "test" && name == word && open:
		return isSwitch
	case word == "test" || word == "tset" || word == "tets" || word == "etst":
		return true
	}
	return !open && isSwitch && (distance(word, "test") == 1 || slices.Contains([]string{"testing", "testmode", "dryrun", "noop", "mock"}, word))
}

// meantKeyword returns the guard or requisite that name is a slip for, or "". The value tells match from watch, and user from use.
func meantKeyword(name string, v any, open bool) string {
	_, isList := value.Items(v)
	_, isText := v.(string)
	var candidates []string
	for _, keyword := range slices.Concat([]string{"onlyif", "unless", "creates", "check_cmd", "failhard", "runas"}, requisites()) {
		fits := !open && name != "" && strings.EqualFold(name[:1], keyword[:1])
		switch keyword {
		case "onlyif", "unless":
			fits = true
		case "creates":
			fits = fits && (isText || isList)
		case "use":
			fits = false
		case "check_cmd", "failhard", "runas":
		default:
			fits = fits || isList && (!open || namesStates(v))
		}
		if fits || plain(name) == plain(keyword) {
			candidates = append(candidates, keyword)
		}
	}
	return NearMiss(name, candidates)
}

// namesStates reports whether v has the shape of a requisite's list of "module: ID".
func namesStates(v any) bool {
	items, _ := value.Items(v)
	return slices.ContainsFunc(items, func(item any) bool {
		entry, _ := item.(*value.Dict)
		return entry.Len() == 1
	})
}

// meantLimit returns the argument of e that name is a slip for, if that is one which narrows what it does or shows.
func (e Entry) meantLimit(name string) string {
	const limits = "mode file_mode dir_mode umask user group cwd exclude exclude_pat include_pat maxdepth max_depth count match " +
		"version hold source_hash backup show_changes hide_output output_loglevel replace create"
	var candidates []string
	for _, param := range e.Params {
		if slices.Contains(strings.Fields(limits), param.Name) || param.Default == "true" {
			candidates = append(candidates, param.Name)
		}
	}
	return NearMiss(name, candidates)
}

// requisites never reach a state unless they are misspelt.
func requisites() []string {
	keywords := []string{"onfail_all", "require_any", "watch_any", "onchanges_any", "onfail_any"}
	for _, kind := range []string{"require", "watch", "onchanges", "onfail", "listen", "prereq", "use"} {
		keywords = append(keywords, kind, kind+"_in")
	}
	return keywords
}
