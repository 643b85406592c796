package git

import (
	"context"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"orch/internal/salt/function"
	"orch/minion/internal/disk"
	"orch/minion/internal/process"
	"orch/minion/internal/userinfo"
)

// repository holds the arguments that say what is cloned, where to, and as whom.
type repository struct {
	URL       string      `arg:"name,required" doc:"The repository's address."`
	Target    disk.Path   `arg:"target,required" doc:"The working copy's directory."`
	User      string      `arg:"user" doc:"The user that git runs as."`
	Identity  []disk.Path `arg:"identity" doc:"The paths of SSH keys on the node."`
	HTTPSUser string      `arg:"https_user" doc:"The user for an https address."`
	HTTPSPass string      `arg:"https_pass" doc:"That user's password."`

	// public is URL without its login. It is the one for command lines and results.
	public string
	login  *userinfo.Login
}

// open comes before any other method.
func (r *repository) open(env *function.Env) error {
	if r.HTTPSUser+r.HTTPSPass != "" {
		rest, isHTTPS := strings.CutPrefix(userinfo.Without(r.URL), "https://")
		if !isHTTPS {
			return errors.New("https_user and https_pass need an address that starts with https://")
		}
		r.URL = "https://" + strings.TrimSuffix(url.UserPassword(r.HTTPSUser, r.HTTPSPass).String(), ":") + "@" + rest
	}
	r.public, r.login = userinfo.Cut(env.Secrets, r.URL)
	return process.RefuseOptions(r.public)
}

// keepLogin gives a remote that has the public address the whole one, so that a later `git pull` works as it does after Salt.
func (r repository) keepLogin(ctx context.Context, env *function.Env, remote string) error {
	settings, key := configScope{Repo: r.Target, User: r.User}, "remote."+remote+".url"
	isSecret := env.Secrets.Holds(r.URL)
	if r.login == nil && isSecret {
		return settings.addUnseen(ctx, key, nil, true)
	} else if r.login == nil {
		return nil
	}
	if err := settings.addUnseen(ctx, key, []string{r.URL}, isSecret); err != nil {
		return err
	}
	_, err := settings.config(ctx, "--unset-all", "--", key, "^"+regexp.QuoteMeta(r.public)+"$")
	return err
}

func (r repository) inCopy(ctx context.Context, arguments ...string) (string, error) {
	return r.git(ctx, slices.Concat([]string{"-C", string(r.Target)}, arguments)...)
}

func (r repository) git(ctx context.Context, arguments ...string) (string, error) {
	command := process.Command{
		Argv: append([]string{"git"}, arguments...), User: r.User, Dir: "/",
		Env: append(userinfo.ForGit(r.login), "LC_ALL=C", "GIT_TERMINAL_PROMPT=0"),
	}
	if len(r.Identity) > 0 {
		ssh := []string{"ssh", "-o", "BatchMode=yes", "-o", "IdentitiesOnly=yes"}
		for _, key := range r.Identity {
			ssh = append(ssh, "-i", string(key))
		}
		command.Env = append(command.Env, "GIT_SSH_COMMAND="+shellquote.Join(ssh...))
	}
	out, err := command.Output(ctx)
	return strings.TrimSpace(out), err
}
