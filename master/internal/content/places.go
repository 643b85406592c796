package content

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"orch/internal/salt/environment"
	"orch/master/internal/git"
)

// The defaults of Trees.
const (
	DefaultGitTimeout  = 15 * time.Second
	DefaultGitInterval = time.Minute
)

const mirrorsFolder = "git"

// place is one value of --states or --pillar: [ENVIRONMENT=] and then a folder or an address.
type place struct {
	env     string // the only environment that it is in, or ""
	folder  string
	address git.Address
	mirror  *git.Mirror // nil for a folder
}

// places is the settings of Trees, parsed.
type places struct {
	states, pillar []place
	mirrors        *git.Mirrors
	err            error
}

// Validate refuses settings that are malformed.
func (t *Trees) Validate() error { return t.places().err }

func (t *Trees) places() *places {
	t.parsing.Do(func() {
		dir, err := filepath.Abs(filepath.Join(t.Private, mirrorsFolder))
		t.parsed = &places{mirrors: git.NewMirrors(dir, t.gitTimeout()), err: err}
		t.parsed.states = t.parsed.parse("--states", t.States)
		t.parsed.pillar = t.parsed.parse("--pillar", t.Pillar)
	})
	return t.parsed
}

func (t *Trees) gitTimeout() time.Duration { return cmp.Or(t.GitTimeout, DefaultGitTimeout) }

func (all *places) parse(flag string, values []string) (parsed []place) {
	for i, text := range values {
		p, err := parsePlace(text)
		if err != nil {
			all.err = cmp.Or(all.err, fmt.Errorf("%s, value %d: %w", flag, i+1, err))
			continue
		}
		if p.address.URL != "" {
			p.mirror = all.mirrors.Add(p.address)
		}
		parsed = append(parsed, p)
	}
	return parsed
}

func parsePlace(text string) (p place, err error) {
	name, rest, found := strings.Cut(text, "=")
	if found && !strings.Contains(name, "/") && environment.Check(name) == nil {
		p.env, text = name, rest
	}
	switch {
	case strings.HasPrefix(text, git.Prefix):
		p.address, err = git.Parse(text)
		return p, err
	case strings.Contains(text, "://") || strings.HasPrefix(text, "git@"):
		return p, fmt.Errorf("write %s before the URL of a repository", git.Prefix)
	case text == "" && p.env != "":
		return p, fmt.Errorf("%s= names no folder", p.env)
	}
	if info, err := os.Stat(text); err == nil && !info.IsDir() {
		return p, fmt.Errorf("%s is a file; --states and --pillar take folders", text)
	}
	p.folder = text
	return p, nil
}

// plain reports whether there can be no environment but base.
func (all *places) plain() bool {
	return !slices.ContainsFunc(slices.Concat(all.states, all.pillar), func(p place) bool { return p.env != "" || p.mirror != nil })
}

// foldersOf returns those of the places that are on disk, whatever their environment.
func foldersOf(places []place) (folders stack) {
	for _, p := range places {
		if p.mirror == nil {
			folders.layers = append(folders.layers, layer{folder: p.folder})
		}
	}
	return folders
}
