// Package npm manages Node.js packages, with the node's own npm.
package npm

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

// States returns the npm states.
func States() []state.Func {
	return state.Tentative(
		state.New("npm.installed", "Install Node.js packages.", installed),
		state.New("npm.removed", "Remove a Node.js package.", removed),
		state.New("npm.bootstrap", "Install what a project's package.json asks for.", bootstrap),
	)
}

type place struct {
	Dir      disk.Path     `arg:"dir" doc:"The project's directory. Without it, packages are global."`
	User     string        `arg:"user|runas" doc:"The user that npm runs as."`
	Registry string        `arg:"registry" doc:"The registry's URL."`
	Env      process.Pairs `arg:"env" doc:"Variables for npm."`
}

// asking runs npm with a cache of its own, so that a look leaves nothing in the user's.
func (p place) asking(ctx context.Context, verb string, arguments ...string) (string, error) {
	cache, err := os.MkdirTemp("", "orch-npm-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(cache)
	if p.User != "" {
		account, err := process.LookupUser(p.User)
		if err == nil {
			err = os.Chown(cache, account.UID, account.GID)
		}
		if err != nil {
			return "", err
		}
	}
	return p.npm(ctx, verb, append([]string{"--cache=" + cache}, arguments...)...)
}

func (p place) npm(ctx context.Context, verb string, arguments ...string) (string, error) {
	quiet := []string{"npm_config_update_notifier=false", "npm_config_audit=false", "npm_config_fund=false", "npm_config_logs_max=0"}
	return process.Command{
		Argv: slices.Concat([]string{"npm", verb}, process.Flags("--global", p.Dir == "", "--prefix", string(p.Dir)), arguments),
		Env:  slices.Concat(quiet, process.Flags("npm_config_registry", p.Registry), p.Env),
		User: process.WithHome(p.User), Dir: cmp.Or(string(p.Dir), "/"),
	}.Output(ctx)
}

type installedPackage struct{ Version string }

// list returns the packages that meet any of specs, or all. One that is only asked for has no version.
func (p place) list(ctx context.Context, specs ...string) (map[string]installedPackage, error) {
	out, err := p.asking(ctx, "ls", append([]string{"--json", "--depth=0", "--"}, specs...)...)
	var tree struct {
		Dependencies map[string]installedPackage
		Error        struct{ Code string }
	}
	// It also fails when nothing matches, when the project has problems, and before the first global package.
	if json.Unmarshal([]byte(out), &tree) != nil || !slices.Contains([]string{"", "ELSPROBLEMS", "ENOENT"}, tree.Error.Code) {
		return nil, cmp.Or(err, fmt.Errorf("npm ls said %.200q", out))
	}
	return tree.Dependencies, ctx.Err()
}

// changing returns an Apply that reports the packages that then differ.
func (p place) changing(verb string, arguments ...string) func(context.Context, *state.Outcome) error {
	return func(ctx context.Context, done *state.Outcome) error {
		before, err := p.list(ctx)
		if err != nil {
			return err
		}
		_, failure := p.npm(ctx, verb, arguments...)
		after, err := p.list(ctx)
		if err != nil {
			return cmp.Or(failure, err)
		}
		done.Changes = value.NewDict()
		for _, name := range slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)))) {
			if old, now := before[name].Version, after[name].Version; old != now {
				done.Changes.Set(name, value.NewDict("old", old, "new", now))
			}
		}
		return failure
	}
}

// split cuts NAME@RANGE, where the name may start with a scope.
func split(spec string) (name, versions string) {
	if at := strings.LastIndexByte(spec, '@'); at > 0 {
		return spec[:at], spec[at+1:]
	}
	return spec, ""
}

func isLocation(spec string) bool {
	return strings.Contains(spec, ":") || strings.Contains(spec, "/") && spec[0] != '@'
}

func (p place) has(ctx context.Context, spec string) (bool, error) {
	name, versions := split(spec)
	if isLocation(spec) {
		return false, nil // Only npm can tell what is behind a URL or a path.
	}
	if isTag := len(versions) > 1 && versions[0] >= 'a' && versions[0] <= 'z' && !strings.Contains(versions, "."); isTag {
		out, err := p.asking(ctx, "view", "--", spec, "version")
		if versions = strings.TrimSpace(out); err != nil || versions == "" {
			return false, err
		}
		spec = name + "@" + versions
	}
	found, err := p.list(ctx, spec)
	return found[name].Version != "", err
}

type installedArgs struct {
	Name  string   `arg:"name,required" doc:"The package, as NAME, NAME@RANGE or NAME@TAG; or a URL or a path, which is installed in every run."`
	Pkgs  []string `arg:"pkgs" doc:"Several packages, in place of name."`
	Force bool     `arg:"force_reinstall" doc:"Install in every run. It counts as a change only if that gives another version."`
	place
}

func installed(ctx context.Context, env *function.Env, args installedArgs) (state.Change, error) {
	if args.Pkgs == nil {
		args.Pkgs = []string{args.Name}
	}
	var due []string
	var logins []*userinfo.Login
	for _, given := range args.Pkgs {
		spec, login := userinfo.Cut(env.Secrets, given)
		if login != nil {
			logins = append(logins, login)
			basic := base64.StdEncoding.EncodeToString([]byte(login.User + ":" + login.Password))
			args.Env = append(args.Env, "npm_config_//"+login.Host+login.Path+":_auth="+basic)
		}
		if has, err := args.has(ctx, spec); err != nil {
			return state.Change{}, err
		} else if !has || args.Force {
			due = append(due, spec)
		}
	}
	args.Env = append(args.Env, userinfo.ForGit(logins...)...)
	if due == nil {
		return state.None("Already installed: %s", strings.Join(args.Pkgs, ", ")), nil
	}
	return state.Change{Summary: "install " + strings.Join(due, ", "), Changes: value.NewDict("new", value.ListOf(due)),
		Apply: args.changing("install", append([]string{"--"}, due...)...)}, nil
}

type removedArgs struct {
	Name string `arg:"name,required" doc:"The package."`
	place
}

func removed(ctx context.Context, env *function.Env, args removedArgs) (state.Change, error) {
	args.Name, _ = userinfo.Cut(env.Secrets, args.Name)
	if isLocation(args.Name) {
		return state.Change{}, fmt.Errorf("%s is a URL or a path; give the package's name", args.Name)
	}
	name, _ := split(args.Name)
	if _, err := os.Stat(string(args.Dir)); args.Dir != "" && os.IsNotExist(err) {
		return state.None("There is no directory %s", args.Dir), nil
	}
	found, err := args.list(ctx, args.Name)
	if err != nil || found[name].Version == "" {
		return state.None("%s is not installed", args.Name), err
	}
	return state.Change{Summary: "remove " + name, Changes: value.NewDict(name, value.NewDict("old", found[name].Version, "new", "")),
		Apply: args.changing("uninstall", "--", name)}, nil
}

type bootstrapArgs struct {
	Dir    disk.Path `arg:"name,required" doc:"The project's directory."`
	User   string    `arg:"user|runas" doc:"The user that npm runs as."`
	Silent any       `arg:"silent" doc:"Has no effect."`
}

func bootstrap(ctx context.Context, _ *function.Env, args bootstrapArgs) (state.Change, error) {
	if _, err := os.Stat(filepath.Join(string(args.Dir), "package.json")); err != nil {
		return state.Change{}, err
	}
	p := place{Dir: args.Dir, User: args.User}
	// Only an install knows all that the lock file asks for, and a dry one changes nothing.
	out, err := p.asking(ctx, "install", "--dry-run", "--json", "--ignore-scripts")
	if err != nil {
		return state.Change{}, err
	}
	var due struct{ Added, Removed, Changed int }
	if err := json.Unmarshal([]byte(out[max(0, strings.IndexByte(out, '{')):]), &due); err != nil {
		return state.Change{}, fmt.Errorf("the answer of npm install: %w", err)
	}
	if due.Added+due.Removed+due.Changed == 0 {
		return state.None("%s has its packages", args.Dir), nil
	}
	return state.Change{Summary: "install the packages of " + string(args.Dir), Changes: value.NewDict(string(args.Dir), "Bootstrapped"),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			_, err := p.npm(ctx, "install")
			return err
		}}, nil
}
