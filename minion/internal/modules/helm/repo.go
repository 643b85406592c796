package helm

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
)

type repository struct{ Name, URL string }

type repoArgs struct {
	Name    string        `arg:"name" doc:"Has no effect."`
	Present []*value.Dict `arg:"present" doc:"The repositories to have, each with a name and a url."`
	Absent  []string      `arg:"absent" doc:"The names of those to remove."`
	Prune   bool          `arg:"prune" doc:"Remove all that are not in present."`
	Update  bool          `arg:"repo_update" doc:"Fetch every list of charts after a change."`
	client
}

func (c client) repositories(ctx context.Context) (have []repository, _ error) {
	err := c.ask(ctx, &have, "repo", "list")
	if exit, failed := errors.AsType[*process.ExitError](err); failed && strings.Contains(exit.Stderr, "no repositories") {
		return nil, nil
	}
	return have, err
}

func repoManaged(ctx context.Context, _ *function.Env, args repoArgs) (state.Change, error) {
	have, err := args.repositories(ctx)
	if err != nil {
		return state.Change{}, err
	}
	var commands []process.Command
	var wanted, added, removed []string
	for _, given := range args.Present {
		name, _ := given.At("name").(string)
		location, _ := given.At("url").(string)
		address, err := url.Parse(location)
		if name == "" || err != nil || address.Scheme == "" || strings.HasPrefix(name, "-") {
			return state.Change{}, errors.New("each of present needs a name and a url")
		}
		wanted = append(wanted, name)
		credentials := address.User
		address.User = nil
		if !slices.Contains(have, repository{name, location}) && !slices.Contains(have, repository{name, address.String()}) {
			added = append(added, name)
			commands = append(commands, args.adding(repository{name, address.String()}, credentials))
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
func (c client) adding(r repository, credentials *url.Userinfo) process.Command {
	password, inURL := credentials.Password()
	if !inURL {
		password = strings.Join(c.flag("password"), "")
	}
	_, own := c.flags()
	command := c.command([]string{"repo", "add", r.Name, r.URL, "--force-update"}, own,
		process.Flags("--username", credentials.Username(), "--password-stdin", password != ""))
	command.Stdin = password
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
