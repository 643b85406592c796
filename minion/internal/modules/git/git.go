// Package git keeps a working copy at a revision, with the node's own git.
package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

// States returns the git states.
func States() []state.Func {
	return []state.Func{
		state.New("git.latest", "Clone a repository, and keep the working copy at a revision.", latest).
			Without("bare", "mirror", "password", "sync_tags").NotEmpty("rev"),
		state.New("git.detached", "Clone a repository, and keep the working copy at a revision, on no branch.", detached).Without("password"),
		state.New("git.cloned", "Clone a repository once.", cloned).Without("password").Tentative(),
		state.New("git.config_set", "Set a key of git's settings.", configSet).Without("password").Tentative(),
		state.New("git.config_unset", "Remove keys from git's settings.", configUnset).Without("password").Tentative(),
	}
}

// Functions returns the git functions.
func Functions() []function.Func {
	return []function.Func{function.Reads("git.current_branch", "Return the branch that a working copy is on, or HEAD.", currentBranch)}
}

type copyArgs struct {
	Dir  disk.Path `arg:"cwd,required" doc:"The working copy."`
	User string    `arg:"user" doc:"The user that git runs as."`
}

func currentBranch(ctx context.Context, _ *function.Env, args copyArgs) (any, error) {
	return repository{Target: args.Dir, User: args.User}.inCopy(ctx, "rev-parse", "--abbrev-ref", "HEAD")
}

type latestArgs struct {
	repository
	Rev           string `arg:"rev" default:"HEAD" doc:"A branch, a tag or a commit."`
	Branch        string `arg:"branch" doc:"The local branch; by default the one checked out, or at first the remote's."`
	Remote        string `arg:"remote" default:"origin" doc:"The remote's name."`
	Depth         int    `arg:"depth" doc:"Clone only this many commits of a branch or a tag."`
	Submodules    bool   `arg:"submodules" doc:"Update submodules too."`
	FetchTags     bool   `arg:"fetch_tags" default:"true" doc:"Fetch every tag."`
	UpdateHead    bool   `arg:"update_head" default:"true" doc:"With false, an existing working copy stays at its commit."`
	ForceClone    bool   `arg:"force_clone" doc:"Empty a target that is not a repository."`
	ForceCheckout bool   `arg:"force_checkout" doc:"Overwrite untracked files, and discard uncommitted changes when changing branch."`
	ForceFetch    bool   `arg:"force_fetch" doc:"Accept tags that have moved."`
	ForceReset    any    `arg:"force_reset" doc:"Discard local changes and commits. With remote-changes, only when there is another commit to move to."`

	detach bool
}

// local is what the target holds.
type local struct {
	isRepository, dirty bool
	url, commit, branch string
}

func latest(ctx context.Context, env *function.Env, args latestArgs) (state.Change, error) {
	if err := cmp.Or(args.open(env), process.RefuseOptions(args.Rev, args.Branch, args.Remote)); err != nil {
		return state.Change{}, err
	}
	if env.Test && args.User != "" {
		if _, err := process.LookupUser(args.User); err != nil { // An earlier state may make the user.
			return state.Change{Summary: "clone into " + string(args.Target), Warnings: []string{err.Error()},
				Apply: func(context.Context, *state.Outcome) error { return err }}, nil
		}
	}
	wanted, err := args.resolve(ctx)
	if err != nil {
		return state.Change{}, err
	}
	have, err := args.inspect(ctx)
	if err != nil {
		return state.Change{}, err
	}
	if !args.UpdateHead && have.commit != "" {
		wanted = revision{commit: have.commit}
	}
	changes, err := args.predict(have, wanted)
	if err != nil || changes.Len() == 0 {
		return state.None("%s is at %s", args.Target, have.commit), err
	}
	return state.Change{Summary: fmt.Sprintf("bring %s to %s", args.Target, args.Rev), Changes: changes,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			if err := args.fetch(ctx, env, have, wanted); err != nil {
				return err
			}
			return args.checkOut(ctx, have, wanted)
		}}, nil
}

func (a latestArgs) inspect(ctx context.Context) (local, error) {
	if _, err := os.Stat(filepath.Join(string(a.Target), ".git")); err != nil {
		if entries, _ := os.ReadDir(string(a.Target)); len(entries) > 0 && (!a.ForceClone || a.Target == "/") {
			return local{}, fmt.Errorf("%s is not empty and not a repository; set force_clone to empty it", a.Target)
		}
		return local{}, nil
	}
	status, err := a.inCopy(ctx, "--no-optional-locks", "status", "--porcelain", "--untracked-files=no", "--ignore-submodules")
	have := local{isRepository: true, dirty: status != ""}
	// Each of these fails only to say that there is none.
	have.url, _ = a.inCopy(ctx, "config", "--get", "remote."+a.Remote+".url")
	have.commit, _ = a.inCopy(ctx, "rev-parse", "--quiet", "--verify", "HEAD")
	have.branch, _ = a.inCopy(ctx, "symbolic-ref", "--quiet", "--short", "HEAD")
	return have, err
}

func (a latestArgs) switchesBranch(have local) bool { return a.Branch != "" && a.Branch != have.branch }

func (a latestArgs) predict(have local, wanted revision) (*value.Dict, error) {
	changes := value.NewDict()
	oldAndNew := func(old, now string) *value.Dict {
		if old == "" {
			return value.NewDict("old", nil, "new", now)
		}
		return value.NewDict("old", old, "new", now)
	}
	if have.url != a.URL {
		changes.Set("new", a.public+" => "+string(a.Target))
	}
	if a.switchesBranch(have) {
		changes.Set("local branch", oldAndNew(have.branch, a.Branch))
	}
	moves := !strings.HasPrefix(have.commit, wanted.commit)
	if moves {
		changes.Set("revision", oldAndNew(have.commit, wanted.commit))
	}
	switch {
	case !have.dirty:
	case a.ForceReset == true, moves && value.Truthy(a.ForceReset), a.switchesBranch(have) && a.ForceCheckout:
		changes.Set("forced update", true)
	case moves || a.switchesBranch(have):
		return nil, fmt.Errorf("%s has uncommitted changes; set force_reset, or in git.detached hard_reset, to discard them", a.Target)
	}
	return changes, nil
}

func (a latestArgs) fetch(ctx context.Context, env *function.Env, have local, wanted revision) error {
	if !have.isRepository {
		entries, _ := os.ReadDir(string(a.Target))
		for _, entry := range entries {
			if !a.ForceClone {
				return fmt.Errorf("%s is no longer empty", a.Target)
			}
			if err := os.RemoveAll(filepath.Join(string(a.Target), entry.Name())); err != nil {
				return err
			}
		}
		if _, err := a.git(ctx, "init", "--quiet", "--", string(a.Target)); err != nil {
			return err
		}
	}
	if have.url != a.URL {
		verb := "set-url"
		if have.url == "" {
			verb = "add"
		}
		if _, err := a.inCopy(ctx, "remote", verb, "--", a.Remote, a.public); err != nil {
			return err
		}
		if err := a.keepLogin(ctx, env, a.Remote); err != nil {
			return err
		}
	}
	command := []string{"fetch", "--quiet"}
	if a.ForceFetch {
		command = append(command, "--force")
	}
	shallow := a.Depth > 0 && wanted.ref != ""
	if shallow && have.commit == "" {
		command = append(command, "--depth="+strconv.Itoa(a.Depth))
	} else if !shallow && a.FetchTags {
		command = append(command, "--tags")
	}
	command = append(command, "--", a.Remote)
	if branch := wanted.branch(); !shallow {
		command = append(command, "+refs/heads/*:refs/remotes/"+a.Remote+"/*")
	} else if branch != "" {
		command = append(command, "+"+wanted.ref+":refs/remotes/"+a.Remote+"/"+branch)
	}
	if strings.HasPrefix(wanted.ref, "refs/tags/") {
		command = append(command, wanted.ref+":"+wanted.ref)
	} else if wanted.ref != "" {
		command = append(command, wanted.ref)
	}
	_, err := a.inCopy(ctx, command...)
	return err
}

func (a latestArgs) checkOut(ctx context.Context, have local, wanted revision) error {
	commit, err := a.inCopy(ctx, "rev-parse", "--quiet", "--verify", wanted.commit+"^{commit}")
	if err != nil {
		return errors.Join(fmt.Errorf("%s has no branch, tag or commit %q", a.public, a.Rev), context.Cause(ctx))
	}
	branch, replaced := cmp.Or(a.Branch, have.branch), have.commit
	switch {
	case a.detach:
		branch, replaced = "", ""
	case have.commit == "":
		branch = cmp.Or(a.Branch, wanted.branch())
	case a.switchesBranch(have):
		replaced, _ = a.inCopy(ctx, "rev-parse", "--quiet", "--verify", "refs/heads/"+branch)
	}
	if replaced != "" && !value.Truthy(a.ForceReset) {
		if _, err := a.inCopy(ctx, "merge-base", "--is-ancestor", replaced, commit); err != nil {
			return fmt.Errorf("moving %s from %.12s to %.12s is not a fast-forward; set force_reset to do it anyway", a.Target, replaced, commit)
		}
	}
	checkout := []string{"checkout", "--quiet", "--detach"}
	if branch != "" {
		checkout = []string{"checkout", "--quiet", "-B", branch}
	}
	if a.ForceCheckout && (!have.dirty || a.switchesBranch(have)) || a.ForceReset == true || value.Truthy(a.ForceReset) && commit != have.commit {
		checkout = append(checkout, "--force")
	}
	commands := [][]string{append(checkout, commit, "--")}
	if branch != "" && wanted.branch() != "" {
		commands = append(commands, []string{"branch", "--quiet", "--set-upstream-to=refs/remotes/" + a.Remote + "/" + wanted.branch()})
	}
	if a.Submodules {
		// A relative address would take the login of the stored one to the command line of a clone.
		commands = append(commands, []string{"-c", "remote." + a.Remote + ".url=" + a.public, "submodule", "--quiet", "init"},
			[]string{"submodule", "--quiet", "update", "--init", "--recursive"})
	}
	for _, command := range commands {
		if _, err := a.inCopy(ctx, command...); err != nil {
			return err
		}
	}
	return nil
}
