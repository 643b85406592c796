package saltconfig

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"orch/internal/salt/environment"
	"orch/internal/salt/value"
	"orch/master/internal/git"
)

// remote is one of gitfs or of git_pillar.
type remote struct {
	setting, url string
	// options holds its own, over those for all remotes.
	options *value.Dict
}

// takeShared returns the options for all remotes, which Salt writes with a prefix.
func (i *Import) takeShared(prefix string, names ...string) *value.Dict {
	shared := value.NewDict("base", "master")
	for _, name := range append(names, "base", "root", "user", "password", "mountpoint", "insecure_auth") {
		if v := i.take(prefix + name); v != nil {
			shared.Set(name, v)
		}
	}
	return shared
}

func (r remote) with(own any) remote {
	r.options = r.options.Clone()
	r.options.Update(options(own))
	return r
}

func (r remote) option(name string) string { return text(r.options.At(name)) }

// address returns a remote at a ref as orch writes it, or "" if it cannot.
func (i *Import) address(r remote, ref string) string {
	location := strings.TrimPrefix(r.url, git.Prefix)
	parsed, err := url.Parse(location)
	if err == nil && strings.HasPrefix(parsed.Scheme, "http") {
		if r.option("user") != "" {
			parsed.User = url.UserPassword(r.option("user"), r.option("password"))
			location = parsed.String()
		}
		i.private = i.private || parsed.User != nil
	}
	written := strings.TrimSuffix(git.Prefix+location+"#"+ref+":"+strings.Trim(r.option("root"), "/"), ":")
	shown, err := git.Parse(written)
	if err != nil {
		i.leave(r.setting, "a remote is left out: %v", err)
		return ""
	} else if mount := strings.Trim(strings.TrimPrefix(r.option("mountpoint"), "salt://"), "/"); mount != "" {
		i.leave(r.setting, "%s is left out, since there are no mount points; move its files under %s/ in the repository, and add it", shown.URL, mount)
		return ""
	}
	known := []string{"base", "root", "user", "password", "mountpoint", "insecure_auth", "name", "update_interval", "saltenv", "all_saltenvs", "ref", "env", "branch", "fallback"}
	for name := range r.options.All() {
		if !slices.Contains(known, value.Str(name)) {
			i.leave(r.setting, "%s: %v does not carry over; git uses the keys and settings of the user orch", shown.URL, name)
		}
	}
	return written
}

func (i *Import) addRemote(places []place, env string, r remote, ref string) []place {
	if env != "" && !i.canName(r.setting, env) {
		return places
	} else if written := i.address(r, ref); written != "" {
		return append(places, place{env, written})
	}
	return places
}

func (i *Import) gitfs() (places []place) {
	if seconds := i.take("gitfs_update_interval"); value.Truthy(seconds) {
		i.Settings.Set("git-interval", text(seconds)+"s")
	}
	shared := i.takeShared("gitfs_", "saltenv")
	for _, entry := range items(i.take("gitfs_remotes")) {
		location, own := named(entry)
		r := remote{"gitfs_remotes", location, shared}.with(own)
		fixed := r.option("all_saltenvs")
		places = i.addRemote(places, "", r, cmp.Or(fixed, r.option("base")))
		if fixed != "" {
			i.leave("gitfs_remotes", "all_saltenvs: the remote is at %s only in the environments for which it has no branch", fixed)
		}
		mapped := options(shared.At("saltenv"))
		mapped.Update(options(r.options.At("saltenv")))
		for name, settings := range mapped.All() {
			env, there := value.Str(name), r.with(settings)
			if env == environment.Base {
				i.leave("gitfs_remotes", "saltenv: the settings for base are left out; write them as the address's #REF:FOLDER")
				continue
			}
			places = i.addRemote(places, env, there, cmp.Or(there.option("ref"), env))
			i.leave("gitfs_remotes", "saltenv: in %s, a file that its ref lacks is taken from the remote's usual one", env)
		}
	}
	return places
}

// gitPillar returns the remotes of one entry of ext_pillar.
func (i *Import) gitPillar(remotes any, shared *value.Dict) (places []place) {
	for _, entry := range items(remotes) {
		line, own := named(entry)
		words := strings.Fields(line)
		r := remote{setting: "ext_pillar", options: shared}.with(own)
		branch := cmp.Or(r.option("branch"), "master")
		switch len(words) {
		case 1:
			r.url = words[0]
		case 2:
			branch, r.url = words[0], words[1]
		default:
			i.leave("ext_pillar", "a git remote is left out, since it is not written as BRANCH URL")
			continue
		}
		switch {
		case branch == "__env__":
			places = i.addRemote(places, "", r, cmp.Or(r.option("all_saltenvs"), r.option("base")))
		case branch == r.option("base"):
			places = i.addRemote(places, cmp.Or(r.option("env"), environment.Base), r, branch)
		default:
			places = i.addRemote(places, cmp.Or(r.option("env"), branch), r, branch)
		}
	}
	return places
}
