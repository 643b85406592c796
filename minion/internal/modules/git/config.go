package git

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"orch/internal/salt/function"
	"orch/internal/salt/value"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/state"
	"orch/minion/internal/userinfo"
)

type configScope struct {
	Repo   disk.Path `arg:"repo" doc:"The working copy whose setting it is."`
	Global bool      `arg:"global" doc:"It is a setting of the user, for all repositories."`
	User   string    `arg:"user" doc:"The user that git runs as."`
}

func (s configScope) command(arguments ...string) (process.Command, error) {
	command := process.Command{Argv: []string{"git", "config", "--global"}, User: process.WithHome(s.User), Dir: "/", Env: []string{"LC_ALL=C"}}
	if !s.Global {
		if s.Repo == "" {
			return command, errors.New("give repo, or set global")
		}
		command.Argv[2], command.Dir = "--local", string(s.Repo)
	}
	command.Argv = append(command.Argv, arguments...)
	return command, nil
}

func (s configScope) config(ctx context.Context, arguments ...string) (string, error) {
	command, err := s.command(arguments...)
	if err != nil {
		return "", err
	}
	return command.Output(ctx)
}

// splitKey returns the parts of SECTION[.SUBSECTION].NAME as git compares them. subsection keeps its dot.
func splitKey(key string) (section, subsection, name string, _ error) {
	first, last := strings.IndexByte(key, '.'), strings.LastIndexByte(key, '.')
	if first > 0 && last < len(key)-1 {
		section, subsection, name = strings.ToLower(key[:first]), key[first:last], strings.ToLower(key[last+1:])
	}
	if name == "" || name[0] < 'a' || strings.Trim(section+name, "abcdefghijklmnopqrstuvwxyz0123456789-") != "" || strings.Contains(key, "\n") {
		return "", "", "", fmt.Errorf("%q is not a key such as user.email", key)
	}
	return section, subsection, name, nil
}

// addUnseen adds values through git's editor, the one way in that is no command line. private closes the file to other users.
func (s configScope) addUnseen(ctx context.Context, key string, values []string, private bool) error {
	section, subsection, name, keyErr := splitKey(key)
	command, scopeErr := s.command("--edit")
	if err := cmp.Or(keyErr, scopeErr); err != nil {
		return err
	}
	quoted := func(text string) string {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`
	}
	if subsection != "" {
		section += " " + quoted(subsection[1:])
	}
	for _, text := range values {
		command.Stdin += fmt.Sprintf("[%s]\n\t%s = %s\n", section, name, quoted(text))
	}
	script := `{ [ -z "$(tail -c 1 "$1")" ] || echo; cat; } >>"$1"`
	if private {
		script = `chmod go-rwx "$1" && ` + script
	}
	command.Env = append(command.Env, "GIT_EDITOR=f() { "+script+"; }; f")
	_, err := command.Output(ctx)
	return err
}

// values reads all keys, since this one may hold a password.
func (s configScope) values(ctx context.Context, key string) (values []string, _ error) {
	section, subsection, name, err := splitKey(key)
	if err != nil {
		return nil, err
	}
	records, err := s.query(ctx, "--get-regexp", ".")
	for _, record := range records {
		if found, text, _ := strings.Cut(record, "\n"); found == section+subsection+"."+name {
			values = append(values, text)
		}
	}
	return values, err
}

const editByHand = "change that key with `git config --edit`"

// query returns the records that git config prints.
func (s configScope) query(ctx context.Context, arguments ...string) ([]string, error) {
	out, err := s.config(ctx, append([]string{"--null"}, arguments...)...)
	if exit, failed := errors.AsType[*process.ExitError](err); failed && exit.Code == 1 && exit.Stderr == "" {
		return nil, nil
	}
	return strings.Split(strings.TrimSuffix(out, "\x00"), "\x00"), err
}

type configSetArgs struct {
	Name     string   `arg:"name,required" doc:"The key, such as user.email."`
	Value    *string  `arg:"value" doc:"Its value."`
	Multivar []string `arg:"multivar" doc:"Its values, if it is to have several."`
	configScope
}

func configSet(ctx context.Context, env *function.Env, args configSetArgs) (state.Change, error) {
	wanted := args.Multivar
	switch {
	case (args.Value == nil) == (len(wanted) == 0):
		return state.Change{}, errors.New("give one of value and multivar")
	case args.Value != nil:
		wanted = []string{*args.Value}
	case len(wanted) == 1:
		wanted = strings.Split(wanted[0], ",")
	}
	isSecret := func(text string) bool {
		_, login := userinfo.Cut(env.Secrets, text)
		return login != nil && login.Password != "" || env.Secrets.Holds(text)
	}
	unseen := isSecret(args.Name) || slices.ContainsFunc(wanted, isSecret)
	have, err := args.values(ctx, args.Name)
	if err != nil || slices.Equal(have, wanted) {
		return state.None("%s is already set", args.Name), err
	}
	if err := userinfo.Refuse(env.Secrets, editByHand, args.Name); err != nil && have != nil {
		return state.Change{}, err
	}
	change := state.Change{Summary: "set " + args.Name}
	if unseen { // The old value may be an older secret.
		change.Changes = value.NewDict(args.Name, disk.Withheld)
		change.Apply = func(ctx context.Context, _ *state.Outcome) error {
			if have != nil {
				if _, err := args.config(ctx, "--unset-all", "--", args.Name); err != nil {
					return err
				}
			}
			return args.addUnseen(ctx, args.Name, wanted, true)
		}
		return change, nil
	}
	change.Changes = value.NewDict(args.Name, value.NewDict("old", value.ListOf(have), "new", value.ListOf(wanted)))
	change.Apply = func(ctx context.Context, _ *state.Outcome) error {
		verb := "--replace-all"
		for _, text := range wanted {
			if _, err := args.config(ctx, verb, "--", args.Name, text); err != nil {
				return err
			}
			verb = "--add"
		}
		return nil
	}
	return change, nil
}

type configUnsetArgs struct {
	Name   string `arg:"name,required" doc:"The key, or a regular expression for whole keys."`
	Values string `arg:"value_regex" doc:"Remove only the values that this matches."`
	All    bool   `arg:"all" doc:"Remove a key even if it has several such values."`
	configScope
}

func configUnset(ctx context.Context, env *function.Env, args configUnsetArgs) (state.Change, error) {
	if err := userinfo.Refuse(env.Secrets, editByHand, args.Name); err != nil {
		return state.Change{}, err
	}
	records, err := args.query(ctx, "--get-regexp", "--", "^"+strings.TrimSuffix(strings.TrimPrefix(args.Name, "^"), "$")+"$", args.Values)
	if err != nil || len(records) == 0 {
		return state.None("%s is not set", args.Name), err
	}
	found := value.NewDict()
	for _, record := range records {
		key, text, _ := strings.Cut(record, "\n")
		if err := userinfo.Refuse(env.Secrets, editByHand, key); err != nil {
			return state.Change{}, err
		}
		if !found.Has(key) {
			found.Set(key, value.NewList())
		} else if !args.All {
			return state.Change{}, fmt.Errorf("%s has several values; set all to remove them", key)
		}
		found.At(key).(*value.List).Append(userinfo.Without(text))
	}
	return state.Change{Summary: "unset " + args.Name, Changes: found,
		Apply: func(ctx context.Context, _ *state.Outcome) error {
			for key := range found.All() {
				unset := []string{"--unset-all", "--", key.(string)}
				if args.Values != "" {
					unset = append(unset, args.Values)
				}
				if _, err := args.config(ctx, unset...); err != nil {
					return err
				}
			}
			return nil
		}}, nil
}
