package pkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/glob"
	"orch/internal/salt/value"
)

// request is one package that a state names.
type request struct {
	name string
	// version is as written: "", "latest", or conditions with commas between.
	version    string
	conditions []condition
	// source is the file that it comes from, if not from a repository.
	source string
}

type condition struct{ operator, version string }

func (r request) latest() bool { return r.version == "latest" }

func (r request) String() string { return strings.TrimSpace(r.name + " " + r.version) }

func newRequest(name string, version any) (request, error) {
	r := request{name: name}
	// A leading dash would be an option, and to apt a trailing one means "remove".
	if name == "" || name[0] == '-' || strings.HasSuffix(name, "-") || strings.ContainsAny(name, " \t\r\n=<>,") {
		return r, fmt.Errorf("%q is not a package name; give several in pkgs, and a version in version", name)
	}
	if version != nil {
		r.version = strings.TrimSpace(value.Str(version))
	}
	if r.version == "" || r.latest() {
		return r, nil
	}
	for text := range strings.SplitSeq(r.version, ",") {
		operator, rest := span(strings.TrimSpace(text), func(r rune) bool { return strings.ContainsRune("<>=!", r) })
		rest = strings.TrimSpace(rest)
		if !slices.Contains([]string{"", "=", "==", "!=", "<", "<=", ">", ">="}, operator) || rest == "" || strings.ContainsAny(rest, " \n<>=") {
			return r, fmt.Errorf("%s: %q is not a version such as 1.2-3, 1.2* or >=1.2,<2", name, r.version)
		}
		if operator == "" || operator == "==" {
			operator = "="
		}
		r.conditions = append(r.conditions, condition{operator, rest})
	}
	return r, nil
}

// selection is how every package state and function names packages.
type selection struct {
	Name    string `arg:"name" doc:"The package, unless there is a list."`
	Version string `arg:"version" doc:"A version, a glob such as 1.2*, conditions such as >=1.2,<2, or latest."`
	Pkgs    []any  `arg:"pkgs" doc:"Several packages in one transaction, each a name or {name: version}."`
}

func (s selection) requests() ([]request, error) {
	if s.Pkgs != nil {
		return parseList(s.Pkgs)
	}
	if s.Name == "" {
		return nil, errors.New("name a package, or give pkgs")
	}
	var entries []any
	for name := range strings.SplitSeq(s.Name, ",") {
		entries = append(entries, value.NewDict(name, s.Version))
	}
	return parseList(entries)
}

func parseList(entries []any) ([]request, error) {
	return parseEntries(entries, newRequest)
}

func parseSources(entries []any) ([]request, error) {
	return parseEntries(entries, func(name string, source any) (request, error) {
		if source == nil {
			return request{}, fmt.Errorf("each of sources is {name: file}, and %q has no file", name)
		}
		r, err := newRequest(name, nil)
		r.source = value.Str(source)
		return r, err
	})
}

// parseEntries reads a list of names and {name: detail}. The last mention of a name wins.
func parseEntries(entries []any, parse func(name string, detail any) (request, error)) ([]request, error) {
	details := value.NewDict()
	for _, entry := range entries {
		switch entry := entry.(type) {
		case *value.Dict:
			details.Update(entry)
		case string, int:
			details.Set(entry, nil)
		default:
			return nil, fmt.Errorf("a package is a name or {name: version}, not %.60s", value.Repr(entry))
		}
	}
	var requests []request
	for name, detail := range details.All() {
		r, err := parse(value.Str(name), detail)
		if err != nil {
			return nil, err
		}
		requests = append(requests, r)
	}
	return requests, nil
}

// matcher decides whether a version will do.
type matcher struct {
	compare func(a, b string) int
	// ignoreEpoch is nil to heed epochs only where a condition has one.
	ignoreEpoch  *bool
	allowUpdates bool
}

func (m matcher) accepts(r request, version string) bool {
	return !slices.ContainsFunc(r.conditions, func(c condition) bool { return !m.holds(c, version) })
}

func (m matcher) acceptsAny(r request, versions []string) bool {
	return slices.ContainsFunc(versions, func(version string) bool { return m.accepts(r, version) })
}

func (m matcher) holds(c condition, version string) bool {
	if m.ignoreEpoch == nil && !strings.Contains(c.version, ":") || m.ignoreEpoch != nil && *m.ignoreEpoch {
		version, c.version = withoutEpoch(version), withoutEpoch(c.version)
	}
	order := m.compare(version, strings.TrimSuffix(c.version, "*"))
	equal := order == 0 || glob.Match(c.version, version)
	switch c.operator {
	case "=":
		return equal || m.allowUpdates && order > 0
	case "!=":
		return !equal
	case "<":
		return !equal && order < 0
	case "<=":
		return equal || order < 0
	case ">":
		return !equal && order > 0
	}
	return equal || order > 0
}

// choose returns the version to install: the package manager's own choice if it will do, or else the newest that does.
func (m matcher) choose(r request, o offer) (string, error) {
	if o.candidate != "" && m.accepts(r, o.candidate) {
		return o.candidate, nil
	}
	versions := slices.Compact(slices.SortedFunc(slices.Values(o.versions), func(a, b string) int { return m.compare(b, a) }))
	if at := slices.IndexFunc(versions, func(version string) bool { return m.accepts(r, version) }); at >= 0 {
		return versions[at], nil
	}
	if len(versions) == 0 {
		return "", fmt.Errorf("no repository has the package %s", r.name)
	}
	return "", fmt.Errorf("no repository has %s; the newest versions on offer are %s", r, strings.Join(versions[:min(10, len(versions))], ", "))
}

func namesOf(requests []request) []string {
	names := make([]string, len(requests))
	for i, r := range requests {
		names[i] = r.name
	}
	return names
}
