package helm

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

type repository struct{ Name, URL, Username, Password string }

type repoArgs struct {
	Name    string        `arg:"name" doc:"Has no effect."`
	Present []*value.Dict `arg:"present" doc:"The repositories to have, each with a name and a url."`
	Absent  []string      `arg:"absent" doc:"The names of those to remove."`
	Prune   bool          `arg:"prune" doc:"Remove all that are not in present."`
	Update  bool          `arg:"repo_update" doc:"Fetch every list of charts after a change."`
	client
}

// repositories reads helm's own file, since `helm repo list` does not tell of a password that has changed.
func (c client) repositories(ctx context.Context) ([]repository, error) {
	path, err := c.command([]string{"env", "HELM_REPOSITORY_CONFIG"}).Output(ctx)
	if err != nil {
		return nil, err
	}
	path = strings.TrimSpace(path)
	text, err := disk.Read(path)
	var file struct{ Repositories []repository }
	if yaml.Unmarshal([]byte(text), &file) != nil { // Its error may quote a password.
		return nil, errors.New(path + " is not a list of helm's repositories")
	}
	return file.Repositories, err
}

// wanted returns an entry of present, with its login apart from its URL.
func (c client) wanted(env *function.Env, given *value.Dict) (repository, error) {
	name, _ := given.At("name").(string)
	location, _ := given.At("url").(string)
	if name == "" || name[0] == '-' || !strings.Contains(location, "://") || location[0] == '-' {
		return repository{}, errors.New("each of present needs a name and a url")
	}
	public, login := userinfo.Cut(env.Secrets, location)
	if login != nil {
		return repository{name, public, login.User, login.Password}, nil
	}
	return repository{name, public, strings.Join(c.flag("username"), ""), strings.Join(c.flag("password"), "")}, nil
}

func repoManaged(ctx context.Context, env *function.Env, args repoArgs) (state.Change, error) {
	have, err := args.repositories(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var commands []process.Command
	var wanted, added, removed []string
	for _, given := range args.Present {
		r, err := args.wanted(env, given)
		if err != nil {
			return state.Change{}, err
		}
		wanted = append(wanted, r.Name)
		isMet := func(has repository) bool {
			asWritten := has.Name == r.Name && has.URL == given.At("url") && (r.Password == "" || has.URL != r.URL)
			return has == r || asWritten
		}
		if !slices.ContainsFunc(have, isMet) {
			added = append(added, r.Name)
			commands = append(commands, args.adding(r))
		}
	}
	for _, r := range have {
		if (args.Prune || slices.Contains(args.Absent, r.Name)) && !slices.Contains(wanted, r.Name) {
			removed = append(removed, r.Name)
			commands = append(commands, args.command([]string{"repo", "remove", r.Name}))
		}
	}
	if len(commands) == 0 {
		return state.None("The repositories are as they should be"), nil
	}
	return state.Change{Summary: "change helm's repositories", Changes: value.NewDict("added", value.ListOf(added), "removed", value.ListOf(removed)),
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for _, command := range commands {
				if _, err := command.Output(ctx); err != nil {
					return err
				}
			}
			if !args.Update {
				return nil
			}
			return args.update(ctx, nil)
		}}, nil
}

// adding returns the command that adds r, and is given the password on its standard input.
func (c client) adding(r repository) process.Command {
	_, own := c.flags()
	command := c.command([]string{"repo", "add", r.Name, r.URL, "--force-update"}, own,
		process.Flags("--username", r.Username, "--password-stdin", r.Password != ""))
	command.Stdin = r.Password
	return command
}

func (c client) update(ctx context.Context, flags []string) error {
	if have, err := c.repositories(ctx); len(have) == 0 {
		return err
	}
	out, err := c.command([]string{"repo", "update"}, flags).Output(ctx)
	if err == nil && strings.Contains(out, "Unable to get an update") { // To helm 3 that is no failure.
		return errors.New(strings.TrimSpace(out))
	}
	return err
}

type updatedArgs struct {
	Name string `arg:"name" doc:"Has no effect."`
	client
}

func repoUpdated(_ context.Context, env *function.Env, args updatedArgs) (state.Change, error) {
	if env.Test {
		return state.None("The lists of charts are not fetched under test"), nil
	}
	return state.Change{Summary: "fetch the lists of charts", Apply: func(ctx context.Context, _ *state.Outcome) error {
		_, own := args.flags()
		return args.update(ctx, own)
	}}, nil
}
