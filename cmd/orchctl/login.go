package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"orch/internal/daemon/datadir"
	"orch/internal/rpc/calls"
	"orch/internal/rpc/client"
	"orch/internal/rpc/wire"
	"orch/internal/salt/source"
	"orch/internal/salt/value"
	"orch/internal/view/display"
	"orch/internal/view/document"
	"orch/proto"
)

func loginFile() string { return filepath.Join(filepath.Dir(defaultConfigFile()), "login.yaml") }

// preferLogin is for a command that is given no context. A login that has ended still counts, so that nobody becomes admin unawares.
func (c *ctl) preferLogin() {
	if _, err := os.Lstat(loginFile()); err == nil {
		c.contextFile = loginFile()
	}
}

func newLoginCommand(c *ctl) *cobra.Command {
	var certFile string
	var masters []string
	var command *cobra.Command
	command = leaf("login [URL]", "Sign in through the master's OpenID Connect provider", 0, 1, func(ctx context.Context, words []string) error {
		if !command.Flags().Changed("context") {
			c.contextFile = loginFile()
		}
		earlier, err := client.ReadContext(c.contextFile)
		var wanted client.Login
		switch {
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			return err
		case err == nil && earlier.Login == nil:
			return fmt.Errorf("%s holds an operator's key, which a login would replace; name another file with --context", c.contextFile)
		case len(words) > 0:
			wanted.URL = words[0]
		case earlier.Login != nil:
			wanted = *earlier.Login
		default:
			return errors.New("give the address of the master's page: orchctl login https://orch.example.org:8000")
		}
		if certFile != "" {
			cert, err := os.ReadFile(certFile)
			if err != nil {
				return fmt.Errorf("--cacert: %w", err)
			}
			wanted.Cert = source.Text(cert)
		}
		for _, address := range masters {
			if err := wire.CheckAddress(address); err != nil {
				return fmt.Errorf("--master: %w", err)
			}
			wanted.Masters = masters
		}
		return c.logIn(ctx, wanted, earlier.Login)
	})
	explain(command, `It prints a link. Open that in a browser on any machine, sign in, and paste the code that you are shown.
Commands then act as you until the session ends. The login is kept in ~/.config/orch/login.yaml, or in
the file of --context. With no URL, it signs in again where it last did.`)
	command.Example = "  orchctl login https://orch.example.org:8000"
	command.Flags().StringVar(&certFile, "cacert", "", "the `file` with the certificate to trust at URL, or its CA (default: the system's CAs)")
	command.Flags().StringSliceVar(&masters, "master", nil, "the `HOST:PORT` at which you reach a master (default: as the master says); may be repeated")
	return command
}

func (c *ctl) logIn(ctx context.Context, wanted client.Login, earlier *client.Login) error {
	if err := os.MkdirAll(filepath.Dir(c.contextFile), 0o700); err != nil {
		return fmt.Errorf("%w; name a file that you can write with --context", err)
	}
	attempt, err := client.BeginSignIn(ctx, wanted)
	if err != nil {
		return err
	}
	c.note("Open this link in a browser, on any machine, and sign in:\n\n  %s\n", attempt.Link)
	signedIn, err := c.awaitCode(ctx, attempt)
	if err != nil {
		return err
	}
	data, err := signedIn.Marshal()
	if err != nil {
		return err
	}
	if earlier != nil {
		if err := c.endSession(ctx, earlier); err != nil {
			c.note("warning: the earlier session %s may still work: %v", earlier.Session, err)
		}
	}
	if err := datadir.WriteFile(c.contextFile, data); err != nil {
		return err
	}
	return c.showLogin(ctx, signedIn.Login)
}

// awaitCode reads codes from standard input until one is right.
func (c *ctl) awaitCode(ctx context.Context, attempt *client.SignIn) (client.Context, error) {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for typed := bufio.NewScanner(os.Stdin); typed.Scan(); {
			lines <- typed.Text()
		}
	}()
	for {
		fmt.Fprint(c.stderr, "Paste the code that it shows: ")
		select {
		case <-ctx.Done():
			return client.Context{}, ctx.Err()
		case code, typed := <-lines:
			if !typed {
				return client.Context{}, errors.New("the input ended before the right code; a program needs a context from `orchctl operators add`")
			} else if strings.TrimSpace(code) == "" {
				continue
			}
			signedIn, err := attempt.Finish(ctx, code)
			if !errors.Is(err, client.ErrWrongCode) {
				return signedIn, err
			}
			c.note("%v; open the link again for a new one.", err)
		}
	}
}

// showLogin asks the master on the bus, which shows that other commands will work.
func (c *ctl) showLogin(ctx context.Context, login *client.Login) error {
	list, err := calls.OperatorsList.Ask(ctx, c.call, &proto.Empty{})
	if err != nil {
		c.note("You are signed in, but orchctl does not get through on the master's other port. If its address is wrong, log in with --master.")
		return err
	}
	at := slices.IndexFunc(list.Operators, func(operator *proto.Operator) bool { return operator.Name == login.Operator })
	if at < 0 {
		return fmt.Errorf("the master does not list %s", login.Operator)
	}
	end := login.Expires.UnixMilli()
	shown := value.NewDict("operator", document.Operator(list.Operators[at]), "session", login.Session, "expires", document.Stamp(end), "context", c.contextFile)
	return c.result(shown, "Signed in as %s until %s. Your rules: %s", login.Operator, localTime(end), display.Grant(list.Operators[at]))
}

// endSession withdraws the session of the context's login. The master refuses one that has ended already.
func (c *ctl) endSession(ctx context.Context, login *client.Login) error {
	own, err := client.Open(c.contextFile)
	if err != nil {
		return err
	}
	defer own.Close()
	if _, err := calls.SessionsWithdraw.Ask(ctx, own.Call, &proto.Name{Name: login.Session}); !wire.IsRefusal(err) {
		return err
	}
	return nil
}

func newLogoutCommand(c *ctl) *cobra.Command {
	return leaf("logout", "End the session of orchctl login, and the tokens that were made with it", 0, 0, func(ctx context.Context, _ []string) error {
		own, err := client.ReadContext(c.contextFile)
		if err != nil || own.Login == nil {
			return fmt.Errorf("you are not logged in: %s is not a context that `orchctl login` wrote", c.contextFile)
		}
		if err := c.endSession(ctx, own.Login); err != nil {
			c.note("The session still works, so %s is kept. Try again, or delete that file.", c.contextFile)
			return err
		}
		if err := os.Remove(c.contextFile); err != nil {
			return err
		}
		return c.result(value.NewDict("operator", own.Login.Operator, "session", own.Login.Session), "%s is logged out.", own.Login.Operator)
	})
}
