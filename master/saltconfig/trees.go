package saltconfig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/environment"
	"orch/internal/salt/glob"
	"orch/internal/salt/tree"
	"orch/internal/salt/value"
	"orch/master/internal/git"
)

// place is a value of orch's states or pillar.
type place struct {
	env      string // "" for every environment
	location string
}

func (p place) isGit() bool { return strings.HasPrefix(p.location, git.Prefix) }

func (i *Import) trees() {
	var states []place
	backends := texts(i.take("fileserver_backend"))
	if len(backends) == 0 {
		backends = []string{"roots"}
	}
	for _, backend := range backends {
		switch backend {
		case "roots":
			states = append(states, i.roots("file_roots", "/srv/salt", "/srv/spm/salt")...)
		case "git", "gitfs":
			states = append(states, i.gitfs()...)
		default:
			i.leave("fileserver_backend", "the files of %s are not served; only folders and git are", backend)
		}
	}
	for _, key := range []string{"file_roots", "gitfs_remotes"} {
		if i.take(key) != nil {
			i.leave(key, "left out, since fileserver_backend has Salt ignore it too")
		}
	}
	for _, p := range states {
		if !p.isGit() && cmp.Or(p.env, environment.Base) == environment.Base {
			i.baseRoots = append(i.baseRoots, p.location)
		}
	}
	// In Salt an external pillar wins over the folders, and a later one over an earlier. Here the first place wins.
	pillar := i.externalPillars(slices.ContainsFunc(states, place.isGit))
	slices.Reverse(pillar)
	pillar = append(pillar, i.roots("pillar_roots", "/srv/pillar", "/srv/spm/pillar")...)
	i.checkTops(states, pillar)
	i.setPlaces(states, pillar)
	i.openFolders(slices.Concat(states, pillar))
}

// openFolders is needed since Salt's master is root or a user of its own, and a pillar is seldom open to others.
func (i *Import) openFolders(places []place) {
	var folders []string
	for _, p := range places {
		if p.isGit() || slices.Contains(folders, p.location) {
			continue
		}
		folders = append(folders, p.location)
		if top, _, _ := strings.Cut(p.location[1:], "/"); top == "home" || top == "root" {
			i.Steps = append(i.Steps, fmt.Sprintf("The master's unit hides /%s from it, so move %s, to /srv for one.", top, p.location))
		}
	}
	if len(folders) > 0 {
		i.Steps = append(i.Steps, "Let the master's user read the trees: setfacl -R -m u:orch:rX,d:u:orch:rX "+shellquote.Join(folders...))
	}
}

// roots returns the folders of a setting, or else those of Salt's defaults that are there.
func (i *Import) roots(key string, defaults ...string) (places []place) {
	written := options(i.take(key))
	if written.Len() == 0 {
		written.Set(environment.Base, value.ListOf(slices.DeleteFunc(defaults, func(folder string) bool { return !exists(folder) })))
	}
	for name, folders := range written.All() {
		env := value.Str(name)
		if env == "__env__" {
			env = ""
		} else if !i.canName(key, env) {
			continue
		}
		for _, folder := range texts(folders) {
			for _, found := range i.folders(key, folder) {
				places = append(places, place{env, found})
			}
		}
	}
	return places
}

func (i *Import) canName(key, env string) bool {
	valid := environment.Check(env) == nil && !strings.Contains(env, "/")
	if !valid {
		i.leave(key, "the environment %q is left out; give it a name of letters, digits, _ - and .", env)
	}
	return valid
}

func (i *Import) folders(key, written string) []string {
	switch {
	case strings.Contains(written, "__env__") || !filepath.IsAbs(written):
		i.leave(key, "%s is left out; add each folder that it stands for as NAME=/FOLDER", written)
		return nil
	case glob.IsPattern(written):
		found, _ := filepath.Glob(written) // a malformed pattern matches nothing in Salt either
		found = slices.DeleteFunc(found, func(name string) bool { return !exists(name+"/.") || strings.HasPrefix(filepath.Base(name), ".") })
		i.leave(key, "%s is written out as the %d folders that it matches now; add later ones yourself", written, len(found))
		return found
	case !exists(written):
		i.leave(key, "%s is not there; create it or take it out, since the jobs that need it are refused", written)
	}
	return []string{written}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (i *Import) checkTops(states, pillar []place) {
	for _, env := range namesOf(states) {
		mayHaveTop := func(p place) bool {
			return p.isGit() && (p.env == "" || p.env == env) || p.env == env && exists(filepath.Join(p.location, tree.TopFile))
		}
		if !slices.ContainsFunc(states, mayHaveTop) {
			i.leave("file_roots", "%s has no top.sls, and base's does not serve it; copy its section into one of its own", env)
		}
	}
	for _, env := range namesOf(pillar) {
		i.leave("pillar", "THE PILLAR MAY DIFFER: Salt lays that of %s over every node's, and here only the nodes in %[1]s get it", env)
	}
	for _, env := range append(namesOf(pillar), environment.Base) {
		own := slices.DeleteFunc(slices.Clone(pillar), func(p place) bool { return p.env != "" && p.env != env })
		if len(own) > 1 && slices.ContainsFunc(own, place.isGit) {
			i.leave("ext_pillar", "THE PILLAR MAY DIFFER: the %d places of %s are one tree here, with the top.sls of the first; merge the others' into that", len(own), env)
		}
	}
}

// namesOf returns the environments that places are named for, but for base.
func namesOf(places []place) (names []string) {
	for _, p := range places {
		if p.env != "" && p.env != environment.Base && !slices.Contains(names, p.env) {
			names = append(names, p.env)
		}
	}
	return names
}

func (i *Import) setPlaces(states, pillar []place) {
	all := slices.Concat(states, pillar)
	names := namesOf(all)
	hasBranches := slices.ContainsFunc(all, func(p place) bool { return p.isGit() && p.env == "" })
	several := len(names) > 0 || hasBranches
	for at, places := range [][]place{states, pillar} {
		var values []string
		for _, p := range places {
			if p.env != "" && (several || p.isGit()) {
				p.location = p.env + "=" + p.location
			}
			values = append(values, p.location)
		}
		if len(values) > 0 {
			i.Settings.Set([]string{"states", "pillar"}[at], value.ListOf(values))
		}
	}
	if len(names) > 0 {
		i.Settings.Set("secret-envs", value.ListOf(append([]string{environment.Base}, names...)))
	}
	if several {
		i.Steps = append(i.Steps, "A node is in one environment, and top files and pillars are never merged. Move each that is not in base: orchctl nodes set ID --env NAME")
	}
	if hasBranches {
		i.Steps = append(i.Steps, "A branch gets no secrets until secret-envs lists it. Add those that only trusted people can push to.")
	}
}
